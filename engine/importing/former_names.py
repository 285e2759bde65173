"""Finds the labels that were renamed or merged since their files were imported."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from engine.core import UserError
from engine.importing.case_masks import ReadMask
from engine.importing.label_names import is_ignore_name, is_placeholder
from engine.importing.labels import LabelBook
from engine.project import Case, Project


def former_names(
    project: Project, case: Case, read: ReadMask, labels: LabelBook
) -> Iterator[tuple[str, int]]:
    """The mask's names that the project lacks, each with the label that this case's very voxels now have."""
    names = {value: labels.name_of(read.mask, value) or f"Label {value}" for value in read.values}
    new = [value for value, name in names.items() if not (labels.value_of(name) or is_ignore_name(name))]
    if not new or case.mask is None:
        return
    with suppress(UserError):  # a damaged mask is repaired or reported later
        first, latest = (project.load_mask(case, number).voxels for number in (1, case.mask.number))
        for value in new:
            inside = read.mask.volume.voxels == value
            stored = int(first[inside][0])
            if stored and np.array_equal(first == stored, inside):
                now = stored if stored in labels.labels else int(np.bincount(latest[inside]).argmax())
                # A label that never had a name may be about to get this one.
                if now in labels.labels and (now != stored or not is_placeholder(labels.labels[now].name)):
                    yield names[value], now
