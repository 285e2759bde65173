"""The unit of a file's lengths, and the words by which our own files say that they have none."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.core import Notice
from engine.imaging.grid import Grid
from engine.imaging.io.stored import checked_grid

NO_VOXEL_SIZE = Notice("no-voxel-size", "The file gives no voxel size, so sizes are counted in voxels.")

_MM_PER_UNIT = {
    spelling: mm
    for mm, spellings in {
        1000: "m meter metre",
        25.4: "in inch inches",
        10: "cm centimeter centimetre",
        1: "mm millimeter millimetre",
        1e-3: "um μm micron micrometer micrometre",
        1e-6: "nm nanometer nanometre",
    }.items()
    for spelling in spellings.split()
}
_NO_LENGTHS = ("px", "pixel", "voxel")
_LARGEST_CREDIBLE_VOXEL_MM = 100
# No format can say "placed like this, but the sides or the scale are a guess", so our files use words.
_SIDES_UNKNOWN, _SIZE_UNKNOWN = "left and right unknown", "pixel size unknown"


def mm_per(unit: str) -> float | None:
    """The millimetres in a unit of length as files spell it; None for anything else."""
    spelling = unit.strip().casefold()  # which also makes the micro sign a mu
    return _MM_PER_UNIT.get(spelling) or _MM_PER_UNIT.get(spelling.removesuffix("s") if spelling[2:] else "")


def in_millimetres(path: Path, grid: Grid, units: Sequence[str]) -> tuple[Grid, tuple[Notice, ...]]:
    """A grid whose three world axes were given in `units`, in millimetres. An empty unit is millimetres."""
    if any(unit.casefold().removesuffix("s") in _NO_LENGTHS for unit in units):
        return replace(grid, calibrated=False), (NO_VOXEL_SIZE,)
    scales = [mm_per(unit or "mm") or 0 for unit in units]
    if not all(scales):
        unknown = units[scales.index(0)][:40]
        text = f"The header's unit of length, {unknown!r}, is not known, so sizes are counted in voxels."
        return replace(grid, calibrated=False), (Notice(NO_VOXEL_SIZE.code, text),)
    voxel_size = min(grid.spacing_ijk_mm)
    if min(scales) > 1 and voxel_size * min(scales) > _LARGEST_CREDIBLE_VOXEL_MM:
        text = f"The header claims voxels of {voxel_size:g} {units[0]}. They were read as millimetres."
        return grid, (Notice("implausible-units", text),)
    return checked_grid(path, grid.shape_ijk, np.diag([*scales, 1]) @ grid.affine, grid.sides_known), ()


def caveats_of(grid: Grid) -> str:
    """What is not known about a grid, as text for a header."""
    known = {_SIDES_UNKNOWN: grid.sides_known, _SIZE_UNKNOWN: grid.calibrated}
    return "; ".join(words for words, is_known in known.items() if not is_known)


def with_caveats(grid: Grid, text: str) -> Grid:
    """The grid, less what a header's text says is not known."""
    return replace(
        grid,
        sides_known=grid.sides_known and _SIDES_UNKNOWN not in text,
        calibrated=grid.calibrated and _SIZE_UNKNOWN not in text,
    )
