"""Where voxels lie in the patient."""

import itertools
import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape = tuple[int, int, int]
Triple = tuple[float, float, float]
AffineRow = tuple[float, float, float, float]


class Orientation(NamedTuple):
    """For each world axis (right, anterior, superior): the nearest array axis, and whether it is flipped."""

    array_axes: tuple[int, ...]
    flipped: tuple[bool, ...]

    def to_ras(self, voxels_ijk: NDArray[Any]) -> NDArray[Any]:
        """A view whose axes run to the right, anterior and superior."""
        return voxels_ijk.transpose(self.array_axes)[self._steps]

    def from_ras(self, voxels_ras: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `to_ras`."""
        return voxels_ras[self._steps].transpose(np.argsort(self.array_axes))

    @property
    def _steps(self) -> tuple[slice, ...]:
        return tuple(slice(None, None, -1 if flipped else 1) for flipped in self.flipped)


@dataclass(frozen=True, slots=True)
class Grid:
    """A voxel grid: its shape, and the affine from voxel indices to RAS millimetres."""

    shape_ijk: Shape
    ras_mm_from_ijk: tuple[AffineRow, AffineRow, AffineRow]
    # False where the file does not say which side is which, so no side may be named on screen.
    sides_known: bool = True
    # Where the slices of an uneven DICOM series really lay along k, before they were made even.
    acquired_k: tuple[float, ...] = field(default=(), compare=False)

    @classmethod
    def from_affine(cls, shape_ijk: tuple[int, ...], affine: ArrayLike, sides_known: bool = True) -> Self:
        i, j, k = map(int, shape_ijk)
        x, y, z = (tuple(row) for row in np.asarray(affine, float)[:3].tolist())
        return cls((i, j, k), (x, y, z), sides_known)

    @classmethod
    def from_spacing(cls, shape_ijk: tuple[int, ...], spacing_ijk_mm: Triple) -> Self:
        return cls.from_affine(shape_ijk, np.diag([*spacing_ijk_mm, 1.0]))

    @property
    def affine(self) -> NDArray[np.float64]:
        return np.array([*self.ras_mm_from_ijk, (0, 0, 0, 1)], np.float64)

    @property
    def spacing_ijk_mm(self) -> Triple:
        i, j, k, _ = (math.hypot(*column) for column in zip(*self.ras_mm_from_ijk, strict=True))
        return i, j, k

    @property
    def acquired_slice_at_k(self) -> NDArray[np.float64]:
        """For an uneven series: which acquired slice lies at each k, with fractions between two."""
        return np.interp(np.arange(self.shape_ijk[2]), self.acquired_k, np.arange(len(self.acquired_k)))

    def volume_ml(self, voxel_count: float) -> float:
        return voxel_count * abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def orientation(self) -> Orientation:
        return _orientation(self)

    def to_ras(self) -> "Grid":
        """The grid of `orientation.to_ras(voxels)`: the same voxels, indexed in another order."""
        orientation = self.orientation
        ijk_from_new = np.zeros((4, 4))
        ijk_from_new[3, 3] = 1
        for new_axis, (axis, flipped) in enumerate(zip(*orientation, strict=True)):
            ijk_from_new[axis, new_axis] = -1 if flipped else 1
            ijk_from_new[axis, 3] = self.shape_ijk[axis] - 1 if flipped else 0
        shape = tuple(self.shape_ijk[axis] for axis in orientation.array_axes)
        return Grid.from_affine(shape, self.affine @ ijk_from_new, self.sides_known)

    def matches(self, other: "Grid") -> bool:
        """Whether the shapes are equal, and every voxel lies within a twentieth of a voxel of the other's."""
        if self.shape_ijk != other.shape_ijk:
            return False
        drift = abs(np.linalg.inv(self.affine) @ other.affine - np.eye(4)) @ (*self.shape_ijk, 1)
        return bool(drift.max() < 0.05)


# Cached, since reading or preparing one case asks a dozen times.
@lru_cache(maxsize=64)
def _orientation(grid: Grid) -> Orientation:
    cosines = grid.affine[:3, :3] / grid.spacing_ijk_mm
    axes = max(itertools.permutations(range(3)), key=lambda axes: abs(cosines[range(3), axes]).sum())
    return Orientation(axes, tuple(bool(cosine < 0) for cosine in cosines[range(3), axes]))
