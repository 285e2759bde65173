"""Where voxels lie in the patient."""

import itertools
import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape = tuple[int, int, int]
Triple = tuple[float, float, float]
AffineRow = tuple[float, float, float, float]

_ROUNDING_MM = 0.25  # positions are often given to a tenth of a millimetre on each axis
_RIGHT_ANGLE_COSINE = 1e-4  # ITK takes a NIfTI file's axes for square up to this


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
    # False where the file gives no pixel size. Every "mm" is then a pixel, and no mm or ml may be shown.
    calibrated: bool = True
    # EXIF's number for the turn that made a picture upright when it was read; 0 if its file has none.
    exif_orientation: int = field(default=0, compare=False)

    @classmethod
    def from_affine(cls, shape_ijk: tuple[int, ...], affine: ArrayLike, sides_known: bool = True) -> Self:
        i, j, k = map(int, shape_ijk)
        x, y, z = (tuple(row) for row in np.asarray(affine, float)[:3].tolist())
        return cls((i, j, k), (x, y, z), sides_known)

    @classmethod
    def from_spacing(cls, shape_ijk: tuple[int, ...], spacing_ijk_mm: Triple) -> Self:
        return cls.from_affine(shape_ijk, np.diag([*spacing_ijk_mm, 1.0]))

    @classmethod
    def of_picture(cls, shape_ijk: tuple[int, ...], spacing_ijk_mm: Triple | None = None) -> Self:
        """The grid on which columns, rows and pages show upright and unmirrored in the axial view."""
        across, down, through = spacing_ijk_mm or (1, 1, 1)
        grid = cls.from_affine(shape_ijk, np.diag([-across, -down, through, 1]), sides_known=False)
        return replace(grid, calibrated=spacing_ijk_mm is not None)

    def regridded(self, shape_ijk: tuple[int, ...], affine: ArrayLike) -> "Grid":
        """Another grid in this one's space: its sides and its scale are known only if this one's are."""
        return replace(Grid.from_affine(shape_ijk, affine, self.sides_known), calibrated=self.calibrated)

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
    def is_picture(self) -> bool:
        """Whether this is one slice with no place in the patient. Its thickness means nothing."""
        return self.shape_ijk[2] == 1 and not self.sides_known

    @property
    def length_unit(self) -> str:
        return "mm" if self.calibrated else "px"

    @property
    def size_unit(self) -> str:
        """The unit of `size_of`."""
        if self.is_picture:
            return "mm²" if self.calibrated else "pixels"
        return "ml" if self.calibrated else "voxels"

    @property
    def has_volume(self) -> bool:
        """Whether `volume_ml` means anything: not for a picture, nor without a voxel size."""
        return self.calibrated and not self.is_picture

    def size_of(self, voxel_count: float) -> float:
        """The size of a structure in `size_unit`: a volume, a picture's area, or else the count itself."""
        if self.has_volume:
            return self.volume_ml(voxel_count)
        return voxel_count * math.prod(self.spacing_ijk_mm[:2]) if self.calibrated else voxel_count

    def size_text(self, voxel_count: float) -> str:
        """The size of a structure with its unit: "12.30 ml", "85 mm²" or "1,204 pixels"."""
        size = self.size_of(voxel_count)
        if self.has_volume:
            return f"{size:,.2f} {self.size_unit}"
        return f"{size:{'.3g' if size < 100 else ',.0f'}} {self.size_unit}"

    @property
    def shape_text(self) -> str:
        """The extent in words: "512 × 512 × 40 voxels" or "640 × 480 pixels"."""
        sides, noun = (self.shape_ijk[:2], "pixels") if self.is_picture else (self.shape_ijk, "voxels")
        return f"{' × '.join(map(str, sides))} {noun}"

    @property
    def spacing_text(self) -> str:
        """The size of a voxel in words: "0.5 × 0.5 × 3 mm", "0.14 × 0.14 mm" or "no pixel size"."""
        sizes_mm = self.spacing_ijk_mm[: 2 if self.is_picture else 3]
        return f"{' × '.join(f'{mm:.3g}' for mm in sizes_mm)} mm" if self.calibrated else "no pixel size"

    @property
    def is_sheared(self) -> bool:
        """Whether the axes are not at right angles, as under a tilted gantry."""
        cosines = self.affine[:3, :3] / self.spacing_ijk_mm
        return bool(abs(cosines.T @ cosines - np.eye(3)).max() > _RIGHT_ANGLE_COSINE)

    def squared_up(self) -> "Grid":
        """The same slices stacked straight on the first. Volumes stay true, but later slices move sideways.

        It is how a program that cannot hold a shear sees this grid.
        """
        affine = self.affine
        # Gram-Schmidt, beginning with the two axes of the slices: those nearest to a right angle.
        cosines = affine[:3, :3] / self.spacing_ijk_mm
        slant = abs(cosines.T @ cosines)
        likeliest_first = (2, *np.argsort(self.spacing_ijk_mm[:2])[::-1].tolist())
        last = min(likeliest_first, key=lambda axis: round(slant[axis - 1, axis - 2], 3))
        order = [axis for axis in range(3) if axis != last] + [last]
        directions, lengths = np.linalg.qr(affine[:3, order])
        affine[:3, order] = directions * np.diag(lengths)
        return self.regridded(self.shape_ijk, affine)

    def unsheared(self) -> "Grid":
        """A grid at right angles to resample to. It has the same slices, widened to hold every voxel."""
        if not self.is_sheared:
            return self
        affine = self.squared_up().affine
        corners = np.array(list(itertools.product(*((0, side - 1) for side in self.shape_ijk), [1])))
        reached = (corners @ (np.linalg.inv(affine) @ self.affine).T)[:, :3].round(2)
        start, end = np.floor(reached.min(axis=0)), np.ceil(reached.max(axis=0))
        affine[:, 3] = affine @ (*start, 1)
        return self.regridded(tuple(end - start + 1), affine)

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
        return self.regridded(shape, self.affine @ ijk_from_new)

    def matches(self, other: "Grid") -> bool:
        """Whether the shapes are equal, and every voxel lies within a twentieth of a voxel of the other's."""
        if self.shape_ijk != other.shape_ijk:
            return False
        drift = abs(np.linalg.inv(self.affine) @ other.affine - np.eye(4)) @ (*self.shape_ijk, 1)
        return bool(drift.max() < 0.05)


def rounding_mm(voxel_mm: float) -> float:
    """How far the rounding of a header's numbers may move a voxel of this size. It never reaches the next."""
    return min(max(_ROUNDING_MM, 0.05 * voxel_mm), 0.45 * voxel_mm)


# Cached, since reading or preparing one case asks a dozen times.
@lru_cache(maxsize=64)
def _orientation(grid: Grid) -> Orientation:
    cosines = grid.affine[:3, :3] / grid.spacing_ijk_mm
    axes = max(itertools.permutations(range(3)), key=lambda axes: abs(cosines[range(3), axes]).sum())
    return Orientation(axes, tuple(bool(cosine < 0) for cosine in cosines[range(3), axes]))
