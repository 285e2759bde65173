"""What an import would do: one editable entry for each file or series."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from engine.core import Notice
from engine.imaging import Source
from engine.importing.provenance import Provenance

EntryRole = Literal["scan", "mask", "ignore"]
Emptiness = Literal["absent", "unknown"]

LONE_CHANNEL = "image"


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
    def path(self) -> Path:
        return (*self.scans, *self.masks)[0].source.path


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

    def cases(self) -> tuple[list[ProposedCase], list[Notice]]:
        """The entries as they now stand, grouped by case, and every file that is left out."""
        problems = list(self.problems)
        scans: dict[str, dict[str, Entry]] = defaultdict(dict)
        masks: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            case_id, channel = entry.case_id, entry.name or LONE_CHANNEL
            if entry.role == "ignore" or not case_id:
                if entry.reason:
                    problems.append(Notice("skipped", entry.reason, str(entry.source.path), case_id))
            elif entry.role == "mask":
                masks[case_id].append(entry)
            elif scans[case_id].setdefault(channel.casefold(), entry) is not entry:
                reason = (
                    f"Not used: {case_id} already has a scan for the channel '{channel}'. "
                    "Give this one another case or channel in the import window, or in a manifest."
                )
                problems.append(Notice("repeated-channel", reason, str(entry.source.path), case_id))
        order = {name.casefold(): index for index, name in enumerate(self.channels)}

        def in_order(by_channel: dict[str, Entry]) -> tuple[Entry, ...]:
            return tuple(
                by_channel[name] for name in sorted(by_channel, key=lambda n: order.get(n, len(order)))
            )

        ids = sorted({*scans, *masks})
        return [ProposedCase(id, in_order(scans[id]), tuple(masks[id])) for id in ids], problems
