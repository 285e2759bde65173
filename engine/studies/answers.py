"""A study's results as learning curves, and the answers that they give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.curves.answer import PLATEAU_GAIN, Answer, Ladder, answer
from engine.curves.curve import Method
from engine.studies.budget import is_converged
from engine.studies.runs import Run, RunResult
from engine.studies.study import Study

Results = Sequence[tuple[Run, RunResult]]
MEAN_NAME = "Mean"


def ladder_of(study: Study, results: Results, label_index: int | None = None) -> Ladder:
    """For one label, or for the mean over labels."""
    labels = study.record.labels
    column_of = {group: column for column, group in enumerate(sorted(set(study.groups.values())))}
    totals, counts = np.zeros((2, len(results), len(column_of)))
    for row, (_, result) in enumerate(results):
        for case, dice in result.case_dice(label_index).items():
            totals[row, column_of[study.groups[case]]] += dice
            counts[row, column_of[study.groups[case]]] += 1
    with np.errstate(invalid="ignore"):
        return Ladder(
            name=MEAN_NAME if label_index is None and len(labels) > 1 else labels[label_index or 0].name,
            sizes=[run.size for run, _ in results],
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
    """The mean over labels first; then, if there are several, one for each label."""
    label_count = len(study.record.labels)
    converged = is_converged(study.record)
    answers = [
        answer(
            ladder_of(study, results, label),
            target,
            method=method,
            converged=converged,
            plateau_gain=plateau_gain,
        )
        for label in [None, *(range(label_count) if label_count > 1 else ())]
    ]
    failures = [
        f"Size {run.size}, repeat {run.repeat} failed: {each.failure}"
        for run, each in results
        if each.failure
    ]
    return [replace(each, notes=(*failures, *each.notes)) for each in answers]
