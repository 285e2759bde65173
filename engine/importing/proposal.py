"""What an import would do: one editable entry for each file or series."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from engine.core import Notice
from engine.imaging import Source
from engine.importing.provenance import Provenance

EntryRole = Literal["scan", "mask", "ignore"]
Emptiness = Literal["absent", "unknown"]

LONE_CHANNEL = "image"
_MOST_LISTED_ALIKE = 10


@dataclass(slots=True, eq=False)
class Entry:
    """One file or series, with the role, case and name that it would be imported under."""

    source: Source
    role: EntryRole
    case_id: str
    # A scan's channel, or the structure in a mask that holds only one. Empty where nothing says.
    name: str = ""
    patient: str = ""  # as the files or a table spell it, so possibly identifying; empty if unknown
    reason: str = ""  # why it is ignored
    provenance: Provenance = field(default_factory=Provenance)
    reader: str = ""  # whose reading a mask is, where a case has several
    site: str = ""


@dataclass(frozen=True, slots=True)
class ProposedCase:
    """The entries of one case.

    Without scans, its masks are for a case that the project already has, or for none.
    """

    id: str
    scans: tuple[Entry, ...]
    masks: tuple[Entry, ...]

    @property
    def patient(self) -> str:
        return next((entry.patient for entry in (*self.scans, *self.masks) if entry.patient), "")

    @property
    def site(self) -> str:
        return next((entry.site for entry in (*self.scans, *self.masks) if entry.site), "")

    @property
    def path(self) -> Path:
        return (*self.scans, *self.masks)[0].source.path


@dataclass(frozen=True, slots=True)
class Interpretation:
    """One way to read a layout, as the values that it gives to entries' fields."""

    text: str
    changes: Mapping[Entry, Mapping[str, str]]

    def apply(self) -> None:
        for entry, values in self.changes.items():
            for name, value in values.items():
                setattr(entry, name, value)


@dataclass(frozen=True, slots=True, eq=False)
class Question:
    """A layout that can be read in more than one way, so that a person must choose before it is imported."""

    code: str
    text: str
    answers: tuple[Interpretation, ...]  # the entries start as the first has them
    column: str  # the manifest's column in which the answers differ

    @property
    def entries(self) -> set[Entry]:
        return {entry for answer in self.answers for entry in answer.changes}


@dataclass(slots=True)
class ImportProposal:
    """What an import would do: its entries, channels and label names, all open to editing."""

    entries: list[Entry] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)  # files that are no entry, being unreadable
    channels: tuple[str, ...] = ()  # in the order that cases get them
    channels_by_number: tuple[str, ...] = ()  # the names of `_0000`, `_0001`, or of a 4D file's volumes
    modalities: dict[str, str] = field(default_factory=dict)  # by channel name
    label_names: dict[int, str] = field(default_factory=dict)
    label_colours: dict[int, str] = field(default_factory=dict)
    regions: dict[str, tuple[int, ...]] = field(default_factory=dict)  # the mask values of each, by name
    ignore_value: int | None = None  # the mask value that means "not drawn"
    missing_labels: Emptiness = "absent"  # what it means that a mask lacks a structure
    empty_slices: Emptiness = "absent"  # and that a slice has none
    reading: str = ""  # the reader whose masks count, or a consensus; empty for the default
    update_masks: bool = False  # a changed mask of a case that has one becomes its new version
    questions: list[Question] = field(default_factory=list)
    cautions: list[Notice] = field(default_factory=list)  # what was assumed or passed over
    known_ids: dict[str, str] = field(default_factory=dict)  # the project's case ids, by `id_key`
    # By case id, what a table or a person says of a case. It holds for cases already in the project too.
    listed_patients: dict[str, str] = field(default_factory=dict)
    listed_sites: dict[str, str] = field(default_factory=dict)
    patient_tables: list[Path] = field(default_factory=list)  # those that were used

    def ask(self, code: str, text: str, column: str, *answers: Interpretation) -> None:
        """Adds a question, and sets the entries as its first answer has them."""
        answers[0].apply()
        self.questions.append(Question(code, text, answers, column))

    def spelled(self, case_id: str) -> str:
        """The id as the project spells it, if it has one that differs only in letter case."""
        return self.known_ids.get(id_key(case_id), case_id)

    def cases(self) -> tuple[list[ProposedCase], list[Notice]]:
        """The entries as they now stand, grouped by case, and every file that is left out."""
        problems = [*self.problems, *self.cautions]
        scans: dict[str, dict[str, Entry]] = defaultdict(dict)
        masks: dict[str, list[Entry]] = defaultdict(list)
        skipped: dict[str, list[Notice]] = defaultdict(list)
        for entry in self.entries:
            case_id, channel = entry.case_id, entry.name or LONE_CHANNEL
            if entry.role == "ignore" or not case_id:
                if entry.reason:
                    skipped[entry.reason].append(
                        Notice("skipped", entry.reason, str(entry.source.path), case_id)
                    )
            elif entry.role == "mask":
                masks[case_id].append(entry)
            elif scans[case_id].setdefault(channel.casefold(), entry) is not entry:
                reason = (
                    f"Not used: {case_id} already has a scan for the channel '{channel}'. "
                    "Give this one another case or channel in the import window, or in a manifest."
                )
                problems.append(Notice("repeated-channel", reason, str(entry.source.path), case_id))
        for first, *others in skipped.values():
            if len(others) < _MOST_LISTED_ALIKE:
                problems += [first, *others]
            else:
                problems.append(
                    replace(first, text=f"{first.text} The same holds for {len(others):,} more files.")
                )
        order = {name.casefold(): index for index, name in enumerate(self.channels)}

        def in_order(by_channel: dict[str, Entry]) -> tuple[Entry, ...]:
            return tuple(
                by_channel[name] for name in sorted(by_channel, key=lambda n: order.get(n, len(order)))
            )

        ids = sorted({*scans, *masks})
        return [ProposedCase(id, in_order(scans[id]), tuple(masks[id])) for id in ids], problems


def id_key(case_id: str) -> str:
    """Equal for ids that would be one file's name on Windows or macOS."""
    return unicodedata.normalize("NFC", case_id).casefold()
