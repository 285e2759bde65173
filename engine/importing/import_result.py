"""What an import did."""

from collections import Counter
from dataclasses import dataclass, field

from engine.core import Notice, counted


@dataclass(slots=True)
class ImportResult:
    """What an import did, as lists of case ids, and the problems that it met."""

    added: list[str] = field(default_factory=list)
    labelled: list[str] = field(default_factory=list)  # the cases, new or not, that got a mask
    to_approve: list[str] = field(default_factory=list)  # those whose mask is an unapproved draft
    unchanged: list[str] = field(default_factory=list)
    patients_changed: list[str] = field(default_factory=list)
    frames: dict[str, str] = field(default_factory=dict)  # for a time frame's case, the id that was proposed
    problems: list[Notice] = field(default_factory=list)
    notes: list[Notice] = field(default_factory=list)  # what the masks were understood to mean
    overlaps: Counter[tuple[str, str]] = field(default_factory=Counter)  # cases, by winner and loser

    @property
    def overlapping_structures(self) -> list[str]:
        """The structures that overlapped another. Those that lost least often come first."""
        names = dict.fromkeys(name for pair in self.overlaps for name in pair)
        losses = Counter(loser for _, loser in self.overlaps.elements())
        return sorted(names, key=lambda name: losses[name])

    @property
    def summary(self) -> str:
        with_mask = len(set(self.added) & set(self.labelled))
        parts = {
            "imported with a mask": with_mask,
            "imported without a mask": len(self.added) - with_mask,
            "given a new mask": len(self.labelled) - with_mask,
            "already in the project": len(self.unchanged),
            "given another patient": len(self.patients_changed),
        }
        told = [f"{counted(n, 'case')} {what}" for what, n in parts.items() if n]
        approval = " Approve a model's or a merged mask before a study can use it." if self.to_approve else ""
        return f"{', '.join(told) or 'No case came in'}.{approval}"
