"""A project's labels in nnU-Net's terms: consecutive numbers, regions and the ignore label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from engine.imaging import MAX_LABEL, Labels
from engine.project import IGNORE_NAME, Case, Label, Snapshot


def doubtful_values(case: Case, labels: Sequence[Label]) -> set[int]:
    """The mask values that may hide a structure that was not drawn: background, and the regions around it."""
    unknown = case.unknown_labels(labels)
    undrawn = {label.value for label in labels if label.value in unknown and not label.is_union}
    around = {label.value for label in labels if undrawn.intersection(label.includes)}
    return {0, *around} if undrawn else set()


@dataclass(frozen=True, slots=True)
class NnunetLabels:
    """The labels of one dataset."""

    labels: tuple[Label, ...]
    numbers: dict[int, int]  # by the project's value, for each label that can hold voxels
    ignore_value: int | None  # the project's
    needs_ignore: bool

    @classmethod
    def of(cls, snapshot: Snapshot, cases: Sequence[Case], labels: tuple[Label, ...]) -> Self:
        values = [label.value for label in labels if not label.is_union]
        needs_ignore = any(case.versions[-1].unknown_voxels or case.unknown_labels(labels) for case in cases)
        numbers = {value: number for number, value in enumerate(values, start=1)}
        return cls(labels, numbers, snapshot.ignore_value, needs_ignore)

    @property
    def ignore_number(self) -> int:
        """nnU-Net's ignore label, which must be the highest."""
        return len(self.numbers) + 1

    def members(self, label: Label) -> list[int]:
        """The numbers that make up a label, its own first."""
        return [self.numbers[value] for value in label.values if value in self.numbers]

    def numbered(self, case: Case, voxels: Labels) -> Labels:
        """A case's mask in these numbers."""
        table = np.zeros(MAX_LABEL + 1, np.min_scalar_type(self.ignore_number))
        table[list(self.numbers)] = list(self.numbers.values())
        if self.ignore_value:
            table[self.ignore_value] = self.ignore_number
        table[list(doubtful_values(case, self.labels))] = self.ignore_number
        return table[voxels]

    def description(self) -> dict[str, Any]:
        """The members of dataset.json that describe the labels."""
        members = {label: self.members(label) for label in self.labels}
        has_regions = any(len(numbers) > 1 for numbers in members.values())
        kept = [label for label in self.labels if has_regions or not label.is_union]
        # nnU-Net paints the regions in this order, so each must come before those inside it.
        ordered = sorted(kept, key=lambda label: (-len(members[label]), not label.is_union))
        by_name: dict[str, int | list[int]] = {"background": 0}
        for label in ordered:
            is_taken = label.name in by_name or label.name == IGNORE_NAME
            name = f"{label.name} {label.value}" if is_taken else label.name
            by_name[name] = sorted(members[label]) if has_regions and label.includes else members[label][0]
        if self.needs_ignore:
            by_name[IGNORE_NAME] = self.ignore_number
        if not has_regions:
            return {"labels": by_name}
        return {"labels": by_name, "regions_class_order": [members[label][0] for label in ordered]}
