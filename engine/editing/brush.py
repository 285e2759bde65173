"""The voxels that a brush covers on its way from one point to the next."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import Point, Voxel, nearest_voxel, padded
from engine.editing.thresholding import IntensityRange
from engine.imaging import Box, Region

# A long move is swept in segments, because the box around a diagonal is mostly empty.
_SEGMENT_VOXELS = 48


class Footprint(NamedTuple):
    """The voxels that one segment of a brush stroke covers."""

    box: Box
    covered: Region
    path: tuple[NDArray[Any], ...]  # indices into the box of the voxels under the pointer itself


@dataclass(frozen=True, slots=True)
class Brush:
    """A round brush, sized in millimetres."""

    diameter_mm: float
    spacing_mm: Sequence[float]
    flat_axis: int | None  # a disc in the slice across this axis; None is a ball

    def sweep(self, shape: Sequence[int], start: Point, end: Point) -> Iterator[Footprint]:
        """The footprints from `start` to `end`.

        However thin the brush, it covers an unbroken line of voxels.
        """
        segments = max(math.ceil(math.dist(start, end) / _SEGMENT_VOXELS), 1)
        stops = np.linspace(start, end, segments + 1)
        if self.flat_axis is not None:
            stops[:, self.flat_axis] = nearest_voxel(end)[self.flat_axis]
        reach = np.array([self.diameter_mm / 2 / spacing for spacing in self.spacing_mm])
        if self.flat_axis is not None:
            reach[self.flat_axis] = 0
        for first, last in itertools.pairwise(stops):
            low = np.maximum(np.floor(np.minimum(first, last) - reach), 0).astype(int)
            high = np.minimum(np.ceil(np.maximum(first, last) + reach) + 1, shape).astype(int)
            if (low < high).all():
                box = tuple(map(slice, low.tolist(), high.tolist()))
                covered = self._capsule(box, first, last)
                path = _line(covered.shape, first - low, last - low)
                covered[path] = True
                yield Footprint(box, covered, path)

    def _capsule(self, box: Box, first: NDArray[Any], last: NDArray[Any]) -> Region:
        # Built with the axes reversed and then transposed, to match the mask's order in memory.
        offsets_mm = np.ix_(
            *(
                ((np.arange(side.start, side.stop) - origin) * spacing).astype(np.float32)
                for side, origin, spacing in zip(box[::-1], first[::-1], self.spacing_mm[::-1], strict=True)
            )
        )
        z, y, x = offsets_mm
        move_x, move_y, move_z = ((last - first) * self.spacing_mm).tolist()
        distance_squared = z * z + y * y + x * x
        if length_mm := math.hypot(move_x, move_y, move_z):
            along = (z * move_z + y * move_y) / length_mm + x * (move_x / length_mm)
            nearest = along.clip(0, length_mm)
            distance_squared -= nearest * (2 * along - nearest)
        return (distance_squared <= (self.diameter_mm / 2) ** 2).T


def _line(shape: Sequence[int], first: NDArray[Any], last: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    line = np.floor(np.linspace(first, last, math.ceil(abs(last - first).max() * 2) + 1) + 0.5).astype(int)
    return tuple(line[((line >= 0) & (line < shape)).all(axis=1)].T)


def typical_intensity(scan: NDArray[Any], voxel: Voxel, slice_axis: int) -> float:
    """The median around a voxel in its slice, so that one noisy voxel does not steer a stroke."""
    margins = [int(axis != slice_axis) for axis in range(3)]
    return float(np.median(scan[padded(tuple(slice(at, at + 1) for at in voxel), margins, scan.shape)]))


def similar_part(scan: NDArray[Any], footprint: Footprint, wanted: IntensityRange) -> Region:
    """The covered voxels within a range of intensities that are joined to the pointer's path."""
    from scipy import ndimage

    similar = footprint.covered & wanted.holds(scan[footprint.box])
    parts, count = ndimage.label(similar.T)
    joined = np.zeros(count + 1, bool)
    joined[parts.T[footprint.path]] = True
    joined[0] = False
    return joined[parts].T
