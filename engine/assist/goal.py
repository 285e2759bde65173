"""How far the labelling has come toward the size that a study asks for."""

from dataclasses import dataclass

from engine.core import cases_text
from engine.curves import hardest
from engine.project import Project, Snapshot
from engine.studies import Study, growable_pool, study_answers

_SMALLEST_BATCH = 5


@dataclass(frozen=True, slots=True)
class Goal:
    """The cases that the latest study could train on today, against the number that it forecasts."""

    study: Study
    labelled: int  # cases that it could train on
    required: int | None
    verdict: str
    aim: str  # the hardest structure's target, as it reads in a sentence
    new: int  # of `labelled`, not yet in the study
    changed: int  # cases corrected, withdrawn or regrouped since it took them in

    @property
    def batch_size(self) -> int:
        """How many cases to label next: what the forecast asks for, but at most a doubling.

        By then the forecast should be checked again.
        """
        missing = self.required - self.labelled if self.required else self.labelled
        return max(1, min(missing, self.labelled)) if missing > 0 else _SMALLEST_BATCH

    @property
    def sentence(self) -> str:
        if self.required is None:
            lack = {"out_of_reach": "finds its target out of reach"}.get(
                self.verdict, "gives no required size yet"
            )
            state = f"{cases_text(self.labelled)} to train on. Study {self.study.name!r} {lack}."
        elif self.labelled < self.required:
            state = f"{self.labelled:,} of the {self.required:,} training cases forecast for {self.aim}."
        else:
            state = f"{cases_text(self.labelled)} to train on; {self.aim} should take {self.required:,}."
        news = [
            f"{count:,} {what}" for count, what in ((self.new, "new"), (self.changed, "changed")) if count
        ]
        return f"{state} Not yet in the study: {' and '.join(news)}." if news else state


def labelling_goal(project: Project, snapshot: Snapshot) -> Goal | None:
    """The latest study's goal; None before the first study."""
    if not (studies := Study.all(project)):
        return None
    study = studies[-1]
    record, validity = study.record, study.validity(snapshot)
    pool = growable_pool(record, snapshot)
    answers = study_answers(study, study.results())[-len(record.labels) :]
    answer = answers[hardest(answers)]
    aim = answer.ladder.measure.goal(answer.target) if answer.target else ""
    aim += f" for {answer.ladder.name}" if len(answers) > 1 else ""
    new = len(set(pool) - set(record.split.pool))
    return Goal(
        study,
        len(pool),
        answer.required.size,
        answer.required.verdict,
        aim,
        new,
        len(validity.outdated_cases),
    )
