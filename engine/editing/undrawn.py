"""Edits that declare slices not drawn, or drawn after all. They never change a voxel of a structure."""

from collections.abc import Collection

import numpy as np

from engine.editing.accepting import accept_slices
from engine.editing.edits import Edit, whole, with_side
from engine.imaging import Box, Grid, Labels, Region, on_drawn_slices

_EVERYWHERE = np.ones((1, 1, 1), bool)


def declare_undrawn(mask: Labels, ignore_value: int, axis: int, indices: Collection[int]) -> Edit:
    """Makes the background of these slices unknown."""
    return _on_slices(Edit(whole(mask.shape), _EVERYWHERE, ignore_value, only_over=0), axis, indices)


def declare_drawn(mask: Labels, ignore_value: int, axis: int = 2, indices: Collection[int] = ()) -> Edit:
    """Makes what is unknown on these slices, or else on all, background."""
    edit = Edit(whole(mask.shape), _EVERYWHERE, 0, only_over=ignore_value)
    return _on_slices(edit, axis, indices) if indices else edit


def declare_empty_slices_undrawn(mask: Labels, ignore_value: int, grid: Grid) -> Edit | None:
    """Makes the slices that hold no structure unknown, in the plane in which the mask was drawn."""
    drawn = (mask != 0) & (mask != ignore_value)
    return Edit(whole(mask.shape), ~on_drawn_slices(drawn, grid), ignore_value, 0) if drawn.any() else None


def on_undrawn_slices(mask: Labels, ignore_value: int, box: Box) -> Region:
    """The voxels of `box` whose slice, in any plane, is unknown wherever it holds no structure."""
    found = np.zeros((1, 1, 1), bool)
    for axis, side in enumerate(box):
        slices = np.moveaxis(mask, axis, 0)[side]
        if min(slices.shape[1:]) > 1:
            # A sample first, which rules most slices out at once.
            undrawn = [each[::16, ::16].all() and each.all() and ignore_value in each for each in slices]
            found = found | np.reshape(undrawn, [-1 if each == axis else 1 for each in range(3)])
    return found


def _on_slices(edit: Edit, axis: int, indices: Collection[int]) -> Edit:
    box = with_side(edit.box, axis, min(indices), max(indices) + 1)
    return accept_slices(edit._replace(box=box), axis, indices)
