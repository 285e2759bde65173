"""The last review, as it is stored."""

import math
from pathlib import Path
from typing import Self

from engine.core import UserError
from engine.project import Case, Project
from engine.storage import Frozen, Record

_HEAD_SHARE = 0.15


def review_folder(project: Project) -> Path:
    return project.root / "labelling" / "review"


class ReviewEntry(Frozen):
    """One reviewed mask: how unusual it is, why, and where to look."""

    id: str
    score: float
    is_suspect: bool
    reason: str
    voxel: tuple[int, int, int]  # where to look, in the editor's order
    mask_digest: str

    def is_about(self, case: Case) -> bool:
        """Whether the case still has the mask that was reviewed."""
        return case.mask is not None and case.mask.digest == self.mask_digest


class ReviewQueue(Record):
    """The masks of the last review, ranked by how likely they are to be wrong."""

    entries: tuple[ReviewEntry, ...] = ()  # worst first
    notes: tuple[str, ...] = ()

    @property
    def head(self) -> tuple[ReviewEntry, ...]:
        """The entries worth checking: every suspect, and at least the first few."""
        return self.entries[: max(self._suspect_count, math.ceil(_HEAD_SHARE * len(self.entries)))]

    @property
    def summary(self) -> str:
        return f"Masks that stand out: {self._suspect_count:,} of {len(self.entries):,}."

    @property
    def _suspect_count(self) -> int:
        return sum(entry.is_suspect for entry in self.entries)

    @classmethod
    def load(cls, project: Project) -> Self:
        """The stored queue. Empty if there is none, or it is damaged: a review makes it again."""
        try:
            return cls.read(review_folder(project) / "queue.json")
        except UserError:
            return cls()

    def save(self, project: Project) -> None:
        self.write(review_folder(project) / "queue.json")
