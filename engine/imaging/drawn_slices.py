"""Finds the slices that a mask was drawn on, in whichever plane that was."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from engine.imaging.grid import Grid
from engine.imaging.volume import Region

_NEARLY_ALL = 0.95
_FEWEST_SLABS = 3
# An organ tapers towards its ends. Drawing that stops leaves a face about as large as any slice.
_BLUNT_END = 0.6


def on_drawn_slices(drawn: Region, grid: Grid) -> Region:
    """A read-only view that is true throughout each slice that has something drawn on it.

    The slices are the scan's own, unless the drawing shows that it was made in another plane, or in several.
    """
    counts = {axis: drawn.sum(axis=tuple({0, 1, 2} - {axis})) for axis in _acquired_first(grid)}
    lone = {axis: _slices(axis, _stands_out(count)) for axis, count in counts.items()}
    used = {axis: _slices(axis, count > 0) for axis, count in counts.items()}
    crossing = reduce(np.logical_or, lone.values())
    enough = _NEARLY_ALL * np.count_nonzero(drawn)
    acquired, *others = counts
    candidates = [used[axis] for axis in counts if counts[axis][lone[axis].ravel()].sum() >= enough]
    if np.count_nonzero(drawn & crossing) >= enough:
        candidates.append(crossing | drawn)
    if not _lies_in_slabs(counts[acquired]):
        candidates += [used[axis] for axis in others if _lies_in_slabs(counts[axis])]
    return np.broadcast_to(candidates[0] if candidates else used[acquired], drawn.shape)


def _acquired_first(grid: Grid) -> list[int]:
    """The axes, first the one along which slices were acquired: the coarsest, or else the last."""
    coarseness = np.multiply(grid.spacing_ijk_mm, (1, 1, 1.2))
    return sorted((2, 1, 0), key=lambda axis: (grid.shape_ijk[axis] > 1, -coarseness[axis]))


def _slices(axis: int, chosen: Region) -> Region:
    return chosen.reshape([-1 if each == axis else 1 for each in range(3)])


def _stands_out(counts: NDArray[np.int64]) -> Region:
    """The slices that hold far more than both of their neighbours."""
    padded = np.pad(counts, 1)
    return counts > 1.5 * np.maximum(padded[:-2], padded[2:])


def _lies_in_slabs(counts: NDArray[np.int64]) -> bool:
    """Whether several runs of slices begin and end bluntly, with empty slices between them."""
    edges = np.diff(np.pad(counts > 0, 1).astype(int))
    starts, stops = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
    if len(starts) < _FEWEST_SLABS:
        return False
    return bool(counts[[*starts, *(stops - 1)]].mean() >= _BLUNT_END * counts[counts > 0].mean())
