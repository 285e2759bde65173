"""Lets the automatic tools see a region whole, and leave the labels inside it as they are."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.editing.edits import Edit
from engine.imaging import Labels, renumbered


def propose_for_region(
    propose: Callable[[Labels, int], Edit | None], mask: Labels, label: int, parts: Sequence[int]
) -> Edit | None:
    """What `propose` makes of the label together with the `parts` that it includes."""
    edit = propose(renumbered(mask, dict.fromkeys(parts, label)) if parts else mask, label)
    return edit and sparing(edit, mask, parts)


def sparing(edit: Edit, mask: Labels, values: Sequence[int]) -> Edit:
    """The edit without the voxels that hold these values."""
    return edit._replace(where=edit.where & ~np.isin(mask[edit.box], values)) if values else edit
