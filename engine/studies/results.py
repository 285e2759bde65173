"""The answers that a study's results give, and the notes that go with them."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from engine.core import Notice, cases_text
from engine.curves import PLATEAU_GAIN, Answer, Method, answer_from, by_weight
from engine.studies.inter_rater import reader_agreement
from engine.studies.ladders import StudyScores
from engine.studies.pooling import Results, pooled_results
from engine.studies.runs import RunResult
from engine.studies.sites import site_notes
from engine.studies.study import Study
from engine.studies.training_length import is_converged


@dataclass(frozen=True, slots=True)
class StudyAnswer(Answer):
    """An answer, with what is drawn beside its curve but takes no part in the fit."""

    ceiling: float | None = None  # a second reader's agreement
    # Size and score of each run that trained on cases picked by a model.
    chosen_runs: tuple[tuple[int, float], ...] = ()


class HealthyCases(NamedTuple):
    """The number of scored cases that lack a structure, and of those in which a run predicted it."""

    cases: int
    false_positives: int


def study_answers(
    study: Study,
    results: Results,
    target: float | None = None,
    method: Method = "auto",
    plateau_gain: float = PLATEAU_GAIN,
) -> list[Answer]:
    """A study's answers: for the mean over labels first; then, if there are several, for each label.

    Each is for its stored target, unless `target` gives one for all.
    """
    record, values = study.record, study.record.label_values
    scores, points = StudyScores.of(study, results), pooled_results(study, results)
    picked = [each for each in points if not all(map(study.is_random_draw, each.runs))]
    common = [
        *(
            Notice("failed-run", f"{run.title} failed: {each.failure}")
            for run, each in results
            if each.failure
        ),
        *site_notes(scores),
        *_model_notes(study),
    ]

    def answer_for(label: int | None) -> Answer:
        indices = range(len(values)) if label is None else [label]
        # Readers are compared by Dice alone.
        agreement = (
            reader_agreement(study.project, [values[each] for each in indices])
            if record.metric == "dice"
            else None
        )
        ceiling = agreement.dice if agreement else None
        plain = answer_from(
            scores.ladder(label),
            target or record.target_of(label),
            method=method,
            converged=is_converged(record),
            plateau_gain=plateau_gain,
            rater_agreement=ceiling,
        )
        notes = [*common, *plain.notes, *_healthy_notes(study, results, indices)]
        noted = replace(
            plain, notes=by_weight([*notes, *([Notice("raters", agreement.sentence)] if agreement else [])])
        )
        chosen_runs = ((each.size, scores.score(each.runs, label)) for each in picked)
        return StudyAnswer(
            **{field.name: getattr(noted, field.name) for field in fields(noted)},
            ceiling=ceiling,
            chosen_runs=tuple((size, score) for size, score in chosen_runs if score is not None),
        )

    return [answer_for(label) for label in [None, *(range(len(values)) if len(values) > 1 else ())]]


def healthy_cases(study: Study, result: RunResult, label_index: int) -> HealthyCases:
    """How a run did on the scored cases that were searched for a structure, and do not have it."""
    value = study.record.labels[label_index].value
    overlaps = [
        row[label_index]
        for case, row in result.overlaps.items()
        if not row[label_index].truth_voxels and value not in study.record.cases[case].undrawn_labels
    ]
    return HealthyCases(len(overlaps), sum(each.predicted_voxels > 0 for each in overlaps))


def _healthy_notes(study: Study, results: Results, label_indices: Iterable[int]) -> Iterator[Notice]:
    """The false positives at the largest size, which a mean score hides."""
    scored = [each for each in pooled_results(study, results) if not each.result.failure]
    for largest, index in itertools.product(scored[-1:], label_indices):
        if (healthy := healthy_cases(study, largest.result, index)).cases:
            text = (
                f"Test cases without {study.record.labels[index].name}: {healthy.cases}. Trained on "
                f"{cases_text(largest.size)}, the network found it in {healthy.false_positives} of them."
            )
            if study.record.metric == "dice":
                text += (
                    " Each false positive counts as Dice 0; a case that it rightly left empty has no Dice."
                )
            yield Notice("healthy-cases", text)


def _model_notes(study: Study) -> Iterator[Notice]:
    """Notes on where a model helped to label, or to pick, the study's own cases."""
    record = study.record
    if assisted := len(record.assisted_test_cases):
        yield Notice(
            "assisted-masks",
            f"Test masks made or changed with a model's help: {assisted} of {len(record.split.scored)}. "
            "They may flatter the scores.",
        )
    if not all(map(study.is_random_draw, study.runs)):
        yield Notice(
            "picked-cases",
            f"A model picked {cases_text(len(record.chosen_by_model))} for labelling. Runs that use them "
            "are drawn apart and left out of the fit, which assumes random draws.",
        )
