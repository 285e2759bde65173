"""Takes a draft into the mask: by label, by slice or by region. Other labels keep what the draft leaves."""

from collections.abc import Collection

import numpy as np

from engine.editing.edits import Edit, Voxel, bounds, slice_box, union
from engine.editing.regions import Nesting, enclosing, sparing
from engine.imaging import Labels, renumbered


def accept_labels(
    mask: Labels, draft: Labels, values: Collection[int], nesting: Nesting | None = None
) -> Edit | None:
    """The edit that gives each of these labels exactly its shape in the draft.

    A region is taken whole. The labels inside it stay as they are, unless they are taken too.
    """
    if not (box := union(found for each in (mask, draft) if (found := bounds(each)))):
        return None
    nesting = nesting or {}
    spared = {part for value in values for part in nesting.get(value, ()) if part not in values}
    heirs = {part: next(each for each in enclosing(nesting, part) if each in values) for part in spared}
    proposed = renumbered(draft[box], heirs)
    wanted = np.isin(proposed, list(values))
    is_exact = all(region in values for value in values for region in enclosing(nesting, value))
    edit = Edit(box, wanted | np.isin(mask[box], list(values)), proposed * wanted, is_exact=is_exact)
    return sparing(edit, mask, spared)


def accept_slices(edit: Edit, axis: int, indices: Collection[int]) -> Edit:
    """The part of an edit that lies on these slices."""
    side = edit.box[axis]
    kept = np.isin(np.arange(side.start, side.stop), list(indices))
    return edit._replace(where=edit.where & kept.reshape([-1 if each == axis else 1 for each in range(3)]))


def accept_region(mask: Labels, draft: Labels, voxel: Voxel, axis: int | None = None) -> Edit | None:
    """The edit that accepts the connected region around `voxel` where the two differ as they do there.

    With `axis`, it covers that slice alone.
    """
    from scipy import ndimage

    given, proposed = int(mask[voxel]), int(draft[voxel])
    if given == proposed:
        return None
    box = bounds(draft if proposed else mask) if axis is None else slice_box(mask.shape, axis, voxel[axis])
    assert box is not None
    patches, _ = ndimage.label((mask[box] == given) & (draft[box] == proposed))
    inside_box = tuple(index - side.start for index, side in zip(voxel, box, strict=True))
    return Edit(box, patches == patches[inside_box], proposed, is_exact=True)
