"""A study's results as learning curves, and the answers that they give."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from engine.core import Notice, cases_text
from engine.curves import PLATEAU_GAIN, Answer, Ladder, Method, answer_from, by_weight
from engine.studies.inter_rater import reader_agreement
from engine.studies.pooling import Results
from engine.studies.runs import Run, RunResult
from engine.studies.study import Study
from engine.studies.training_length import is_converged

MEAN_NAME = "Mean"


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


def ladder_of(study: Study, results: Results, label_index: int | None = None) -> Ladder:
    """The runs' Dice scores as a ladder, for one label or for the mean over labels."""
    labels = study.record.labels
    name = MEAN_NAME if label_index is None and len(labels) > 1 else labels[label_index or 0].name
    runs = [
        (run, {case: (dice, 1) for case, dice in result.case_dice(label_index).items()})
        for run, result in results
    ]
    return pooled_ladder(study, name, runs)


def pooled_ladder(
    study: Study, name: str, runs: Sequence[tuple[Run, Mapping[str, tuple[float, int]]]]
) -> Ladder:
    """A ladder of scores pooled by patient group, from the runs that are random draws.

    `runs` gives, for each run and case, a sum of scores and their number.
    """
    runs = [(run, sums) for run, sums in runs if study.is_random_draw(run)]
    column_of = {group: column for column, group in enumerate(sorted(set(study.groups.values())))}
    totals, counts = np.zeros((2, len(runs), len(column_of)))
    for row, (_, sums) in enumerate(runs):
        for case, (total, count) in sums.items():
            totals[row, column_of[study.groups[case]]] += total
            counts[row, column_of[study.groups[case]]] += count
    with np.errstate(invalid="ignore"):
        return Ladder(
            name=name,
            sizes=[run.size for run, _ in runs],
            scores=totals.sum(axis=1) / counts.sum(axis=1),
            patient_scores=totals / counts,
            patient_weights=counts,
        )


def study_answers(
    study: Study,
    results: Results,
    target: float | None,
    method: Method = "auto",
    plateau_gain: float = PLATEAU_GAIN,
) -> list[Answer]:
    """A study's answers: for the mean over labels first; then, if there are several, for each label."""
    values = study.record.label_values
    converged = is_converged(study.record)
    failures = [
        Notice("failed-run", f"Size {run.size}, repeat {run.repeat} failed: {each.failure}")
        for run, each in results
        if each.failure
    ]

    def answer_for(label: int | None) -> Answer:
        agreement = reader_agreement(study.project, values if label is None else [values[label]])
        ceiling = agreement.dice if agreement else None
        plain = answer_from(
            ladder_of(study, results, label),
            target,
            method=method,
            converged=converged,
            plateau_gain=plateau_gain,
            rater_agreement=ceiling,
        )
        scores = ((run.size, each.dice(label)) for run, each in results if not study.is_random_draw(run))
        healthy = _healthy_notes(study, results, range(len(values)) if label is None else [label])
        notes = (
            *failures,
            *plain.notes,
            *(Notice("healthy-cases", text) for text in healthy),
            *(Notice("assisted-masks", text) for text in _model_notes(study)),
            *([Notice("raters", agreement.sentence)] if agreement else []),
        )
        noted = replace(plain, notes=by_weight(notes))
        return StudyAnswer(
            **{field.name: getattr(noted, field.name) for field in fields(noted)},
            ceiling=ceiling,
            chosen_runs=tuple((size, dice) for size, dice in scores if dice is not None),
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


def _healthy_notes(study: Study, results: Results, label_indices: Iterable[int]) -> Iterator[str]:
    """The false positives of the largest run, which a mean Dice hides."""
    scored = [(run, result) for run, result in results if not result.failure]
    for (run, result), index in itertools.product(scored[-1:], label_indices):
        if (healthy := healthy_cases(study, result, index)).cases:
            yield (
                f"Test cases without {study.record.labels[index].name}: {healthy.cases}. Trained on "
                f"{cases_text(run.size)}, the network found it in {healthy.false_positives} of them. Each "
                f"false positive counts as Dice 0; a case that it rightly left empty has no Dice."
            )


def _model_notes(study: Study) -> Iterator[str]:
    """Notes on where a model helped to label, or to pick, the study's own cases."""
    record = study.record
    if assisted := len(record.assisted_test_cases):
        yield (
            f"Test masks made or changed with a model's help: {assisted} of {len(record.split.test)}. "
            "They may flatter the scores."
        )
    if not all(map(study.is_random_draw, study.runs)):
        yield (
            f"A model picked {cases_text(len(record.chosen_by_model))} for labelling. Runs that use them "
            "are drawn apart and left out of the fit, which assumes random draws."
        )
