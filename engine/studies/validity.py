"""Whether a study is up to date with its project, and whether it may train more."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from engine.core import Notice, UserError, counted, some_of, texts
from engine.project import Snapshot
from engine.studies.records import StudyRecord
from engine.studies.training_settings import TRAINING_REVISION


class CannotTrain(UserError):
    """The error for a study that must be brought up to date before it trains more."""

    def __init__(self, study_name: str, causes: Sequence[Notice], remedy: str) -> None:
        self.causes = causes
        text = " ".join([f"Study {study_name!r} cannot train as it is.", *texts(causes), remedy])
        super().__init__(text, code=causes[0].code)


@dataclass(frozen=True, slots=True)
class Validity:
    """How a project has changed since one of its studies pinned its cases. `Study.validity` makes it."""

    # Each holds the ids of cases of the study.
    leaked: frozenset[str] = frozenset()  # scored, though their patient is now known to be trained on
    excluded: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()  # gone from the project, or damaged
    unapproved: frozenset[str] = frozenset()  # the very mask that the study uses is flagged, or not approved
    changed: frozenset[str] = frozenset()  # their mask was corrected
    regrouped: frozenset[str] = frozenset()  # their patient group holds other cases than it did
    has_older_training: bool = False

    @classmethod
    def of(
        cls, record: StudyRecord, snapshot: Snapshot, sides: Iterable[tuple[Collection[str], Collection[str]]]
    ) -> Self:
        """Compares a study's record with a snapshot of its project.

        `sides` are the pairs of training cases and scored cases that must share no patient.
        """
        groups = {
            case: snapshot.groups[case]
            for case in record.scan_ids
            if case in snapshot.cases and record.scan(case).is_held_by(snapshot.cases[case])
        }
        labelled = groups.keys() & record.cases.keys()
        included = groups.keys() & {case.id for case in snapshot.included}
        usable = snapshot.labelled(record.channels, record.request.approved_only)
        unchanged = {
            case
            for case in included & labelled
            if record.cases[case].is_current(snapshot.cases[case], record.labels)
        }
        leaked: set[str] = set()
        for trained, scored in sides:
            patients = {groups[case] for case in trained if case in groups}
            leaked.update(case for case in scored if groups.get(case) in patients)
        before, now = (
            _group_members({case: record.cases[case].group for case in labelled}),
            _group_members({case: groups[case] for case in labelled}),
        )
        return cls(
            leaked=frozenset(leaked),
            excluded=frozenset(groups.keys() - included),
            missing=frozenset(record.scan_ids - groups.keys()),
            unapproved=frozenset(unchanged - usable.keys()),
            changed=frozenset(included & labelled - unchanged),
            regrouped=frozenset(case for case in labelled if before[case] != now[case]),
            has_older_training=record.training_revision != TRAINING_REVISION and not record.trained_by,
        )

    @property
    def withdrawn(self) -> frozenset[str]:
        """The cases that are excluded or gone, and so may not be trained on, scored or shown."""
        return self.excluded | self.missing

    @property
    def outdated_cases(self) -> frozenset[str]:
        """The cases that have changed in a way that a refresh would take in."""
        return self.withdrawn | self.leaked | self.unapproved | self.changed | self.regrouped

    def notices(self, naming_cases: bool = True) -> list[Notice]:
        """What has changed, the gravest first."""
        return list(self._notices(naming_cases))

    def require_trainable(self, study_name: str) -> None:
        """Raises unless another run would belong on the study's curve.

        Corrected masks, and patient groups that changed without a leak, outdate a study but do not stop it.
        """
        if causes := replace(self, changed=frozenset(), regrouped=frozenset()).notices():
            raise CannotTrain(study_name, causes, self.remedy)

    @property
    def heading(self) -> str:
        """The heading over the notices. Other training code alone does not outdate the results."""
        return "Outdated." if self.outdated_cases else "Earlier training code."

    @property
    def remedy(self) -> str:
        """The sentence that says how to bring the study up to date."""
        needs = {"--refresh": self.outdated_cases, "--retrain": self.has_older_training}
        options = " ".join(option for option, needed in needs.items() if needed)
        return f"To bring it up to date, press Extend in the window, or run segladder study with {options}."

    def _notices(self, naming_cases: bool) -> Iterator[Notice]:
        def these(case_ids: Collection[str], noun: str = "case") -> str:
            return counted(len(case_ids), noun) + (f" ({some_of(case_ids)})" if naming_cases else "")

        if self.leaked:
            yield Notice(
                "leak",
                f"Patients are now known to be on both sides of the split, which affects "
                f"{these(self.leaked, 'scored case')}. So the scores may be too high, and the number of "
                f"cases needed too low.",
            )
        if self.excluded:
            yield Notice("excluded", f"It uses {these(self.excluded)} that someone has excluded since.")
        if self.missing:
            yield Notice("missing", f"It uses {these(self.missing)} that the project no longer holds.")
        if self.unapproved:
            yield Notice(
                "unapproved",
                f"It uses {these(self.unapproved, 'mask')} that someone has flagged, or whose approval was "
                f"withdrawn.",
            )
        if self.changed:
            text = f"It uses {these(self.changed, 'mask')} that someone has corrected since."
            yield Notice("masks-changed", text)
        if self.regrouped and not self.leaked:
            text = f"Its ranges count patients as they were, which has changed for {these(self.regrouped)}."
            yield Notice("regrouped", text)
        if self.has_older_training:
            yield Notice(
                "older-training",
                "Its runs come from another version of the training code, so all of them must be trained "
                "again before any is added.",
            )


def _group_members(groups: Mapping[str, str]) -> dict[str, frozenset[str]]:
    """For each case, all the cases of its patient group."""
    members = defaultdict(list)
    for case, group in groups.items():
        members[group].append(case)
    return {case: together for together in map(frozenset, members.values()) for case in together}
