"""Applies what an import declares was not drawn: to a mask from a file, or to one that a case has."""

from dataclasses import replace

import numpy as np

from engine.imaging import Labels, Region, on_drawn_slices, renumbered
from engine.importing.case_masks import ReadMask
from engine.importing.consensus import NumberedMask
from engine.importing.label_names import is_ignore_name
from engine.importing.labels import LabelBook
from engine.importing.proposal import ImportProposal
from engine.project import Case, Project


def numbered(read: ReadMask, proposal: ImportProposal, labels: LabelBook) -> NumberedMask | None:
    """The mask with the project's values, and what was not drawn marked. None if that is all of it."""
    mask = read.mask
    new_values = labels.project_values(mask, read.values)
    voxels = renumbered(mask.volume.voxels, new_values)
    # One that is filled by others holds no voxel, but was drawn.
    filled = (labels.value_in(mask, name) for name, size in mask.sizes.items() if size)
    structures = {*new_values.values(), *filled} & labels.labels.keys()
    declared = [each.provenance.drawn_structures for each in read.entries]
    drawn_labels = None
    if proposal.missing_labels == "unknown" or any(names is not None for names in declared):
        names = [*read.looked_for, *(name for names in declared for name in names or ())]
        looked_for = {labels.value_for(name) for name in names if not is_ignore_name(name)}
        drawn_labels = tuple(sorted(looked_for | structures))
    if not structures:
        is_void = proposal.empty_slices == "unknown" or drawn_labels == () or voxels.all()
        return None if is_void else NumberedMask(read, voxels, drawn_labels, read.reader)
    if proposal.empty_slices == "unknown":
        drawn = (voxels != 0) & (voxels != (labels.saved_ignore_value or 0))
        if (undrawn := ~on_drawn_slices(drawn, mask.volume.grid)).any():
            voxels = _marked(voxels, undrawn, labels.ignore_value())
    return NumberedMask(read, voxels, drawn_labels, read.reader)


def with_declared_unknown(project: Project, case: Case, declared: Labels) -> Labels | None:
    """The case's mask with the unknown voxels of `declared`; None unless it was imported from that drawing.

    What someone has drawn since stays, and so do the slices that they drew on.
    """
    ignore_value = project.info.ignore_value or 0
    unknown = (declared == ignore_value) & bool(ignore_value)
    imported = [each.number for each in case.versions if each.origin != "edited" and not each.lost]
    versions = (project.load_mask(case, number).voxels for number in imported)

    def is_same_drawing(voxels: Labels) -> bool:
        undrawn = unknown | (voxels == ignore_value) if ignore_value else unknown
        return bool((undrawn | ((voxels > 0) == (declared > 0))).all())

    original = next(filter(is_same_drawing, versions), None)
    if original is None:
        return None
    latest = project.load_mask(case).voxels
    if (edited := latest != original).any():
        # What was unknown before and is not now has been filled in on purpose.
        earlier = project.load_mask(case, imported[-1]).voxels
        edited &= latest != ignore_value
        unknown &= ~edited & (earlier != ignore_value)
        unknown &= (original != 0) | ~on_drawn_slices(edited, case.grid)
    return _marked(latest, unknown, ignore_value)


def with_unknown_of(project: Project, case: Case, mask: NumberedMask) -> NumberedMask:
    """The mask, unknown wherever it is empty and the case's own is unknown: a declaration is made once."""
    ignore_value = project.reserve_ignore_value()
    unknown = (project.load_mask(case).voxels == ignore_value) & (mask.voxels == 0)
    return replace(mask, voxels=_marked(mask.voxels, unknown, ignore_value))


def _marked(voxels: Labels, unknown: Region, ignore_value: int) -> Labels:
    marked = voxels.astype(np.promote_types(voxels.dtype, np.min_scalar_type(ignore_value)))
    marked[unknown] = ignore_value
    return marked
