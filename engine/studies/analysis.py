"""A study's stored predictions, and every metric of them. Each run is measured once, and the figures kept."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.core import Progress, UserError, no_progress
from engine.curves import Answer, Ladder, Measure, answer_from
from engine.imaging import Grid, bounding_box
from engine.metrics import BIN_NAMES, METRICS, LabelScores, compare_masks, is_scattered, region_of, unscored
from engine.preprocessing import spacing_zyx_mm
from engine.storage import Record
from engine.studies.ladders import pooled_ladder
from engine.studies.predictions import grids_in_one_unit, load_predicted_classes
from engine.studies.preparing import prepare_cases
from engine.studies.runs import Run, RunResult
from engine.studies.study import Study
from engine.studies.training_length import is_converged
from engine.studies.validity import Validity

_LESION_NAME = re.compile(r"l[eéä]sion|metasta|plaque|microbleed|hyperintens|wmh")
_SAMPLED_CASES = 12


class RunMeasures(Record):
    """Every metric of one run's predictions, as cached in the run's folder."""

    metrics: tuple[str, ...]
    lesion_labels: tuple[int, ...]
    # For each scored case, one entry for each of the study's labels.
    cases: dict[str, tuple[LabelScores, ...]]


@dataclass(frozen=True, slots=True)
class MeasuredRun:
    """A finished run with its metrics by test case and its training history."""

    run: Run
    result: RunResult
    cases: dict[str, tuple[LabelScores, ...]]
    history: NDArray[np.float32]  # [step, (loss, soft Dice)]

    def scores(self, label_index: int) -> list[LabelScores]:
        return [row[label_index] for row in self.cases.values()]


@dataclass(frozen=True, slots=True)
class Analysis:
    """The measured runs of a study, from which the report's analyses are drawn."""

    study: Study
    runs: Sequence[MeasuredRun]  # those that have scores, by size and repeat
    lesion_labels: tuple[int, ...]  # indices into the study's labels
    withdrawn: frozenset[str]  # cases whose scores stand, but whose scans may not be shown
    unreadable_runs: int  # scored, but their predictions are missing or damaged
    grid: Grid  # of one case: all sizes and distances are in its units

    @property
    def size_word(self) -> str:
        return "area" if self.grid.is_picture else "volume"

    @property
    def by_size(self) -> dict[int, list[MeasuredRun]]:
        sizes = dict.fromkeys(each.run.size for each in self.runs)
        return {size: [each for each in self.runs if each.run.size == size] for size in sizes}


def analyse(study: Study, validity: Validity, progress: Progress = no_progress) -> Analysis:
    """Measures every scored run of a study, or reads its cached measures."""
    scored = [(run, result) for run, result in study.results() if not result.failure]
    runs = [(run, result) for run, result in scored if run.predictions_path.exists()]
    tested = {case for run, _ in runs for case in run.test_cases}
    grids = grids_in_one_unit(study, tested - validity.missing)
    # The reference is read from the arrays that the runs were scored against, which someone may have deleted.
    prepare_cases(study, grids, progress)
    grid = next(iter(grids.values()), Grid.of_picture((1, 1, 1)))
    # Lesions are binned by their volume.
    lesion_labels = _lesion_labels(study, grids) if grid.has_volume else ()
    measured = []
    for done, (run, result) in enumerate(runs):
        on_case = partial(progress, done, len(runs), "Measuring the predictions")
        with suppress(UserError):
            cases = _run_measures(study, run, grids, lesion_labels, on_case).cases
            measured.append(MeasuredRun(run, result, cases, _history(run)))
    return Analysis(study, measured, lesion_labels, validity.withdrawn, len(scored) - len(measured), grid)


def lesion_answers(analysis: Analysis, label_index: int) -> list[Answer]:
    """For each bin of lesion volume: the curve of lesion-wise Dice, and the size that the target needs."""
    study = analysis.study
    record = study.record
    target = record.target_of(label_index) if record.metric == "dice" else None

    def ladder(bin_index: int) -> Ladder:
        runs = []
        for measured in analysis.runs:
            tallies = {case: row[label_index].lesions[bin_index] for case, row in measured.cases.items()}
            runs.append((measured.run, {case: (each.dice_sum, each.true) for case, each in tallies.items()}))
        return pooled_ladder(study, BIN_NAMES[bin_index], Measure("lesion-wise Dice"), runs)

    return [
        answer_from(ladder(index), target, converged=is_converged(record)) for index in range(len(BIN_NAMES))
    ]


def _run_measures(
    study: Study,
    run: Run,
    grids: dict[str, Grid],
    lesion_labels: tuple[int, ...],
    on_case: Callable[[], None],
) -> RunMeasures:
    path = run.folder / f"measures-{run.scoring_key}.json"
    with suppress(UserError):  # not yet made, or damaged: it is only a copy of what can be worked out
        measures = RunMeasures.read(path, verify=True)
        if (measures.metrics, measures.lesion_labels) == (tuple(METRICS), lesion_labels):
            return measures
    cases = {}
    for case in (case for case in run.test_cases if case in grids):
        on_case()
        cases[case] = _measure(study, run, case, grids[case], lesion_labels)
    measures = RunMeasures(metrics=tuple(METRICS), lesion_labels=lesion_labels, cases=cases)
    with suppress(UserError, OSError):  # a read-only project can still be analysed
        measures.write(path)
    return measures


def _measure(
    study: Study, run: Run, case_id: str, grid: Grid, lesion_labels: Sequence[int]
) -> tuple[LabelScores, ...]:
    prepared, record = study.prepared(case_id), study.record
    reference, _ = prepared.truth()
    scores = compare_masks(
        load_predicted_classes(run, case_id),
        reference,
        spacing_zyx_mm(grid).tolist(),
        values=record.label_classes,
        lesion_values=[record.label_classes[index] for index in lesion_labels],
        voxel_ul=1000 * grid.size_of(1),
        ignore_value=record.unknown_class if prepared.has_unknown_voxels else None,
    )
    return tuple(
        unscored(index in lesion_labels) if index + 1 in prepared.undrawn_classes else each
        for index, each in enumerate(scores)
    )


def _lesion_labels(study: Study, case_ids: Collection[str]) -> tuple[int, ...]:
    """The lesion labels' indices: named like lesions, or scattered in most of the first few test cases."""
    scattered: list[list[bool]] = [[] for _ in study.record.labels]
    for case in [case for case in study.record.split.scored if case in case_ids][:_SAMPLED_CASES]:
        if (prepared := study.prepared(case)).has_unknown_voxels:
            continue  # the gaps would scatter any structure
        reference, _ = prepared.truth()
        reference = reference[bounding_box(reference)]
        for members, votes in zip(study.record.label_classes, scattered, strict=True):
            if (region := region_of(reference, members)).any():
                votes.append(is_scattered(region))
    return tuple(
        index
        for index, (label, votes) in enumerate(zip(study.record.labels, scattered, strict=True))
        if _LESION_NAME.search(label.name.casefold()) or 2 * sum(votes) > len(votes)
    )


def _history(run: Run) -> NDArray[np.float32]:
    try:
        return np.load(run.history_path)
    except (OSError, ValueError, EOFError):
        return np.zeros((0, 2), np.float32)
