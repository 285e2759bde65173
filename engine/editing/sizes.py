"""Sizes as they read in a sentence or in a column, and a picture's pixels as its viewer numbers them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from engine.core import UserError
from engine.editing.edits import Voxel, contains
from engine.imaging import Grid


def rounded_size_text(size: float, grid: Grid) -> str:
    """A size that is in the grid's `size_unit`, to about three digits: "0.448 ml" or "1,204 pixels"."""
    return f"{size:{'.3g' if abs(size) < 100 else ',.0f'}} {grid.size_unit}"


def usual_size_unit(grids: Iterable[Grid]) -> str:
    return next(iter(Counter(grid.size_unit for grid in grids).most_common(1)), ("ml", 0))[0]


def column_size_text(size: float, grid: Grid, column_unit: str) -> str:
    """A size for a column, with its unit only where that is not the column's."""
    number = f"{size:.2f}" if grid.calibrated else f"{size:.0f}"
    return number if grid.size_unit == column_unit else f"{number} {grid.size_unit}"


def column_and_row(voxel: Voxel, shape: Sequence[int]) -> tuple[int, int]:
    """A picture's RAS voxel as its column and row, from 1 at the top left. It is its own inverse."""
    return shape[0] - voxel[0], shape[1] - voxel[1]


def typed_voxel(numbers: Sequence[int], grid: Grid) -> Voxel:
    """The voxel of a RAS grid that is typed as three slice numbers, or as a picture's column and row."""
    shape, voxel = grid.shape_ijk, tuple(number - 1 for number in numbers)
    choices = f"three slice numbers, from 1,1,1 to {','.join(map(str, shape))}"
    if grid.is_picture:
        choices = f"a column and a row, from 1,1 to {shape[0]},{shape[1]}"
        voxel = (*column_and_row(tuple(numbers), shape), *(voxel[2:] or [0])) if len(numbers) > 1 else ()
    if len(voxel) != len(shape) or not contains(shape, voxel):
        raise UserError(f"There is no point {','.join(map(str, numbers))}. Give {choices}.")
    return voxel
