"""Takes masks back from another editor, as new versions, without losing what was edited here meanwhile."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from engine.core import Notice, counted
from engine.editing import is_among
from engine.imaging import Labels, Region, Volume, renumbered
from engine.importing.case_masks import ReadMask
from engine.importing.consensus import NumberedMask
from engine.importing.label_names import is_ignore_name
from engine.importing.labels import LabelBook
from engine.project import IGNORE_NAME, Case, EditSession, MaskVersion, Project

_FROM_FILE, _MERGED = "Updated from a file", "Merged with the file"


class MaskUpdate(NamedTuple):
    """What became of a file: whether the case got a new version, and what its owner should know."""

    is_new: bool
    warning: Notice | None = None


def name_as_in_project(project: Project, case: Case, read: ReadMask, labels: LabelBook) -> None:
    """Names a returning mask's values after the project's labels.

    Editors drop names, and a label may have been renamed, merged or deleted since the mask left.
    """
    info, mask = project.info, read.mask
    names, deleted = dict(mask.names), {}
    for value in read.values:
        name, now = labels.name_of(mask, value), info.present_value(value)
        if name and (labels.value_of(name) or is_ignore_name(name)):
            continue
        if value == info.ignore_value:
            if not name and any(version.unknown_voxels for version in case.versions):
                names[value] = IGNORE_NAME
        elif not name or _is_same_structure(project, case, mask.volume.voxels == value, value):
            if now in labels.labels and not labels.labels[now].is_union:
                names[value] = labels.labels[now].name
            elif not now:
                deleted[value] = 0
    read.mask = replace(
        mask, names=names, volume=Volume(renumbered(mask.volume.voxels, deleted), mask.volume.grid)
    )
    read.values = [value for value in read.values if value not in deleted]


def _is_same_structure(project: Project, case: Case, inside: Region, value: int) -> bool:
    """Whether a part of a file overlaps the case's last outline with this value."""
    holders = [each for each in case.versions if value in each.voxels_by_label and not each.lost]
    return bool(holders) and bool((project.load_mask(case, holders[-1].number).voxels[inside] == value).any())


def update_mask(project: Project, case_id: str, mask: NumberedMask, labels: LabelBook) -> MaskUpdate:
    """Makes what was changed in a file a new version of its case's mask.

    If the case was edited since the file left, both sets of changes are kept, and the case's own win where
    they clash. The file as it came is then a version too, and the merged mask awaits approval.
    """
    with EditSession(project, case_id) as session:  # so that no window draws on the old version meanwhile
        session.save()
        session.claim()
        case, latest = session.case, session.case.versions[-1]
        origins = (_FileAsEdit.of(project, case, each, mask, labels) for each in _possible_bases(case, mask))
        base, before, theirs, changed = min(origins, key=lambda each: np.count_nonzero(each.changed))
        ours = before if base is latest else _in_present_labels(project, case, latest)
        kept = (ours != before) & (ours != theirs)
        if latest.unknown_voxels:  # an outline is worth more than "not drawn"
            kept &= ~(changed & (ours == labels.saved_ignore_value))
        if not (changed & (theirs != ours)).any():
            text = (
                f"It holds nothing new since version {base.number}, so the edits made here since then stand."
            )
            return MaskUpdate(False, Notice("mask-behind", text, case=case_id) if kept.any() else None)
        labels.save()
        provenances = [entry.provenance for entry in mask.read.entries]
        is_models = any(each.by_model and not each.exported_digest for each in provenances)
        versions = [(theirs, _FROM_FILE), *([(np.where(kept, ours, theirs), _MERGED)] if kept.any() else [])]
        project.save_returned_masks(case_id, versions, "model" if is_models else "edited")
        if not kept.any():
            return MaskUpdate(True)
        text = (
            f"The file was made from version {base.number}, and the case has been edited here since. Version "
            f"{latest.number + 1} is the file as it came. Version {latest.number + 2} keeps both sets of "
            f"changes, and awaits approval."
        )
        if clashes := int(np.count_nonzero(kept & changed)):
            text += f" They clash in {counted(clashes, 'voxel')}, where the edit made here stands."
        return MaskUpdate(True, Notice("masks-merged", text, case=case_id))


class _FileAsEdit(NamedTuple):
    """A version that a file may have been made from, and the file as an edit of it."""

    version: MaskVersion
    before: Labels
    after: Labels
    changed: Region

    @classmethod
    def of(
        cls, project: Project, case: Case, version: MaskVersion, mask: NumberedMask, labels: LabelBook
    ) -> Self:
        before, after = _in_present_labels(project, case, version), mask.voxels
        # A file that is named for one structure says nothing of the others.
        if told := [value for name in mask.read.looked_for if (value := labels.value_of(name))]:
            inner = [part for value in told for part in labels.labels[value].includes if part not in told]
            is_spared = np.where(after == 0, ~is_among(before, told), is_among(before, inner))
            after = np.where(is_spared, before, after)
        return cls(version, before, after, before != after)


def _possible_bases(case: Case, mask: NumberedMask) -> list[MaskVersion]:
    """The versions that a file may have been made from, the latest first.

    They are the one that was exported and those that came back since; or all, if the file does not say.
    """
    versions = [each for each in case.versions[::-1] if not each.lost]
    digests = {entry.provenance.exported_digest for entry in mask.read.entries}
    exported = next((each for each in versions if each.digest in digests), None)
    if exported is None:
        return versions
    return [*(each for each in versions if each.from_file and each.number > exported.number), exported]


def _in_present_labels(project: Project, case: Case, version: MaskVersion) -> Labels:
    info = project.info
    heirs = {value: info.present_value(value) for value in version.voxels_by_label}
    return renumbered(project.load_mask(case, version.number).voxels, heirs)
