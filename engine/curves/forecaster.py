"""The default method: an average over rising curves, each weighted by how well it explains the ladder."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.curves.constants import Constants, shipped_constants
from engine.curves.curve import Band, Curve
from engine.curves.headroom import headroom_prior
from engine.curves.ladder import Ladder, Numbers
from engine.curves.measure import Floats, error_share
from engine.curves.normals import NormalMixture
from engine.curves.shapes import Shapes

# One point in fifty is a failed run, with twenty times the usual noise.
FAILURE_RATE = 0.02
FAILURE_VARIANCE_RATIO = 400

_KEPT_SHAPES = 1500
# Below the smallest size training may fail outright, so the trend there is only a rough guide.
_BACKWARD_GAIN_ERROR = 0.5
# A true curve is smooth, so between two measured sizes it strays less than a random walk would.
_BETWEEN_SIZES_WANDER = 0.2
# Level, slope and decay.
_CURVE_FREEDOM = 3
_LEAST_VARIANCE = 1e-12
_DOUBLING = math.log(2)


@dataclass(frozen=True, slots=True)
class Posterior:
    """The shapes that fit, and for each [size, shape] the true logit given the whole ladder."""

    shapes: Shapes
    weights: Floats
    means: Floats
    variances: Floats


class _FilterStep(NamedTuple):
    """The Kalman filter at one size, before and after it sees the score, for each shape."""

    expected_mean: Floats
    expected_variance: Floats
    mean: Floats
    variance: Floats
    log_weight: Floats


def weigh(shapes: Shapes, positions: Floats, logits: Floats, noise_scales: Floats) -> Posterior:
    """Weighs every curve shape against a ladder, with one scalar Kalman filter a shape."""
    for step in _filter(shapes, positions, logits, noise_scales):
        log_weight = step.log_weight
    # Evenly spaced draws keep the mixture's form at a fraction of its size, with no random number.
    cumulative = np.cumsum(np.exp(log_weight - log_weight.max()))
    draws = (np.arange(_KEPT_SHAPES) + 0.5) / _KEPT_SHAPES * cumulative[-1]
    counts = np.bincount(np.searchsorted(cumulative, draws))
    chosen = np.flatnonzero(counts)
    kept = shapes.take(chosen)
    return Posterior(
        kept, counts[chosen] / _KEPT_SHAPES, *_smooth(list(_filter(kept, positions, logits, noise_scales)))
    )


def _filter(shapes: Shapes, positions: Floats, logits: Floats, noise_scales: Floats) -> Iterator[_FilterStep]:
    usual = (noise_scales[0] * shapes.noise) ** 2
    failed = FAILURE_VARIANCE_RATIO * usual
    mean = np.full_like(usual, logits[0])
    variance = (1 - FAILURE_RATE) * usual + FAILURE_RATE * failed
    log_weight = shapes.log_prior
    yield _FilterStep(mean, variance, mean, variance, log_weight)

    trend = shapes.trend(positions[0])
    later = zip(positions[1:], np.diff(positions), logits[1:], noise_scales[1:], strict=True)
    for position, distance, logit, noise_scale in later:
        usual = (noise_scale * shapes.noise) ** 2
        failed = FAILURE_VARIANCE_RATIO * usual
        previous_trend, trend = trend, shapes.trend(position)
        gain = trend - previous_trend
        expected_mean = mean + gain
        expected_variance = variance + shapes.wander_variance(gain, distance)
        error = logit - expected_mean
        usual_total, failed_total = expected_variance + usual, expected_variance + failed
        log_failed = np.log(FAILURE_RATE) - 0.5 * (np.log(failed_total) + error**2 / failed_total)
        log_usual = np.log1p(-FAILURE_RATE) - 0.5 * (np.log(usual_total) + error**2 / usual_total)
        usual_odds = np.exp(np.maximum(log_usual - log_failed, -50))
        log_weight = log_weight + log_failed + np.log1p(usual_odds)
        failure = 1 / (1 + usual_odds)
        usual_pull, failed_pull = expected_variance / usual_total, expected_variance / failed_total
        mean = expected_mean + error * ((1 - failure) * usual_pull + failure * failed_pull)
        variance = (
            (1 - failure) * usual_pull * usual
            + failure * failed_pull * failed
            + failure * (1 - failure) * ((usual_pull - failed_pull) * error) ** 2
        )
        yield _FilterStep(expected_mean, expected_variance, mean, variance, log_weight)


def _smooth(steps: list[_FilterStep]) -> tuple[Floats, Floats]:
    """The Rauch-Tung-Striebel smoother, which lets the larger sizes inform the smaller ones."""
    means, variances = [steps[-1].mean], [steps[-1].variance]
    for step, later in zip(steps[-2::-1], steps[:0:-1], strict=True):
        pull = step.variance / later.expected_variance
        means.append(step.mean + pull * (means[-1] - later.expected_mean))
        variances.append(step.variance * (1 - pull) + pull**2 * variances[-1])
    # A lucky small size must not lift the curve above the sizes that follow it.
    return np.minimum.accumulate(means)[::-1], np.array(variances)[::-1]


class Forecast(Curve):
    """The calibrated forecast: a posterior average over curve shapes that allows for failed runs."""

    method = "auto"
    formula = "an average over rising curves whose slope fades"
    level = 0.9
    planning_odds = 0.8

    def __init__(self, ladder: Ladder, constants: Constants | None = None) -> None:
        super().__init__(ladder)
        self._positions = np.log(ladder.usable_sizes / self.largest)
        self._merits = ladder.usable_merits
        if ladder.covers_patients:
            # A perfect score on a few patients proves no more than half a failure among them would.
            self._merits = np.where(self._merits == 1, 1 - 0.5 / (ladder.test_patients + 1), self._merits)
        constants = constants or shipped_constants()
        self._link = link = constants.link
        prior = headroom_prior(ladder, link.logit_per_score(self._merits), constants.for_cases)
        self.rests_on_means = prior is None
        prior = prior or constants.for_means
        self._noise_fade = prior.future_noise_fade
        self._noise_scales = prior.noise_scales * np.ones_like(self._merits)
        self._posterior = weigh(prior.shapes, self._positions, link.logit(self._merits), self._noise_scales)

    @property
    def parameters(self) -> dict[str, float]:
        shapes, weights = self._posterior.shapes, self._posterior.weights
        typical = {"slope": shapes.slope, "decay": shapes.decay, "noise": shapes.noise}
        return {name: math.exp(np.log(values) @ weights) for name, values in typical.items()}

    def score(self, sizes: Numbers) -> Floats:
        return self._values(self._on_this_test_set(np.asarray(sizes, float)).quantile(0.5))

    def band(self, sizes: Numbers) -> Band:
        return self._score_band(sizes, self._on_new_patients(np.asarray(sizes, float)))

    def predict(self, sizes: Numbers, for_new_patients: bool = False) -> Band:
        on_patients = self._on_new_patients if for_new_patients else self._on_this_test_set
        true = on_patients(np.asarray(sizes, float))
        fading = np.maximum(np.asarray(sizes) / self.largest, 1) ** -self._noise_fade
        fading *= self.ladder.interpolated(self._noise_scales, np.asarray(sizes, float))
        noise = np.outer(fading, self._posterior.shapes.noise) ** 2
        measured = NormalMixture(
            np.concatenate([(1 - FAILURE_RATE) * true.weights, FAILURE_RATE * true.weights]),
            np.hstack([true.means, true.means]),
            np.hstack([true.variances + noise, true.variances + FAILURE_VARIANCE_RATIO * noise]),
        )
        return self._score_band(sizes, measured)

    def odds(self, target: float, sizes: Numbers) -> Floats:
        at, merit = np.asarray(sizes, float), self.ladder.scale.merit(target)
        odds = self._on_new_patients(at).odds_above(float(self._link.logit(merit)))
        # A steep start can pass for a failed run, so the odds are even at best until a size has met it.
        best_measured = self.ladder.interpolated(np.maximum.accumulate(self.ladder.usable_merits), at)
        return np.where((at <= self.largest) & (best_measured < merit), np.minimum(odds, 0.5), odds)

    def doubling_gain(self, sizes: Numbers) -> Band:
        gains = self._gains(np.asarray(sizes, float))
        return Band(np.asarray(sizes, float), gains.quantile(0.5), gains.quantile(0.05), gains.quantile(0.95))

    def plateau_odds(self, gain: float, sizes: Numbers) -> Floats:
        changes = self._gains(np.asarray(sizes, float))
        if self.ladder.measure.higher_is_better:
            return 1 - changes.odds_above(gain)
        return changes.odds_above(-error_share(gain) * self.score(sizes)[:, None])

    def _values(self, logits: Floats) -> Floats:
        return self.ladder.scale.value(self._link.score(logits))

    def _logit_per_value(self, logits: Floats) -> Floats:
        merit_per_value = self.ladder.scale.merit_per_value(self._values(logits))
        return self._link.logit_per_score(self._link.score(logits)) * merit_per_value

    def _score_band(self, sizes: Numbers, logits: NormalMixture) -> Band:
        low, high = np.sort([self._values(logits.quantile(share)) for share in (0.05, 0.95)], axis=0)
        score = self.score(sizes)
        return Band(np.asarray(sizes, float), score, np.minimum(low, score), np.maximum(high, score))

    def _on_this_test_set(self, sizes: Floats) -> NormalMixture:
        """The true curve's logit. One model serves both sides of the largest size, so they join."""
        posterior, shapes, knots = self._posterior, self._posterior.shapes, self._positions
        positions = np.log(sizes / self.largest)
        inside = np.clip(positions, knots[0], 0)
        left = np.minimum(np.searchsorted(knots, inside, side="right") - 1, len(knots) - 2)
        knot_trends = shapes.trend(knots[:, None])
        step_gain = knot_trends[left + 1] - knot_trends[left]
        share = (shapes.trend(inside[:, None]) - knot_trends[left]) / step_gain
        means = (1 - share) * posterior.means[left] + share * posterior.means[left + 1]
        variances = (1 - share) * posterior.variances[left] + share * posterior.variances[left + 1]
        wander = shapes.wander_variance(step_gain, np.diff(knots)[left, None])
        variances += _BETWEEN_SIZES_WANDER * share * (1 - share) * wander

        if (beyond := positions > 0).any():
            gain = shapes.future_gain(positions[beyond, None])
            means[beyond] += gain
            variances[beyond] += shapes.future_variance(gain, positions[beyond, None])
        if (before := positions < knots[0]).any():
            loss = np.minimum(knot_trends[0] - shapes.trend(positions[before, None]), 20)
            means[before] -= loss
            variances[before] += (_BACKWARD_GAIN_ERROR * loss) ** 2
        return NormalMixture(posterior.weights, means, variances)

    def _on_new_patients(self, sizes: Floats) -> NormalMixture:
        true = self._on_this_test_set(sizes)
        to_logits = (
            self._logit_per_value(self._link.logit(self.ladder.interpolated(self._merits, sizes))) ** 2
        )
        # Means can line up by luck while their runs disagree, so the runs' spread sets a floor.
        leverage = _CURVE_FREEDOM / len(self._positions)
        floor = leverage * self.ladder.repeat_variance(sizes) * to_logits
        added = np.maximum(floor - true.variance, 0) + self.ladder.test_set_variance(sizes) * to_logits
        return NormalMixture(true.weights, true.means, true.variances + added[:, None])

    def _gains(self, sizes: Floats) -> NormalMixture:
        shapes = self._posterior.shapes
        start, end = (self._on_this_test_set(at).means for at in (sizes, 2 * sizes))
        future_share = np.clip(np.log2(2 * sizes / self.largest), 0, 1)[:, None]
        variances = (1 - future_share) * shapes.wander_variance(end - start, _DOUBLING)
        variances += future_share * shapes.future_variance(end - start, _DOUBLING)
        variances /= self._logit_per_value(end) ** 2
        variances += self.ladder.test_set_gain_variance(sizes)[:, None] + _LEAST_VARIANCE
        return NormalMixture(self._posterior.weights, self._values(end) - self._values(start), variances)
