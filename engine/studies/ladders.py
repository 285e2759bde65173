"""A study's scores as the ladders that curves are fitted to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.curves import Ladder, Measure
from engine.metrics import NO_SCORE, ScoreSum, mean_of_defined
from engine.studies.case_scores import CaseSums, case_sums, counted_sums, label_sums, mean_score, measure_of
from engine.studies.pooling import Results, by_size_and_repeat
from engine.studies.runs import Run
from engine.studies.study import Study

MEAN_NAME = "Mean"


@dataclass(frozen=True, slots=True)
class StudyScores:
    """Some of a study's runs, scored in its metric on their test cases and on their own training cases."""

    study: Study
    measure: Measure
    tested: Mapping[Run, CaseSums]  # empty for a failed run
    trained: Mapping[Run, CaseSums]
    # The indices of the labels that some test case has. Any other has false positives at most, and no curve.
    tested_labels: frozenset[int]

    @classmethod
    def of(cls, study: Study, results: Results) -> Self:
        rows = (row for _, result in results for row in result.overlaps.values())
        return cls(
            study,
            measure_of(study),
            {run: case_sums(study, run, result) for run, result in results},
            {run: counted_sums(study, result.on_training_cases) for run, result in results},
            frozenset(index for row in rows for index, overlap in enumerate(row) if overlap.truth_voxels),
        )

    def on_cases(self, case_ids: Collection[str]) -> Self:
        """The scores of these test cases alone."""
        unscored = (NO_SCORE,) * len(self.study.record.labels)
        tested = {
            run: {case: row if case in case_ids else unscored for case, row in sums.items()}
            for run, sums in self.tested.items()
        }
        return replace(self, tested=tested, trained={})

    def score(self, runs: Sequence[Run], label_index: int | None = None) -> float | None:
        """The score of these runs' test cases together; None if one of the runs has failed."""
        if not all(self.tested[run] for run in runs):
            return None
        return mean_score(
            self.study, {case: row for run in runs for case, row in self.tested[run].items()}, label_index
        )

    def train_score(self, runs: Sequence[Run], label_index: int | None = None) -> float | None:
        return mean_of_defined(mean_score(self.study, self.trained.get(run, {}), label_index) for run in runs)

    def ladder(self, label_index: int | None = None) -> Ladder:
        """The ladder of one label, or of the mean over labels."""
        study, labels = self.study, self.study.record.labels
        name = MEAN_NAME if label_index is None and len(labels) > 1 else labels[label_index or 0].name
        runs = [(run, label_sums(study, sums, label_index)) for run, sums in self.tested.items()]
        if not (self.tested_labels if label_index is None else label_index in self.tested_labels):
            runs = [(run, {}) for run, _ in runs]
        own = [self.train_score([run for run, _ in parts], label_index) for parts in _points(study, runs)]
        return replace(pooled_ladder(study, name, self.measure, runs), train_scores=np.array(own, float))


_RunSums = Sequence[tuple[Run, Mapping[str, ScoreSum]]]


def pooled_ladder(study: Study, name: str, measure: Measure, runs: _RunSums) -> Ladder:
    """A ladder of case scores, pooled by patient group. The folds of a size and repeat are one entry."""
    points = _points(study, runs)
    cases = [
        [(case, each) for _, sums in parts for case, each in sums.items() if each[1]] for parts in points
    ]
    # Without a failed fold's patients, the others' mean would be that of another test set.
    cases = [row if all(sums for _, sums in parts) else [] for row, parts in zip(cases, points, strict=True)]
    patients = sorted({study.groups[case] for row in cases for case, _ in row})
    column_of = {group: column for column, group in enumerate(patients)}
    totals, counts = np.zeros((2, len(points), len(patients)))
    for row, scored in enumerate(cases):
        for case, (total, count) in scored:
            totals[row, column_of[study.groups[case]]] += total
            counts[row, column_of[study.groups[case]]] += count
    with np.errstate(invalid="ignore"):
        return Ladder(
            name=name,
            sizes=[parts[0][0].size for parts in points],
            scores=totals.sum(axis=1) / counts.sum(axis=1),
            patient_scores=totals / counts,
            patient_weights=counts,
            patients=patients,
            measure=measure,
            folds=len(study.record.split.folds) or 1,
            self_trained_sizes={run.size for parts in points for run, _ in parts if run.unlabelled_cases},
            case_count=next((len(row) for row in reversed(cases) if row), 0),
        )


def _points(study: Study, runs: _RunSums) -> list[_RunSums]:
    """The runs of each size and repeat that is complete, and a random draw as the fit assumes."""
    return [
        parts
        for parts in by_size_and_repeat(study, runs)
        if all(study.is_random_draw(run) for run, _ in parts)
    ]
