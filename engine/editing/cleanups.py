"""The clean-ups of a whole label, as one table for the window and the command line."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.core import UserError
from engine.editing import islands, morphology
from engine.editing.edits import Edit
from engine.imaging import Grid, Labels


@dataclass(frozen=True, slots=True)
class Amount:
    prompt: str
    unit: str
    default: float
    largest: float


@dataclass(frozen=True, slots=True)
class Cleanup:
    title: str
    _propose: Callable[[Labels, int, Grid, float], Edit | None]
    amount: Amount | None = None

    def propose(self, mask: Labels, label: int, grid: Grid, amount: float = 0) -> Edit | None:
        if self.amount and not 0 < amount <= self.amount.largest:
            raise UserError(
                f"{self.title}: {amount:g} {self.amount.unit} is out of range. "
                f"Give more than 0 and at most {self.amount.largest:g}."
            )
        return self._propose(mask, label, grid, amount)


CLEANUPS = {
    "remove-islands": Cleanup(
        "Remove small islands",
        lambda mask, label, grid, ml: islands.remove_islands(mask, label, round(ml / grid.volume_ml(1), 3)),
        Amount("Remove islands smaller than", "ml", 0.02, 10_000),
    ),
    "keep-largest": Cleanup(
        "Keep the largest island", lambda mask, label, grid, _: islands.keep_largest(mask, label)
    ),
    "fill-holes": Cleanup("Fill holes", lambda mask, label, grid, _: morphology.fill_holes(mask, label)),
    "smooth": Cleanup(
        "Smooth",
        lambda mask, label, grid, mm: morphology.smooth(mask, label, grid.spacing_ijk_mm, mm),
        Amount("Standard deviation of the blur", "mm", 1, 20),
    ),
    "grow": Cleanup(
        "Grow",
        lambda mask, label, grid, mm: morphology.grow(mask, label, grid.spacing_ijk_mm, mm),
        Amount("Grow by", "mm", 1, 50),
    ),
    "shrink": Cleanup(
        "Shrink",
        lambda mask, label, grid, mm: morphology.shrink(mask, label, grid.spacing_ijk_mm, mm),
        Amount("Shrink by", "mm", 1, 50),
    ),
}
