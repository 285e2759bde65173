"""The default method: an average over rising curves, each weighted by how well it explains the ladder."""

import math

import numpy as np

from engine.curves.constants import Constants, shipped_constants
from engine.curves.curve import Band, Curve
from engine.curves.ladder import Floats, Ladder, Numbers
from engine.curves.normals import Mixture
from engine.curves.posterior import FAILURE_RATE, FAILURE_VARIANCE_RATIO, weigh

# Below the smallest size training may fail outright, so the trend there is only a rough guide.
_BACKWARD_GAIN_ERROR = 0.5
# Level, slope and decay.
_CURVE_FREEDOM = 3
_DOUBLING = math.log(2)


class Forecast(Curve):
    method = "auto"
    formula = "an average over rising curves whose slope fades"
    level = 0.9
    planning_odds = 0.8

    def __init__(self, ladder: Ladder, constants: Constants | None = None) -> None:
        super().__init__(ladder)
        self._positions = np.log(ladder.usable_sizes / self.largest)
        constants = constants or shipped_constants()
        self._link, self._noise_fade = constants.link, constants.future_noise_fade
        self._posterior = weigh(constants.shapes, self._positions, self._link.logit(ladder.usable_scores))

    @property
    def parameters(self) -> dict[str, float]:
        shapes, weights = self._posterior.shapes, self._posterior.weights
        typical = {"slope": shapes.slope, "decay": shapes.decay, "noise": shapes.noise}
        return {name: math.exp(np.log(values) @ weights) for name, values in typical.items()}

    def score(self, sizes: Numbers) -> Floats:
        return self._link.score(self._on_this_test_set(np.asarray(sizes, float)).quantile(0.5))

    def band(self, sizes: Numbers) -> Band:
        return self._score_band(sizes, self._on_new_patients(np.asarray(sizes, float)))

    def predict(self, sizes: Numbers) -> Band:
        true = self._on_this_test_set(np.asarray(sizes, float))
        fading = np.maximum(np.asarray(sizes) / self.largest, 1) ** -self._noise_fade
        noise = np.outer(fading, self._posterior.shapes.noise) ** 2
        measured = Mixture(
            np.concatenate([(1 - FAILURE_RATE) * true.weights, FAILURE_RATE * true.weights]),
            np.hstack([true.means, true.means]),
            np.hstack([true.variances + noise, true.variances + FAILURE_VARIANCE_RATIO * noise]),
        )
        return self._score_band(sizes, measured)

    def odds(self, target: float, sizes: Numbers) -> Floats:
        return self._on_new_patients(np.asarray(sizes, float)).odds_above(float(self._link.logit(target)))

    def doubling_gain(self, sizes: Numbers) -> Band:
        gains = self._gains(np.asarray(sizes, float))
        return Band(np.asarray(sizes, float), gains.quantile(0.5), gains.quantile(0.05), gains.quantile(0.95))

    def plateau_odds(self, gain: float, sizes: Numbers) -> Floats:
        return 1 - self._gains(np.asarray(sizes, float)).odds_above(gain)

    def _score_band(self, sizes: Numbers, logits: Mixture) -> Band:
        low, high = (self._link.score(logits.quantile(share)) for share in (0.05, 0.95))
        return Band(np.asarray(sizes, float), self.score(sizes), low, high)

    def _on_this_test_set(self, sizes: Floats) -> Mixture:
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
        variances += share * (1 - share) * shapes.wander_variance(step_gain, np.diff(knots)[left, None])

        if (beyond := positions > 0).any():
            gain = shapes.future_gain(positions[beyond, None])
            means[beyond] += gain
            variances[beyond] += shapes.future_variance(gain, positions[beyond, None])
        if (before := positions < knots[0]).any():
            loss = np.minimum(knot_trends[0] - shapes.trend(positions[before, None]), 20)
            means[before] -= loss
            variances[before] += (_BACKWARD_GAIN_ERROR * loss) ** 2
        return Mixture(posterior.weights, means, variances)

    def _on_new_patients(self, sizes: Floats) -> Mixture:
        true = self._on_this_test_set(sizes)
        scores = np.interp(np.log(sizes / self.largest), self._positions, self.ladder.usable_scores)
        to_logits = self._link.logit_per_score(scores) ** 2
        # Means can line up by luck while their runs disagree, so the runs' spread sets a floor.
        leverage = _CURVE_FREEDOM / len(self._positions)
        floor = leverage * self.ladder.repeat_variance(sizes) * to_logits
        added = np.maximum(floor - true.variance, 0) + self.ladder.test_set_variance(sizes) * to_logits
        return Mixture(true.weights, true.means, true.variances + added[:, None])

    def _gains(self, sizes: Floats) -> Mixture:
        shapes = self._posterior.shapes
        start, end = (self._on_this_test_set(at).means for at in (sizes, 2 * sizes))
        future_share = np.clip(np.log2(2 * sizes / self.largest), 0, 1)[:, None]
        variances = (1 - future_share) * shapes.wander_variance(end - start, _DOUBLING)
        variances += future_share * shapes.future_variance(end - start, _DOUBLING)
        end_scores = self._link.score(end)
        variances /= self._link.logit_per_score(end_scores) ** 2
        variances += self._test_set_gain_variance(sizes)[:, None]
        return Mixture(self._posterior.weights, end_scores - self._link.score(start), variances)
