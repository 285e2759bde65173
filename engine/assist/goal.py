"""How far the labelling has come toward the size that a study asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.core import cases_text
from engine.project import Case, Project, group_by_case
from engine.studies import Study, apart_from, study_answers

_SMALLEST_BATCH = 5


@dataclass(frozen=True, slots=True)
class Goal:
    """Where the latest study's training pool stands today."""

    study: Study
    labelled: int  # cases that it could train on
    required: int | None
    verdict: str
    new: int  # of `labelled`, not yet in the study
    changed: int  # masks corrected or withdrawn since it took them in

    @property
    def batch_size(self) -> int:
        """What the forecast asks for, but at most a doubling: by then it should be checked again."""
        missing = self.required - self.labelled if self.required else self.labelled
        return max(1, min(missing, self.labelled)) if missing > 0 else _SMALLEST_BATCH

    @property
    def sentence(self) -> str:
        target = self.study.record.target
        if self.required is None:
            lack = {"out_of_reach": "finds its target out of reach"}.get(
                self.verdict, "gives no required size yet"
            )
            state = f"{cases_text(self.labelled)} to train on. Study {self.study.name!r} {lack}."
        elif self.labelled < self.required:
            state = f"{self.labelled:,} of the {self.required:,} training cases forecast for Dice {target:g}."
        else:
            state = f"{cases_text(self.labelled)} to train on; Dice {target:g} should take {self.required:,}."
        news = [
            f"{count:,} {what}" for count, what in ((self.new, "new"), (self.changed, "changed")) if count
        ]
        return f"{state} Not yet in the study: {' and '.join(news)}." if news else state


def labelling_goal(project: Project, cases: Sequence[Case]) -> Goal | None:
    """None before the first study."""
    if not (studies := Study.all(project)):
        return None
    study = studies[-1]
    record, groups = study.record, group_by_case(cases)
    held_out = [case for case in (*record.split.test, *record.split.validation) if case in groups]
    usable = [
        case.id
        for case in cases
        if case.has_ground_truth
        and has_channels(case, record.channels)
        and (case.state == "approved" or not record.request.approved_only)
        and record.admits(case)
    ]
    pool = apart_from(held_out, usable, groups)
    required = study_answers(study, study.results(), record.target)[0].required
    new = len(set(pool) - set(record.split.pool))
    return Goal(study, len(pool), required.size, required.verdict, new, len(study.changed_cases(cases)))


def has_channels(case: Case, names: Sequence[str]) -> bool:
    return set(names) <= {channel.name for channel in case.channels}
