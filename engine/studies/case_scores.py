"""Each case's score in a study's metric. What needs the masks is measured once a run, and kept."""

import math
from collections.abc import Mapping
from contextlib import suppress

from engine.core import UserError, no_progress
from engine.curves import Measure
from engine.imaging import Grid
from engine.metrics import (
    DEFAULT_TOLERANCE_MM,
    NO_SCORE,
    ScoreSum,
    label_comparisons,
    one_score,
    target_metric,
)
from engine.preprocessing import spacing_zyx_mm
from engine.storage import Record
from engine.studies.predictions import grids_in_one_unit, load_predicted_classes
from engine.studies.preparing import prepare_cases
from engine.studies.runs import Run, RunResult
from engine.studies.study import Study

# For each case, one entry for each of the study's labels.
CaseSums = Mapping[str, tuple[ScoreSum, ...]]


class _MeasuredSums(Record):
    """One metric of one run's predictions, as cached in the run's folder."""

    cases: dict[str, tuple[ScoreSum, ...]]


def measure_of(study: Study) -> Measure:
    """What the study's curves show."""
    metric = target_metric(study.record.metric)
    unit = length_unit_of(study) if metric.unit == "mm" else metric.unit
    passing = f"a Dice above {metric.dice_threshold:g}" if metric.dice_threshold else ""
    return Measure(metric.name, unit, metric.higher_is_better, passing)


def length_unit_of(study: Study) -> str:
    """The unit of the study's distances: pixels, unless its scans have a voxel size."""
    return next((grid.length_unit for grid in _scored_grids(study).values()), "mm")


def case_sums(study: Study, run: Run, result: RunResult) -> CaseSums:
    """A run's scores on its test cases; none if it failed."""
    if result.failure or not target_metric(study.record.metric).of_masks:
        return counted_sums(study, result)
    path = run.folder / f"scores-{study.record.metric}-{run.scoring_key}.json"
    with suppress(UserError):  # not yet made, or damaged: it is only a copy of what can be worked out
        return _MeasuredSums.read(path, verify=True).cases
    grids = _scored_grids(study, run)
    cases = [case for case in run.test_cases if case in grids]
    prepare_cases(study, cases, no_progress)
    measured = _MeasuredSums(cases={case: _measured(study, run, case, grids[case]) for case in cases})
    with suppress(UserError, OSError):  # a read-only project can still be read
        measured.write(path)
    return measured.cases


def counted_sums(study: Study, result: RunResult) -> CaseSums:
    """The scores that follow from a result's voxel counts; none for a metric that needs the masks."""
    metric, pinned = target_metric(study.record.metric), study.record.cases
    partial = {
        case for case in result.overlaps if metric.needs_whole_structure and pinned[case].has_unknown_voxels
    }
    return {
        case: tuple(NO_SCORE if case in partial else one_score(metric.of_overlap(each)) for each in row)
        for case, row in result.overlaps.items()
        if metric.of_overlap
    }


def label_sums(study: Study, sums: CaseSums, label_index: int | None) -> dict[str, ScoreSum]:
    """Each case's score for one label; for None, over all labels."""
    metric = target_metric(study.record.metric)
    labels = slice(None) if label_index is None else slice(label_index, label_index + 1)
    return {case: metric.of_labels(row[labels]) for case, row in sums.items()}


def mean_score(study: Study, sums: CaseSums, label_index: int | None = None) -> float | None:
    """The score over all these cases; None if none has one."""
    scores = label_sums(study, sums, label_index).values()
    count = sum(count for _, count in scores)
    return sum(total for total, _ in scores) / count if count else None


def _scored_grids(study: Study, *runs: Run) -> dict[str, Grid]:
    cases = set(study.record.split.scored).union(*(run.test_cases for run in runs))
    return grids_in_one_unit(study, cases)


def _measured(study: Study, run: Run, case_id: str, grid: Grid) -> tuple[ScoreSum, ...]:
    prepared, record, spacing = study.prepared(case_id), study.record, spacing_zyx_mm(grid).tolist()
    of_masks, (reference, _) = target_metric(record.metric).of_masks, prepared.truth()
    assert of_masks is not None
    diagonal = math.hypot(
        *(side * step for side, step in zip(reference.shape, spacing, strict=True) if side > 1)
    )
    comparisons = label_comparisons(
        load_predicted_classes(run, case_id),
        reference,
        record.label_classes,
        spacing,
        1000 * grid.size_of(1),
        DEFAULT_TOLERANCE_MM,
        record.unknown_class if prepared.has_unknown_voxels else None,
    )
    return tuple(
        of_masks(masks, diagonal) if masks.is_whole and own not in prepared.undrawn_classes else NO_SCORE
        for own, masks in enumerate(comparisons, start=1)
    )
