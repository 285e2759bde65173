"""A study's scores by size, with each kind of spread kept apart, and by case."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.curves import PatientScores
from engine.metrics import mean_of_defined
from engine.studies import Results, Study, pooled_results

CASE_COLUMNS = (
    "size",
    "repeat",
    "case",
    "patient",
    "label",
    "structure",
    "dice",
    "truth_voxels",
    "predicted_voxels",
    "shared_voxels",
    "train_score",
)


@dataclass(frozen=True, slots=True)
class SizeScores:
    """The mean Dice and its spreads at one size. None where too few runs, cases or patients define one."""

    size: int
    runs: int
    cases: int
    mean: float | None = None
    case_sd: float | None = None
    repeat_sd: float | None = None
    standard_error: float | None = None
    train_dice: float | None = None  # of the networks on their own training cases
    # Of runs on cases that a model picked, which are never averaged with random draws.
    chosen: bool = False


def scores_by_size(study: Study, results: Results, label_index: int | None) -> list[SizeScores]:
    """A row for each size, for one label or the mean. Runs on a model's picks get rows of their own.

    The folds of a repeat count as one run.
    """
    rows = defaultdict(list)
    for each in pooled_results(study, results):
        rows[each.size, not all(map(study.is_random_draw, each.runs))].append(each)
    return [
        replace(
            _size_scores(size, [each.result.case_dice(label_index) for each in repeats], study.groups),
            train_dice=mean_of_defined(
                part.train_dice(label_index) for each in repeats for _, part in each.parts
            ),
            chosen=chosen,
        )
        for (size, chosen), repeats in sorted(rows.items())
    ]


def case_rows(study: Study, results: Results) -> Iterator[tuple[object, ...]]:
    """Rows under `CASE_COLUMNS`. Cases and patients are numbered from 1, in the order of the cases' ids."""
    scored = sorted({case for _, result in results for case in result.overlaps})
    case_numbers = {case: number for number, case in enumerate(scored, start=1)}
    patients = dict.fromkeys(study.groups[case] for case in scored)
    patient_numbers = {patient: number for number, patient in enumerate(patients, start=1)}
    for run, result in results:
        train_scores = [result.train_dice(index) for index in range(len(study.record.labels))]
        for case, overlaps in sorted(result.overlaps.items()):
            who = case_numbers[case], patient_numbers[study.groups[case]]
            for label, overlap, train_score in zip(study.record.labels, overlaps, train_scores, strict=True):
                dice, own = (None if each is None else round(each, 6) for each in (overlap.dice, train_score))
                yield run.size, run.repeat, *who, label.value, label.name, dice, *overlap, own


def _size_scores(size: int, runs: Sequence[dict[str, float]], groups: Mapping[str, str]) -> SizeScores:
    runs = [run for run in runs if run]
    if not runs:
        return SizeScores(size, 0, 0)
    means = [statistics.fmean(run.values()) for run in runs]
    # Within each run: averaging a case over its repeats first would hide how much one model varies.
    case_variances = [statistics.variance(run.values()) for run in runs if len(run) > 1]
    by_case = {
        case: statistics.fmean(run[case] for run in runs if case in run) for case in set().union(*runs)
    }
    return SizeScores(
        size,
        runs=len(runs),
        cases=len(by_case),
        mean=statistics.fmean(means),
        case_sd=math.sqrt(statistics.fmean(case_variances)) if case_variances else None,
        repeat_sd=statistics.stdev(means) if len(means) > 1 else None,
        standard_error=_patient_standard_error(by_case, groups),
    )


def _patient_standard_error(by_case: Mapping[str, float], groups: Mapping[str, str]) -> float | None:
    """The standard error of the mean over cases, with each patient's taken together."""
    patients = defaultdict(list)
    for case, dice in by_case.items():
        patients[groups[case]].append(dice)
    means, counts = (
        np.array([list(map(each, patients.values()))], float) for each in (statistics.fmean, len)
    )
    return float(PatientScores(means, counts).standard_errors[0]) if len(patients) > 1 else None
