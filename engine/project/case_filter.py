"""Narrows a list of cases by state, site, flag and missing structure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from engine.project.records import Case, Label, ReviewState
from engine.project.review_state import undrawn_text
from engine.project.snapshot import is_unapproved_draft

CaseFlag = Literal["flagged", "to-approve", "unfinished", "partly-drawn", "no-mask", "warnings"]


def awaits_approval(case: Case) -> bool:
    """Whether an approval is all that keeps a draft out of studies."""
    return is_unapproved_draft(case) and case.state not in ("flagged", "excluded")


@dataclass(frozen=True, slots=True)
class CaseFilter:
    """The conditions that a case must all meet. One that is None is met by any case."""

    labels: Sequence[Label] = ()  # the project's
    unfinished: Collection[str] = ()  # the cases whose mask looks unfinished
    state: ReviewState | None = None
    site: str | None = None  # empty for the cases that have none
    flag: CaseFlag | None = None
    missing: Label | None = None  # a structure of which the case has no voxel

    def keeps(self, case: Case) -> bool:
        return (
            self.state in (None, case.state)
            and (self.site is None or self.site.casefold() == case.site.casefold())
            and (self.flag is None or self.has_flag(case, self.flag))
            and not (self.missing and case.mask and case.mask.voxels_of(self.missing))
        )

    def has_flag(self, case: Case, flag: CaseFlag) -> bool:
        match flag:
            case "flagged":
                return case.state == "flagged"
            case "to-approve":
                return awaits_approval(case)
            case "unfinished":
                return case.id in self.unfinished
            case "partly-drawn":
                return bool(undrawn_text(case, self.labels))
            case "no-mask":
                return case.mask is None
            case "warnings":
                return bool(case.warnings)
