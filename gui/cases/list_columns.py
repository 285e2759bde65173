"""The worklist's columns for the review queue and the batch to label. Each appears once it has content."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from engine.assist import Batch, ReviewEntry, ReviewQueue
from engine.project import Case, Project
from gui.cases.columns import Column
from gui.common import theme

SUSPICION, NEXT = "suspicion", "next"


@dataclass(frozen=True)
class Lists:
    queue: ReviewQueue = field(default_factory=ReviewQueue)
    batch: Batch = field(default_factory=Batch)

    @classmethod
    def load(cls, project: Project) -> Self:
        return cls(ReviewQueue.load(project), Batch.load(project))

    def columns(self) -> list[Column]:
        review = [
            Column(SUSPICION, "Suspicion", 104, self._score_text, self._score, self._alarm),
            Column("reason", "Reason", 380, self._reason),
        ]
        batch = [Column(NEXT, "Next", 72, lambda case: str(self._places.get(case.id, "")), self._place)]
        return [*(batch if self.batch.cases else ()), *(review if self.queue.entries else ())]

    @cached_property
    def _entries(self) -> dict[str, ReviewEntry]:
        return {entry.id: entry for entry in self.queue.entries}

    @cached_property
    def _head(self) -> set[str]:
        return {entry.id for entry in self.queue.head}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {case: place for place, case in enumerate(self.batch.cases, start=1)}

    def _place(self, case: Case) -> float:
        return self._places.get(case.id, len(self._places) + 1)

    def _score(self, case: Case) -> float:
        """A corrected case keeps its place, so that the list does not move under the reader."""
        return self._entries[case.id].score if case.id in self._entries else -1

    def _current(self, case: Case) -> ReviewEntry | None:
        entry = self._entries.get(case.id)
        return entry if entry and entry.is_about(case) else None

    def _score_text(self, case: Case) -> str:
        return f"{entry.score:.1f}" if (entry := self._current(case)) else ""

    def _alarm(self, case: Case) -> tuple[str, str] | None:
        entry = self._current(case)
        return ("alert-circle", theme.WARNING) if entry and entry.is_suspect else None

    def _reason(self, case: Case) -> str:
        if entry := self._current(case):
            return entry.reason if case.id in self._head else ""
        return "Changed since the review." if case.id in self._entries else ""
