"""Every n-th voxel of a box, so that work around a click costs the same at any voxel size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import absolute, bounds, box_around, padded, shape_of
from engine.imaging import Box, Region

VoxelIndices = NDArray[np.intp]  # [n, axis]
ScalarField = NDArray[np.float32]

_SMOOTHING_CELLS = 0.8
_SPECK_SHARE = 0.01


@dataclass(frozen=True, slots=True)
class Lattice:
    """A box of the scan, sampled at a stride along each axis. Each sample is a cell."""

    box: Box
    strides: NDArray[np.intp]
    cell_mm: NDArray[np.float64]

    @classmethod
    def around(
        cls,
        voxels: VoxelIndices,
        reach_mm: float,
        shape: Sequence[int],
        spacing_mm: Sequence[float],
        most_cells: int,
        flat_axis: int | None = None,
    ) -> Self:
        """The finest lattice of at most `most_cells` that reaches `reach_mm` around these voxels.

        It does not reach along `flat_axis`.
        """
        margins = [0 if axis == flat_axis else math.ceil(reach_mm / mm) for axis, mm in enumerate(spacing_mm)]
        whole = cls.over(padded(box_around(voxels), margins, shape), spacing_mm, most_cells)
        # The first voxel lies on the lattice, so that a click on something tiny is not stepped over.
        box = tuple(
            slice(int(side.start + (first - side.start) % stride), side.stop)
            for side, first, stride in zip(whole.box, voxels[0], whole.strides, strict=True)
        )
        return cls(box, whole.strides, whole.cell_mm)

    @classmethod
    def over(cls, box: Box, spacing_mm: Sequence[float], most_cells: int) -> Self:
        """The finest lattice of at most `most_cells` that covers the box."""
        strides = np.ones(3, np.intp)
        while np.prod(np.ceil(shape_of(box) / strides)) > most_cells:
            strides[np.argmin(strides * spacing_mm)] += 1
        return cls(box, strides, strides.astype(np.float64) * spacing_mm)

    @property
    def positions(self) -> tuple[NDArray[np.intp], ...]:
        """The cells' voxel indices along each axis, shaped to broadcast against each other."""
        return np.ix_(*(np.arange(side.start, side.stop, side.step) for side in self.index))

    def voxel_box(self, cells: Box) -> Box:
        """The scan's voxels from the first of these cells to the last."""
        return tuple(
            slice(int(own.start + side.start * stride), int(own.start + (side.stop - 1) * stride + 1))
            for side, own, stride in zip(cells, self.box, self.strides, strict=True)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(-(-np.array(shape_of(self.box)) // self.strides))

    @property
    def index(self) -> Box:
        """The index that picks the cells out of a whole scan."""
        return tuple(
            slice(side.start, side.stop, int(stride))
            for side, stride in zip(self.box, self.strides, strict=True)
        )

    def smoothed(self, scan: NDArray[Any]) -> ScalarField:
        """The scan's values at the cells, lightly blurred."""
        return self.blurred(
            scan[self.index].astype(np.float32, order="C"), _SMOOTHING_CELLS * self.cell_mm.min()
        )

    def blurred(self, field: ScalarField, sigma_mm: float) -> ScalarField:
        from scipy.ndimage import gaussian_filter

        return gaussian_filter(field.astype(np.float32, copy=False), sigma_mm / self.cell_mm, truncate=2.5)

    def cells(self, voxels: VoxelIndices) -> tuple[NDArray[np.intp], ...]:
        """An index of the cells nearest to these voxels."""
        nearest = np.rint(self._places(voxels)).astype(np.intp)
        return tuple(np.clip(nearest, 0, np.subtract(self.shape, 1)).T)

    def distance_mm(self, voxels: VoxelIndices) -> ScalarField:
        """The distance from each cell to the nearest of these voxels; infinite if there are none."""
        squares = np.full(self.shape, np.inf, np.float32)
        axes = np.indices(self.shape, sparse=True)
        for place in self._places(voxels):
            x, y, z = (
                (((axis - at) * mm) ** 2).astype(np.float32)
                for axis, at, mm in zip(axes, place, self.cell_mm, strict=True)
            )
            np.minimum(squares, x + y + z, out=squares)
        return np.sqrt(squares)

    def where_positive(self, field: ScalarField) -> tuple[Box, Region] | None:
        """The scan's voxels where `field` is positive, with an outline that is smooth between cells."""
        if (used := bounds(field > 0)) is None:
            return None
        used = padded(used, (1, 1, 1), self.shape)
        sides = tuple(
            slice(int(side.start * stride), int(min(side.stop * stride, size)))
            for side, stride, size in zip(used, self.strides, shape_of(self.box), strict=True)
        )
        along_x, along_y, along_z = map(_interpolating, shape_of(used), shape_of(sides), self.strides)
        planes = along_y @ field[used] @ along_z.T
        positive = np.empty(shape_of(sides), bool)
        for weights, plane in zip(along_x, positive, strict=True):
            near = np.flatnonzero(weights)
            np.greater(np.tensordot(weights[near], planes[near], axes=1), 0, out=plane)
        return absolute(sides, self.box), positive

    def _places(self, voxels: VoxelIndices) -> NDArray[np.float64]:
        return (voxels - [side.start for side in self.box]) / self.strides


def component_at(region: Region, cells: tuple[NDArray[np.intp], ...]) -> Region:
    """The connected components of the region that hold any of these cells."""
    from scipy.ndimage import label

    components, count = label(region)
    held = np.zeros(count + 1, bool)
    held[components[cells]] = True
    held[0] = False
    return held[components]


def without_specks(field: ScalarField) -> ScalarField:
    """The field with its sign turned in the islands and holes that are tiny beside its positive part."""
    from scipy.ndimage import label

    least_cells = _SPECK_SHARE * np.count_nonzero(field > 0)
    for sign in (1, -1):
        pieces, _ = label(sign * field > 0)
        is_speck = np.bincount(pieces.ravel()) < least_cells
        is_speck[0] = False
        field = np.where(is_speck[pieces], -field, field)
    return field.astype(np.float32)


def _interpolating(cell_count: int, voxel_count: int, stride: int) -> ScalarField:
    """The weights of linear interpolation, [voxel, cell]."""
    places = np.minimum(np.arange(voxel_count) / stride, cell_count - 1)
    return np.maximum(0, 1 - abs(places[:, None] - np.arange(cell_count))).astype(np.float32)
