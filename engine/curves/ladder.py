"""The observations behind one learning curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Numbers = Sequence[float] | NDArray[np.floating] | NDArray[np.integer]

MIN_SIZES = 3
_RESAMPLES = 1000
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
    collapsed: bool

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
        return max(0.0, self.score - margin), min(1.0, self.score + margin)


@dataclass(frozen=True, eq=False)
class Ladder:
    """The scores of runs at several training-set sizes, one entry a run, in any order.

    Scores lie in 0..1; a run whose score is NaN is left out.
    A study adds `patient_scores` [run, test patient], NaN where undefined, and `patient_weights`
    ([patient] or [run, patient]: the number of scored cases), whose weighted mean is the run's score.
    A table may add `stated_sds`, NaN where it gives none.
    """

    name: str
    sizes: Numbers
    scores: Numbers
    patient_scores: Floats | None = None
    patient_weights: Numbers | None = None
    stated_sds: Numbers | None = None

    @cached_property
    def points(self) -> tuple[CurvePoint, ...]:
        """One point a size, rising.

        Leading sizes at which training learned next to nothing are `collapsed`.
        """
        scores = np.asarray(self.scores, float)
        means = [float(scores[runs].mean()) for runs in self._runs_by_size.values()]
        floor = max(0.02, 0.1 * max(means, default=0))
        first_usable = next((rank for rank, mean in enumerate(means) if mean >= floor), len(means))
        points = []
        for rank, (size, runs) in enumerate(self._runs_by_size.items()):
            run_sd = float(scores[runs].std(ddof=1)) if len(runs) > 1 else None
            stated = math.nan if self.stated_sds is None else float(self.stated_sds[runs[0]])
            stated_sd = None if math.isnan(stated) else stated
            points.append(CurvePoint(size, means[rank], len(runs), run_sd, stated_sd, rank < first_usable))
        return tuple(points)

    @cached_property
    def usable(self) -> tuple[CurvePoint, ...]:
        """The points that a curve is fitted to: those that did not collapse."""
        return tuple(point for point in self.points if not point.collapsed)

    @property
    def usable_sizes(self) -> Floats:
        return np.array([point.size for point in self.usable], float)

    @property
    def usable_scores(self) -> Floats:
        return np.array([point.score for point in self.usable], float)

    @property
    def collapsed_sizes(self) -> tuple[int, ...]:
        return tuple(point.size for point in self.points if point.collapsed)

    @property
    def test_patients(self) -> int:
        """How many test patients have a score in some run; 0 for a bare table."""
        if self.patient_scores is None:
            return 0
        return int(np.isfinite(self.patient_scores).any(axis=0).sum())

    @cached_property
    def is_falling(self) -> bool:
        """Whether most pairs of sizes lose score, by more than a flat curve's jitter would."""
        if len(self.usable) < 2:
            return False
        log_sizes, scores = np.log(self.usable_sizes), self.usable_scores
        smaller, larger = np.triu_indices(len(scores), 1)
        slopes = (scores[larger] - scores[smaller]) / (log_sizes[larger] - log_sizes[smaller])
        typical_slope = np.sort(slopes)[len(slopes) // 2]
        return bool(np.mean(slopes < 0) >= 0.75 and typical_slope * np.ptp(log_sizes) < -_FALL)

    @property
    def last_doubling_gain(self) -> float | None:
        """The measured gain over the last doubling; None where the ladder does not span one."""
        sizes, scores = self.usable_sizes, self.usable_scores
        if len(sizes) < 2 or sizes[-1] < 2 * sizes[0]:
            return None
        return float(scores[-1] - np.interp(math.log(sizes[-1] / 2), np.log(sizes), scores))

    @property
    def has_stalled(self) -> bool:
        """Whether the last doubling added next to nothing."""
        return self.last_doubling_gain is not None and self.last_doubling_gain < _FLAT_GAIN

    def up_to(self, size: float) -> Self:
        """The ladder without its runs above `size`."""
        hidden = np.asarray(self.sizes) > size
        return replace(self, scores=np.where(hidden, np.nan, np.asarray(self.scores, float)))

    def test_set_shifts(self, sizes: Floats) -> Floats:
        """How another draw of test patients would move the score, [resample, size].

        Each resample draws the patients once for all sizes. Past the ladder's ends the shift stays level.
        """
        position = np.interp(np.log(sizes), np.log(self.usable_sizes), np.arange(len(self.usable)))
        below = position.astype(int)
        above = np.minimum(below + 1, len(self.usable) - 1)
        return self._shifts[:, below] + (position - below) * (self._shifts[:, above] - self._shifts[:, below])

    def test_set_variance(self, sizes: Floats) -> Floats:
        """The variance of each size's score over bootstrap draws of the test patients."""
        measured = np.mean(self._shifts**2, axis=0)
        return np.interp(np.log(sizes), np.log(self.usable_sizes), measured)

    def repeat_variance(self, sizes: Floats) -> Floats:
        """The variance of a size's mean score, from the spread of its runs; 0 for a single run."""
        variances = [(point.run_sd or 0) ** 2 / point.runs for point in self.usable]
        return np.interp(np.log(sizes), np.log(self.usable_sizes), variances)

    @cached_property
    def _runs_by_size(self) -> dict[int, list[int]]:
        runs: dict[int, list[int]] = {}
        for run, (size, score) in enumerate(zip(self.sizes, self.scores, strict=True)):
            if not math.isnan(score):
                runs.setdefault(int(size), []).append(run)
        return dict(sorted(runs.items()))

    @cached_property
    def _shifts(self) -> Floats:
        patients = self.test_patients
        if self.patient_scores is None or patients < 2:
            return np.zeros((1, len(self.usable)))
        defined = np.isfinite(self.patient_scores)
        scored = defined.any(axis=0)
        cases = 1.0 if self.patient_weights is None else np.asarray(self.patient_weights)
        weights = np.where(defined, cases, 0)[:, scored]
        totals = np.nan_to_num(self.patient_scores)[:, scored] * weights
        draws = np.random.default_rng(0).multinomial(patients, np.full(patients, 1 / patients), _RESAMPLES)
        with np.errstate(invalid="ignore"):
            run_shifts = (draws @ totals.T) / (draws @ weights.T) - totals.sum(axis=1) / weights.sum(axis=1)
        run_shifts = np.nan_to_num(run_shifts)
        shifts = [run_shifts[:, self._runs_by_size[point.size]].mean(axis=1) for point in self.usable]
        # A bootstrap of few patients is too narrow; this widens it to Student's variance.
        return np.stack(shifts, axis=1) * math.sqrt(patients / max(patients - 3, 0.5))
