"""Editing among nested labels: a region is seen whole, and an edit of a label inside it leaves no hole."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from engine.editing.edits import Edit, absolute, bounds, padded, relative, whole
from engine.imaging import MAX_LABEL, Box, Labels, Region, renumbered

# By the value of each region that can hold voxels, every label inside it.
Nesting = Mapping[int, Sequence[int]]

_FIRST_REACH_MM = 4.0


def enclosing(nesting: Nesting, label: int) -> list[int]:
    """The regions around a label, the innermost first."""
    around = (value for value, parts in nesting.items() if label in parts)
    return sorted(around, key=lambda value: len(nesting[value]))


def propose_for_region(
    propose: Callable[[Labels, int], Edit | None], mask: Labels, label: int, nesting: Nesting
) -> Edit | None:
    """What `propose` makes of the label and all it includes. The regions around it are its background."""
    parts = nesting.get(label, ())
    seen = renumbered(mask, dict.fromkeys(parts, label) | dict.fromkeys(enclosing(nesting, label), 0))
    edit = propose(seen, label)
    if edit and edit.only_over is not None and seen is not mask:
        edit = edit._replace(where=edit.where & (seen[edit.box] == edit.only_over), only_over=None)
    return edit and sparing(edit, mask, parts)


def sparing(edit: Edit, mask: Labels, values: Collection[int]) -> Edit:
    """The edit without the voxels that hold these values."""
    return edit._replace(where=edit.where & ~np.isin(mask[edit.box], list(values))) if values else edit


def without_holes(
    edit: Edit, mask: Labels, nesting: Nesting, spacing_mm: Sequence[float], ignore_value: int | None
) -> Edit:
    """The edit, but each voxel that it erases from an inner label joins what lies nearest outside that label.

    That is the innermost region around both, or else the background.
    """
    old = mask[edit.box]
    erased = edit.where & (edit.values == 0)
    inner = {part for parts in nesting.values() for part in parts}
    for label in inner.intersection(np.unique(old[erased]).tolist()):
        heirs = np.zeros(MAX_LABEL + 1, np.uint16)
        for region in reversed(enclosing(nesting, label)):
            heirs[[region, *nesting[region]]] = region
        own, passed_over = erased & (old == label), [label, *nesting.get(label, ()), ignore_value or label]
        values = np.broadcast_to(edit.values, old.shape).astype(np.uint16)
        values[own] = heirs[_nearest_others(mask, edit.box, own, passed_over, spacing_mm)]
        edit = edit._replace(values=values)
    return edit


def _nearest_others(
    mask: Labels, box: Box, chosen: Region, passed_over: Sequence[int], spacing_mm: Sequence[float]
) -> Labels:
    """For each chosen voxel of the box, the nearest value that is not passed over; 0 if there is none.

    The search widens only as far as it must.
    """
    from scipy.ndimage import distance_transform_edt

    tight = bounds(chosen)
    assert tight is not None
    chosen, box, reach_mm = chosen[tight], absolute(tight, box), _FIRST_REACH_MM
    while True:
        searched = padded(box, (int(reach_mm / spacing) + 1 for spacing in spacing_mm), mask.shape)
        is_all, inside = searched == whole(mask.shape), np.isin(mask[searched], passed_over)
        if not inside.all():
            distances_mm, places = distance_transform_edt(inside, spacing_mm, return_indices=True)
            own = relative(box, searched)
            if is_all or distances_mm[own][chosen].max() <= reach_mm:
                return mask[searched][tuple(axis[own][chosen] for axis in places)]
        elif is_all:
            return np.zeros(np.count_nonzero(chosen), mask.dtype)
        reach_mm *= 2
