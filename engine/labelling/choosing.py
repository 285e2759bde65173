"""Which cases to label next, and how far the labelling has come toward the size that a study asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.curves.wording import cases as cases_text
from engine.errors import UserError
from engine.labelling.batch import Batch, Order
from engine.labelling.drafts import drafting_model, needs_mask
from engine.labelling.honesty import reserved_for_testing
from engine.labelling.ordering import Impression, impression_of, order_by_need
from engine.progress import Progress, no_progress
from engine.project.journals import settle_journals
from engine.project.project import Project
from engine.project.records import Case
from engine.project.relatives import patient_groups
from engine.studies.answers import study_answers
from engine.studies.splitting import apart_from, take_patients
from engine.studies.study import Study

_FIRST_BATCH = 10
_SMALLEST_BATCH = 5
# Beyond this many, more labelled cases hardly change which unlabelled ones are unlike them.
_MOST_COMPARED = 200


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
    record, groups = study.record, patient_groups(cases)
    held_out = [case for case in (*record.split.test, *record.split.validation) if case in groups]
    usable = [
        case.id
        for case in cases
        if case.has_ground_truth
        and _has_channels(case, record.channels)
        and (case.state == "approved" or not record.request.approved_only)
        and record.admits(case)
    ]
    pool = apart_from(held_out, usable, groups)
    required = study_answers(study, study.results(), record.target)[0].required
    new = len(set(pool) - set(record.split.pool))
    return Goal(study, len(pool), required.size, required.verdict, new, len(study.changed_cases(cases)))


def choose_batch(
    project: Project, order: Order = "random", count: int | None = None, progress: Progress = no_progress
) -> Batch:
    """Replaces the last batch. By default its size follows the forecast."""
    if count is not None and count < 1:
        raise UserError(f"The batch is to hold {count} cases; it must hold at least 1.")
    settle_journals(project)
    cases = project.cases()
    groups, reserved = patient_groups(cases), reserved_for_testing(project, cases)
    waiting = [case for case in cases if needs_mask(case)]
    goal = labelling_goal(project, cases)
    count = count or (goal.batch_size if goal else _FIRST_BATCH)
    if goal:  # more cases of its test patients would add nothing to its pool
        tested = {groups.get(case) for case in goal.study.record.split.test}
        waiting = [case for case in waiting if groups[case.id] not in tested]
    if not waiting:
        raise UserError(
            f"{project.root}: no case that a study could learn from lacks a mask. Import more scans."
        )
    drawn = take_patients((case.id for case in waiting), groups, len(waiting), "next")
    if goal:  # those that can have a draft come first; which they are is itself a random draw
        drawn.sort(key=reserved.__contains__)
    picks = []
    if order == "model":
        free = [case for case in waiting if case.id not in reserved]
        picks = _model_picks(project, cases, free, count, progress)
    for case in waiting:
        if case.chosen_by_model != (chosen := case.id in picks):
            mark = {"chosen_by_model": chosen}
            project.update_case(case.id, lambda now, mark=mark: now.model_copy(update=mark))  # type: ignore[misc]
    batch = Batch(order=order, cases=tuple(dict.fromkeys([*picks, *drawn]))[:count])
    batch.save(project)
    return batch


def _model_picks(
    project: Project, cases: Sequence[Case], free: Sequence[Case], count: int, progress: Progress
) -> list[str]:
    predictor = drafting_model(project)
    channels = predictor.model.card.channels
    free = [case for case in free if _has_channels(case, channels)]
    labelled = [case for case in cases if case.has_ground_truth and _has_channels(case, channels)]
    labelled = labelled[:: len(labelled) // _MOST_COMPARED + 1]
    impressions: dict[str, Impression] = {}
    for case in (*free, *labelled):
        progress(len(impressions), len(free) + len(labelled), "Asking the model about each case")
        impressions[case.id] = impression_of(project.load_channel(case, 0), predictor.predict(case, "draft"))
    candidates = {case.id: impressions.pop(case.id) for case in free}
    return order_by_need(candidates, list(impressions.values()), patient_groups(cases), count) if free else []


def _has_channels(case: Case, names: Sequence[str]) -> bool:
    return set(names) <= {channel.name for channel in case.channels}
