"""The worklist's columns, as data. Those of the review queue and the batch appear once they have content."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from engine.assist import Batch, ReviewEntry, ReviewQueue
from engine.core import Notice, texts
from engine.editing import column_size_text
from engine.imaging import COLOUR_CHANNELS
from engine.importing import SKIPPED_SLICES
from engine.project import Case, Label, ModelHelp, Project, ReviewState, awaits_approval, undrawn_text
from gui.common import theme

Unfinished = Mapping[str, Sequence[Notice]]  # by case id, why its mask looks unfinished

MOST_VOLUME_COLUMNS = 12

STATE_ICONS: dict[ReviewState, tuple[str, str]] = {  # name and colour
    "new": ("circle-outline", theme.MUTED),
    "edited": ("pencil", theme.ACCENT),
    "approved": ("check-circle", theme.GOOD),
    "flagged": ("flag", theme.WARNING),
    "excluded": ("cancel", theme.ERROR),
}
WARNING_ICON = ("alert", theme.WARNING)
AWAITING_ICON = ("clock-outline", theme.WARNING)
HELP_TEXTS: dict[ModelHelp, str] = {"none": "", "hint": "After a hint", "draft": "From a draft"}
SUSPICION, NEXT = "suspicion", "next"
HIDDEN_WHILE_EMPTY = ("undrawn", "editing", "model", "reviewer", "warnings")


@dataclass(frozen=True, slots=True)
class Column:
    """One column of the worklist: how it shows a case, and how it sorts."""

    key: str
    title: str
    width_px: int
    text: Callable[[Case], str]
    number: Callable[[Case], float] | None = None  # if given, the column sorts by it and aligns right
    icon: Callable[[Case], tuple[str, str] | None] = lambda case: None  # name and colour

    def sort_key(self, case: Case) -> Any:
        return self.number(case) if self.number else natural_order(self.text(case))


def natural_order(text: str) -> list[str]:
    """A sort key that puts case_2 before case_10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", text.casefold())]


def case_columns(
    labels: Sequence[Label],
    size_unit: str,
    unfinished: Unfinished,
    has_sites: bool,
    after_state: Sequence[Column] = (),
) -> list[Column]:
    """The columns of every worklist, with `after_state` inserted after the review state."""
    return [
        Column("case", "Case", 150, lambda case: case.id),
        Column("patient", "Patient", 105, lambda case: case.patient),
        *([Column("site", "Site", 70, lambda case: case.site)] if has_sites else []),
        Column(
            "state",
            "State",
            112,
            lambda case: "To approve" if awaits_approval(case) else case.state.capitalize(),
            icon=lambda case: AWAITING_ICON if awaits_approval(case) else STATE_ICONS[case.state],
        ),
        *after_state,
        _undrawn_column(labels, unfinished),
        Column("channels", "Channels", 100, _channels_text),
        *(_size_column(label, size_unit) for label in labels[:MOST_VOLUME_COLUMNS]),
        Column(
            "version",
            "Version",
            78,
            lambda case: str(len(case.versions) or "no mask"),
            lambda case: len(case.versions),
        ),
        Column(
            "editing",
            "Editing",
            78,
            lambda case: _duration(case.editing_seconds),
            lambda case: case.editing_seconds,
        ),
        Column("model", "Model", 95, _model_text),
        Column("reviewer", "Reviewer", 80, lambda case: case.reviewer),
        Column(
            "warnings",
            "Warnings",
            110,
            lambda case: " ".join(texts(case.warnings)),
            icon=lambda case: WARNING_ICON if case.warnings else None,
        ),
        Column("note", "Note", 120, lambda case: " ".join(case.note.split())),
    ]


def _undrawn_column(labels: Sequence[Label], unfinished: Unfinished) -> Column:
    """What a case declares as not drawn, after what the cohort check only suspects."""

    def text(case: Case) -> str:
        suspected = {
            "Slices?" if each.code == SKIPPED_SLICES else "Structure?" for each in unfinished.get(case.id, ())
        }
        return " ".join([*sorted(suspected), undrawn_text(case, labels)]).strip()

    return Column(
        "undrawn", "Not drawn", 130, text, icon=lambda case: WARNING_ICON if case.id in unfinished else None
    )


def _size_column(label: Label, unit: str) -> Column:
    def size(case: Case) -> float:
        if case.mask is None or case.unknown_labels([label]):
            return -1
        return case.grid.size_of(case.mask.voxels_of(label))

    def text(case: Case) -> str:
        at_least = "≥ " if case.mask and case.mask.unknown_voxels else ""
        return at_least + column_size_text(value, case.grid, unit) if (value := size(case)) >= 0 else ""

    return Column(f"volume-{label.value}", f"{label.name} ({unit})", 90, text, size)


def _channels_text(case: Case) -> str:
    return "Colour" if case.channel_names == COLOUR_CHANNELS else ", ".join(case.channel_names)


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if seconds else ""


def _model_text(case: Case) -> str:
    parts = [HELP_TEXTS[case.mask.model_help] if case.mask else "", "Picked" if case.chosen_by_model else ""]
    return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Lists:
    """The project's review queue and its batch to label next, as columns of the worklist."""

    queue: ReviewQueue = field(default_factory=ReviewQueue)
    batch: Batch = field(default_factory=Batch)

    @classmethod
    def load(cls, project: Project) -> Self:
        return cls(ReviewQueue.load(project), Batch.load(project))

    def columns(self) -> list[Column]:
        review = [
            Column(SUSPICION, "Suspicion", 104, self._score_text, self._score, self._suspect_icon),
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
        """The suspicion to sort by.

        A corrected case keeps its place, so that the list does not move under the reader.
        """
        return self._entries[case.id].score if case.id in self._entries else -1

    def _current(self, case: Case) -> ReviewEntry | None:
        """The case's review entry, unless its mask has changed since the review."""
        entry = self._entries.get(case.id)
        return entry if entry and entry.is_about(case) else None

    def _score_text(self, case: Case) -> str:
        return f"{entry.score:.1f}" if (entry := self._current(case)) else ""

    def _suspect_icon(self, case: Case) -> tuple[str, str] | None:
        entry = self._current(case)
        return ("alert-circle", theme.WARNING) if entry and entry.is_suspect else None

    def _reason(self, case: Case) -> str:
        if entry := self._current(case):
            return entry.reason if case.id in self._head else ""
        return "Changed since the review." if case.id in self._entries else ""
