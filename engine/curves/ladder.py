"""The observations behind one learning curve."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.curves.measure import SCORE, Floats, Measure, MeritScale
from engine.curves.patients import PatientScores

Numbers = Sequence[float] | NDArray[np.floating] | NDArray[np.integer]

MIN_SIZES = 3
_FALL = 0.02
_FLAT_GAIN = 0.005


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """One size: the mean of its runs, and their spread (None for a single run)."""

    size: int
    score: float
    runs: int
    run_sd: float | None
    stated_sd: float | None
    train_score: float | None
    collapsed: bool
    limit: float
    """The highest value that its measure can take."""

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval: of the mean from repeated runs, else 1.96 times the SD that a table states."""
        if self.run_sd is not None:
            from scipy.special import stdtrit

            margin = float(stdtrit(self.runs - 1, 0.975)) * self.run_sd / math.sqrt(self.runs)
        elif self.stated_sd is not None:
            margin = 1.96 * self.stated_sd
        else:
            return None
        return max(0.0, self.score - margin), min(self.limit, self.score + margin)


@dataclass(frozen=True, eq=False)
class Ladder:
    """The scores of runs at several training-set sizes, one entry a run, in any order.

    Scores are in the units of `measure`; a run whose score is NaN is left out. Under cross-validation an
    entry pools the `folds` networks of one size and repeat.
    """

    name: str
    sizes: Numbers
    scores: Numbers
    patient_scores: Floats | None = None
    """[run, test patient], NaN where undefined. Their weighted mean is the run's score."""
    patient_weights: Numbers | None = None
    """[patient] or [run, patient]: the number of scored cases."""
    stated_sds: Numbers | None = None
    train_scores: Numbers | None = None
    """Each run's score on its own training cases, NaN where unknown."""
    patients: Sequence[str] = ()
    """The ids of the columns of `patient_scores`, by which two ladders are paired."""
    measure: Measure = SCORE
    folds: int = 1
    case_count: int = 0
    """The test cases of one run, if the weights count something else, such as lesions."""
    own_test_set: bool = False
    """Whether ranges are for these very test cases, and so leave out the choice of patients."""
    self_trained_sizes: Collection[int] = ()
    """The sizes that also learned from unlabelled scans. The smaller gain more, which flattens the curve."""

    @cached_property
    def points(self) -> tuple[CurvePoint, ...]:
        """One point a size, rising.

        Leading sizes at which training learned next to nothing are `collapsed`.
        """
        scores = np.asarray(self.scores, float)
        merits = self.scale.merit(self._means)
        learned = merits >= max(0.02, 0.1 * merits.max(initial=0))
        first_usable = int(np.argmax(learned)) if learned.any() else len(merits)
        return tuple(
            CurvePoint(
                size,
                float(self._means[rank]),
                len(runs),
                float(scores[runs].std(ddof=1)) if len(runs) > 1 else None,
                _mean_of_known(self.stated_sds, runs),
                _mean_of_known(self.train_scores, runs),
                rank < first_usable,
                1.0 if self.measure.higher_is_better else math.inf,
            )
            for rank, (size, runs) in enumerate(self.runs_by_size.items())
        )

    @cached_property
    def usable(self) -> tuple[CurvePoint, ...]:
        """The points that a curve is fitted to: those that did not collapse."""
        return tuple(point for point in self.points if not point.collapsed)

    @cached_property
    def usable_sizes(self) -> Floats:
        return np.array([point.size for point in self.usable], float)

    @cached_property
    def usable_scores(self) -> Floats:
        return np.array([point.score for point in self.usable], float)

    @property
    def usable_merits(self) -> Floats:
        return self.scale.merit(self.usable_scores)

    @property
    def collapsed_sizes(self) -> tuple[int, ...]:
        return tuple(point.size for point in self.points if point.collapsed)

    @cached_property
    def scale(self) -> MeritScale:
        if self.measure.higher_is_better:
            return MeritScale()
        return MeritScale.of_errors(min(self._means[self._means > 0], default=1.0))

    @cached_property
    def runs_by_size(self) -> dict[int, list[int]]:
        """The entries that have a score, by rising size."""
        runs: dict[int, list[int]] = {}
        for run, (size, score) in enumerate(zip(self.sizes, self.scores, strict=True)):
            if math.isfinite(score):
                runs.setdefault(int(size), []).append(run)
        return dict(sorted(runs.items()))

    @cached_property
    def by_patient(self) -> PatientScores | None:
        """Each patient's score at each of `points`; None for a table of means."""
        if self.patient_scores is None or not self.points:
            return None
        weights = 1.0 if self.patient_weights is None else np.asarray(self.patient_weights, float)
        return PatientScores.of_runs(self.patient_scores, weights, list(self.runs_by_size.values()))

    @property
    def test_patients(self) -> int:
        """How many test patients have a score in some run; 0 for a table of means."""
        return int(self.by_patient.weights.any(axis=0).sum()) if self.by_patient else 0

    @property
    def test_cases(self) -> int:
        """How many cases a run of the largest size was scored on."""
        return self.case_count or (round(self.by_patient.weights[-1].sum()) if self.by_patient else 0)

    @cached_property
    def standard_errors(self) -> Floats:
        """The standard error of each usable size's score over test patients; 0 without their scores.

        A perfect score has no spread, yet few patients cannot prove it: it gets the error of half a failure.
        """
        if self.by_patient is None:
            return np.zeros(len(self.usable))
        errors, counts = (
            each[len(self.collapsed_sizes) :]
            for each in (self.by_patient.standard_errors, self.by_patient.counts)
        )
        is_perfect = self.measure.higher_is_better & (self.usable_scores == 1)
        return np.where(is_perfect, math.sqrt(0.5) / (counts + 1), errors)

    @property
    def covers_patients(self) -> bool:
        """Whether ranges include the choice of test patients."""
        return not self.own_test_set and self.test_patients > 1

    def may_need_unlabelled(self, size: int) -> bool:
        """Whether the curve at this size rests on a run that self-trained."""
        below = max((point for point in self.usable_sizes if point <= size), default=self.usable_sizes[0])
        return below in self.self_trained_sizes

    def misses_on_own_cases(self, target: float) -> bool:
        """Whether the largest size misses the target even on its training cases, which bound the curve."""
        last = self.usable[-1]
        own = last.train_score
        return own is not None and not any(self.measure.meets(each, target) for each in (own, last.score))

    @cached_property
    def is_falling(self) -> bool:
        """Whether most pairs of sizes get worse, by more than a flat curve's jitter would."""
        if len(self.usable) < 2:
            return False
        log_sizes, merits = np.log(self.usable_sizes), self.usable_merits
        smaller, larger = np.triu_indices(len(merits), 1)
        slopes = (merits[larger] - merits[smaller]) / (log_sizes[larger] - log_sizes[smaller])
        typical_slope = np.sort(slopes)[len(slopes) // 2]
        return bool(np.mean(slopes < 0) >= 0.75 and typical_slope * np.ptp(log_sizes) < -_FALL)

    @property
    def score_at_half(self) -> float | None:
        """The measured score at half the largest size; None where the ladder does not span a doubling."""
        sizes = self.usable_sizes
        if len(sizes) < 2 or sizes[-1] < 2 * sizes[0]:
            return None
        return float(self.interpolated(self.usable_scores, sizes[-1:] / 2)[0])

    @property
    def has_stalled(self) -> bool:
        """Whether the last doubling brought next to nothing."""
        before = self.score_at_half
        return before is not None and bool(self.usable_merits[-1] - self.scale.merit(before) < _FLAT_GAIN)

    def up_to(self, size: float) -> Self:
        """The ladder without its runs above `size`."""
        hidden = np.asarray(self.sizes) > size
        return replace(self, scores=np.where(hidden, np.nan, np.asarray(self.scores, float)))

    def interpolated(self, values: Numbers, sizes: Floats) -> Floats:
        """One value for each usable size, read at other sizes. Past the ladder's ends it stays level."""
        return np.interp(np.log(sizes), np.log(self.usable_sizes), values)

    def test_set_gain_variance(self, sizes: Floats) -> Floats:
        """The variance of the gain from each size to its double, over draws of the test patients."""
        if not (self.covers_patients and self.by_patient):
            return np.zeros(len(sizes))
        influences = self.by_patient.influences[len(self.collapsed_sizes) :]
        shares = np.array(
            [
                self.interpolated(row, 2 * sizes) - self.interpolated(row, sizes)
                for row in np.eye(len(influences))
            ]
        )
        return np.maximum(np.sum(shares * (influences @ influences.T @ shares), axis=0), 0) * self._widening

    def test_set_variance(self, sizes: Floats) -> Floats:
        """The variance of each size's score over draws of the test patients."""
        return self.interpolated(self._widening * self.standard_errors**2, sizes)

    def repeat_variance(self, sizes: Floats) -> Floats:
        """The variance of a size's mean score, from the spread of its runs; 0 for a single run."""
        return self.interpolated([(point.run_sd or 0) ** 2 / point.runs for point in self.usable], sizes)

    @cached_property
    def _means(self) -> Floats:
        scores = np.asarray(self.scores, float)
        return np.array([scores[runs].mean() for runs in self.runs_by_size.values()], float)

    @property
    def _widening(self) -> float:
        """Takes a normal variance to Student's, which the mean of few patients has; 0 if they are a given."""
        return (self.test_patients - 1) / max(self.test_patients - 3, 0.5) if self.covers_patients else 0


def _mean_of_known(values: Numbers | None, runs: list[int]) -> float | None:
    known = [] if values is None else [values[run] for run in runs if math.isfinite(values[run])]
    return float(np.mean(known)) if known else None
