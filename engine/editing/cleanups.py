"""The clean-ups of a whole label, as one table. They take only background, never another label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.core import UserError
from engine.editing import islands
from engine.editing.edits import Edit, label_bounds, padded
from engine.editing.slices import reshaped
from engine.imaging import Box, Grid, Labels, Region

_ROUNDING = 1.0001  # a voxel at exactly the distance counts, whatever the header's last digits say


def fill_holes(mask: Labels, label: int) -> Edit | None:
    """Fills the background that the label encloses."""
    from scipy import ndimage

    if (box := label_bounds(mask, label)) is None:
        return None
    # A scan of one slice has holes too, so an axis of length one is not a way out.
    rim = [(1, 1) if size > 1 else (0, 0) for size in mask.shape[::-1]]
    spaces, _ = ndimage.label(np.pad(label != mask[box].T, rim, constant_values=True))
    inner = tuple(slice(1, -1) if before else slice(None) for before, _ in rim)
    return Edit(box, (spaces[inner] != spaces[0, 0, 0]).T, label, only_over=0)


def grow(mask: Labels, label: int, spacing_mm: Sequence[float], distance_mm: float) -> Edit | None:
    """Dilates the label by `distance_mm`."""
    if (box := _surroundings(mask, label, spacing_mm, distance_mm)) is None:
        return None
    return Edit(box, _within(mask[box] == label, spacing_mm, distance_mm), label, only_over=0)


def shrink(
    mask: Labels, label: int, spacing_mm: Sequence[float], distance_mm: float, ignore_value: int | None = None
) -> Edit | None:
    """Erodes the label by `distance_mm`.

    The organ does not end where the scan or the drawn slices do, so nothing shrinks away from there.
    """
    if (box := _surroundings(mask, label, spacing_mm, distance_mm)) is None:
        return None
    outside = (mask[box] != label) & (mask[box] != (ignore_value or label))
    return Edit(box, _within(outside, spacing_mm, distance_mm), 0, only_over=label)


def smooth(
    mask: Labels, label: int, spacing_mm: Sequence[float], sigma_mm: float, ignore_value: int | None = None
) -> Edit | None:
    """Blurs the label with a Gaussian, and thresholds it at half of what was drawn."""
    from scipy import ndimage

    if (box := _surroundings(mask, label, spacing_mm, 2 * sigma_mm)) is None:
        return None
    old = mask[box]
    sigmas = [sigma_mm / spacing for spacing in spacing_mm[::-1]]

    def blurred(region: Region) -> NDArray[np.float32]:
        return ndimage.gaussian_filter(region.T, sigmas, output=np.float32, mode="nearest").T

    half = blurred(old != ignore_value) / 2 if ignore_value else 0.5
    return reshaped(mask, box, (blurred(old == label) >= half) & ((old == 0) | (old == label)), label)


def _surroundings(mask: Labels, label: int, spacing_mm: Sequence[float], margin_mm: float) -> Box | None:
    box = label_bounds(mask, label)
    return box and padded(box, (math.ceil(margin_mm / spacing) for spacing in spacing_mm), mask.shape)


def _within(region: Region, spacing_mm: Sequence[float], distance_mm: float) -> Region:
    """The voxels within `distance_mm` of the region.

    This distance transform looks no further than it must: several times lighter than a full one.
    """
    limit_mm = distance_mm * _ROUNDING
    squared = np.where(region, np.float32(0), np.float32(np.inf))
    for axis, spacing in enumerate(spacing_mm):
        source = np.moveaxis(squared, axis, 0)
        nearest = source.copy(order="K")
        for shift in range(1, min(int(limit_mm / spacing) + 1, len(source))):
            step = (shift * spacing) ** 2
            np.minimum(nearest[shift:], source[:-shift] + step, out=nearest[shift:])
            np.minimum(nearest[:-shift], source[shift:] + step, out=nearest[:-shift])
        squared = np.moveaxis(nearest, 0, axis)
    return squared <= limit_mm**2


@dataclass(frozen=True, slots=True)
class Amount:
    """The number that a clean-up asks the user for."""

    prompt: str
    unit: str
    default: float
    largest: float

    def on(self, grid: Grid) -> "Amount":
        """The amount in this grid's units. Without a volume, its default and its limit go by the pixel."""
        if grid.has_volume:
            return self
        if self.unit == "ml":
            return replace(self, unit=grid.size_unit, default=grid.size_of(20), largest=grid.size_of(1e7))
        pixel = min(grid.spacing_ijk_mm[:2])
        return replace(
            self, unit=grid.length_unit, default=self.default * pixel, largest=self.largest * pixel
        )


@dataclass(frozen=True, slots=True)
class Cleanup:
    """One clean-up: its title, its function, and the amount that it takes, if any."""

    title: str
    _propose: Callable[[Labels, int, Grid, float, int | None], Edit | None]
    amount: Amount | None = None

    def propose(
        self, mask: Labels, label: int, grid: Grid, amount: float = 0, ignore_value: int | None = None
    ) -> Edit | None:
        """The clean-up's edit of one label; None if the label is absent. Raises on an amount out of range."""
        if (allowed := self.amount and self.amount.on(grid)) and not 0 < amount <= allowed.largest:
            raise UserError(
                f"{self.title}: {amount:g} {allowed.unit} is out of range. "
                f"Give more than 0 and at most {allowed.largest:g}."
            )
        return self._propose(mask, label, grid, amount, ignore_value)


CLEANUPS = {
    "remove-islands": Cleanup(
        "Remove small islands",
        lambda mask, label, grid, size, ignore: islands.remove_islands(
            mask, label, round(size / grid.size_of(1), 3), ignore
        ),
        Amount("Remove islands smaller than", "ml", 0.02, 10_000),
    ),
    "keep-largest": Cleanup(
        "Keep the largest island",
        lambda mask, label, grid, _, ignore: islands.keep_largest(mask, label, ignore),
    ),
    "fill-holes": Cleanup("Fill holes", lambda mask, label, *_: fill_holes(mask, label)),
    "smooth": Cleanup(
        "Smooth",
        lambda mask, label, grid, mm, ignore: smooth(mask, label, grid.spacing_ijk_mm, mm, ignore),
        Amount("Standard deviation of the blur", "mm", 1, 20),
    ),
    "grow": Cleanup(
        "Grow",
        lambda mask, label, grid, mm, _: grow(mask, label, grid.spacing_ijk_mm, mm),
        Amount("Grow by", "mm", 1, 50),
    ),
    "shrink": Cleanup(
        "Shrink",
        lambda mask, label, grid, mm, ignore: shrink(mask, label, grid.spacing_ijk_mm, mm, ignore),
        Amount("Shrink by", "mm", 1, 50),
    ),
}
