"""What a file holds, before it is taken as a scan or as a mask."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError
from engine.imaging.colours import is_grey, luma
from engine.imaging.grid import Grid
from engine.imaging.volume import Scan, Volume

# Multiplying by it converts either way.
RAS_FROM_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True, slots=True, eq=False)
class Stored:
    """A file's voxels, grid and label names, as a loader returns them."""

    voxels: NDArray[Any]  # indexed [i, j, k, volume]; in native byte order, but may hold NaN
    grid: Grid
    warnings: tuple[Notice, ...] = ()
    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, str] = field(default_factory=dict)
    slicer_fields: dict[str, str] = field(default_factory=dict)  # the header's "Segment0_Name" and so on
    is_colour: bool = False  # the volumes are red, green and blue

    @classmethod
    def of_colours(cls, rgb: NDArray[Any], grid: Grid, warnings: tuple[Notice, ...] = ()) -> "Stored":
        """Red, green and blue voxels; one volume if they are grey that was saved as colour."""
        if is_grey(rgb):
            return cls(luma(rgb)[..., np.newaxis], grid, warnings)
        return cls(rgb, grid, warnings, is_colour=True)

    def made_finite(self, fill: float | None = None) -> "Stored":
        """Puts `fill`, or else the lowest value, where the file has NaN or infinity."""
        if self.voxels.dtype.kind != "f" or (finite := np.isfinite(self.voxels)).all():
            return self
        if fill is None:
            fill = float(self.voxels.min(where=finite, initial=np.inf)) if finite.any() else 0
        count = finite.size - np.count_nonzero(finite)
        warning = Notice(
            "not-finite", f"{count:,} voxels hold no number (NaN or infinity). They were set to {fill:g}."
        )
        return replace(self, voxels=np.where(finite, self.voxels, fill), warnings=(*self.warnings, warning))

    def to_scan(self) -> Scan:
        stored = self.made_finite()
        volumes = (Volume(voxels, self.grid) for voxels in np.moveaxis(stored.voxels, 3, 0))
        return Scan(tuple(volumes), warnings=stored.warnings, is_colour=self.is_colour)


def is_usable(affine: NDArray[np.float64]) -> bool:
    """Whether the three axes have a length and span a volume."""
    if not (np.abs(affine) < 1e7).all():
        return False
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    return bool(lengths.min() > 1e-7 and abs(np.linalg.det(affine[:3, :3] / lengths)) > 0.05)


def checked_grid(
    path: Path, shape: tuple[int, ...], affine: NDArray[np.float64], sides_known: bool = True
) -> Grid:
    """The grid that a header gives. Raises if its affine is not usable."""
    if not is_usable(affine):
        raise UserError("its header gives no usable voxel size or position. Export it again.", path=path)
    return Grid.from_affine(shape[:3], affine, sides_known)


def unknown_sides(cause: str) -> Notice:
    """The warning for a file that does not say which side is left."""
    return Notice(
        "unknown-sides",
        f"{cause}, so left and right are not certain. Use the original DICOM or NIfTI file if you have it.",
    )


def not_grey(path: Path) -> UserError:
    """The error for a file of colour or complex values."""
    return UserError(
        "holds colour or complex values. Export it as a grey-scale (magnitude) image.", path=path
    )
