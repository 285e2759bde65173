"""Two studies of one project side by side: their paired difference, and the cases that each needs."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.core import Notice, UserError, counted
from engine.curves import Answer, Difference, paired_difference
from engine.project import Snapshot
from engine.studies.request import StudyRequest
from engine.studies.results import study_answers
from engine.studies.study import Study
from engine.studies.targets import with_goal


@dataclass(frozen=True, slots=True)
class StudyComparison:
    """How a second study differs from a first. Each tuple is in the order of `study_answers`."""

    differences: tuple[Difference | None, ...]  # None for a label that one of them could not score
    answers_a: tuple[Answer, ...]
    answers_b: tuple[Answer, ...]
    notices: tuple[Notice, ...]

    @property
    def difference(self) -> Difference:
        """That of the mean over labels."""
        assert self.differences[0] is not None
        return self.differences[0]


def compare_studies(first: Study, second: Study, goal: StudyRequest | None = None) -> StudyComparison:
    """Compares two studies in one metric and for one target: the goal's, or else the first study's.

    If that has no target in this metric, the second's serves.
    """
    if [each.values for each in first.record.labels] != [each.values for each in second.record.labels]:
        raise UserError(
            f"Studies {first.name!r} and {second.name!r} learned different structures, so their scores "
            f"cannot be compared. Run both with the same --labels."
        )
    goal = goal or StudyRequest()
    goal = goal.model_copy(update={"metric": goal.metric or first.record.metric})
    aims = [with_goal(each, goal).record for each in (first, second)]
    aim = next((each for each in aims if each.target or each.label_targets), aims[0])
    shared = aim.model_dump(include={"metric", "target", "label_targets"})
    sides = []
    for study in (first, second):
        answers = study_answers(study.changed(**shared), study.results())
        if not answers[0].ladder.points:
            raise UserError(f"Study {study.name!r} has no score yet. Let it run, or resume it.")
        sides.append(tuple(answers))
    differences = tuple(
        paired_difference(a.ladder, b.ladder) if a.ladder.points and b.ladder.points else None
        for a, b in zip(*sides, strict=True)
    )
    notices = comparison_notices(first, second, first.project.saved_snapshot())
    return StudyComparison(differences, sides[0], sides[1], tuple(notices))


def comparison_notices(first: Study, second: Study, snapshot: Snapshot) -> Iterator[Notice]:
    """What, besides their learners, may set two studies' curves apart."""
    for study in (first, second):
        if study.validity(snapshot).leaked:
            text = f"Study {study.name!r} has patients on both sides of its split, and may score too high."
            yield Notice("leak", text)
        if not study.is_finished:
            yield Notice("unfinished", f"Study {study.name!r} has not finished, so this may still change.")
    a, b = first.record, second.record
    if set(a.split.scored) != set(b.split.scored):
        text = f"Study {second.name!r} has other test cases, which alone may shift its curve."
        yield Notice("other-tests", text)
    shared = set(a.split.scored) & set(b.split.scored)
    if changed := sum(a.cases[case].mask_digest != b.cases[case].mask_digest for case in shared):
        text = f"The two studies were scored against different versions of {counted(changed, 'mask')}."
        yield Notice("masks-changed", text)
