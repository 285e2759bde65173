"""The project at one moment, and the one rule for which of its cases may be used."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.imaging import ChannelProfile, measure_intensities
from engine.project.patient_groups import group_by_case
from engine.project.records import Case, Label
from engine.project.store import ProjectStore

# A channel's profile settles long before this many scans.
_MOST_PROFILED_CASES = 64


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A project's labels and cases as they were read together. `Project.snapshot` makes it.

    Mask versions never change, so loading a mask for one of these cases gives what it held at that moment.
    """

    store: ProjectStore
    labels: tuple[Label, ...]
    cases: Mapping[str, Case]  # by id
    ignore_value: int | None

    def case(self, case_id: str) -> Case:
        # The store says why a case is not here.
        return self.cases.get(case_id) or self.store.case(case_id)

    @cached_property
    def groups(self) -> dict[str, str]:
        """Each case's patient group, whether or not the case may be used."""
        return group_by_case(self.store, list(self.cases.values()))

    @cached_property
    def included(self) -> list[Case]:
        """The cases that no one has excluded."""
        return [case for case in self.cases.values() if not is_excluded(case)]

    @property
    def unlabelled(self) -> list[Case]:
        """The cases that still await a mask."""
        return list(filter(awaits_mask, self.cases.values()))

    def labelled(self, channels: Sequence[str] = (), approved_only: bool = False) -> dict[str, Case]:
        """By id, the cases that have these channels and a mask that counts as ground truth."""
        return {
            case.id: case for case in self.cases.values() if not why_unusable(case, channels, approved_only)
        }

    @property
    def chosen_by_model(self) -> set[str]:
        """The cases that a model picked for labelling, which are no random draw."""
        return {case.id for case in self.included if case.chosen_by_model}

    def labels_in(self, cases: Iterable[Case]) -> tuple[Label, ...]:
        """The structures that the masks of these cases hold."""
        drawn = {value for case in cases if case.mask for value in case.mask.voxels_by_label}
        return tuple(label for label in self.labels if drawn.intersection(label.values))

    def channel_profile(self, name: str, cases: Sequence[Case]) -> ChannelProfile:
        """The modality and intensities of one channel in these cases, which must all have it."""
        sample = cases[:: len(cases) // _MOST_PROFILED_CASES + 1]
        return ChannelProfile.of(
            (channel.modality for case in cases for channel in case.channels if channel.name == name),
            [measure_intensities(*self.store.load_channels(case, [name])) for case in sample],
        )


def is_excluded(case: Case) -> bool:
    return case.state == "excluded"


def awaits_mask(case: Case) -> bool:
    """Whether a case is still to be labelled. An empty mask says that there is nothing to label."""
    return case.mask is None and not is_excluded(case)


def is_unapproved_draft(case: Case) -> bool:
    """Whether a model or a prompt began its mask, which is then no ground truth until someone approves it."""
    if case.mask is None or case.state == "approved":
        return False
    return case.needs_approval or case.mask.model_help == "draft"


def why_unusable(case: Case, channels: Sequence[str] = (), approved_only: bool = False) -> str | None:
    """What keeps a case from being ground truth, to follow its name in a sentence; None if nothing."""
    if case.mask is None:
        return "has no mask"
    if is_excluded(case):
        return "is excluded"
    if case.state == "flagged":
        return "is flagged"
    if is_unapproved_draft(case) or (approved_only and case.state != "approved"):
        return "has a mask that no one has approved"
    missing = case.missing_channels(channels)
    return f"lacks the channel {missing[0]}" if missing else None


def usual_channels(cases: Iterable[Case]) -> tuple[str, ...]:
    """The set of channels that most of these cases have."""
    counts = Counter(case.channel_names for case in cases)
    return counts.most_common(1)[0][0] if counts else ()
