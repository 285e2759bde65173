"""The least-squares curves of the two papers.

Each is linear in all but one parameter, so a search over that one finds the best fit with no starting guess.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from engine.curves.curve import Band, Curve
from engine.curves.ladder import Ladder, Numbers
from engine.curves.measure import Floats
from engine.curves.normals import normal_cdf

_Z_95 = 1.96
_POWER_BOUND = 10


class PaperFit(Curve):
    """A least-squares fit of one formula.

    Its band is the delta-method interval of the fitted curve. Scores are not clipped to 0..1.
    """

    level = 0.95
    planning_odds = 0.5
    letters: tuple[str, ...]

    def __init__(self, ladder: Ladder) -> None:
        super().__init__(ladder)
        sizes, scores = ladder.usable_sizes, ladder.usable_scores
        weights = self._weights(len(sizes))
        self._values = self._solve(sizes, scores, weights)
        freedom = len(sizes) - len(self.letters)
        self.has_interval = freedom > 0
        scatter = np.sqrt(weights @ self.residuals**2 / freedom) if self.has_interval else 0.0
        gradient = self._gradient(sizes) * np.sqrt(weights)[:, None]
        scale = np.maximum(np.linalg.norm(gradient, axis=0), 1e-100)
        self._covariance_root = scatter * np.linalg.pinv(gradient / scale, rcond=1e-10) / scale[:, None]

    @property
    def parameters(self) -> dict[str, float]:
        return dict(zip(self.letters, map(float, self._values), strict=True))

    def standard_error(self, sizes: Numbers) -> Floats:
        return np.linalg.norm(self._gradient(np.asarray(sizes, float)) @ self._covariance_root, axis=1)

    def band(self, sizes: Numbers) -> Band:
        return self._band(sizes, self.score(sizes), self.standard_error(sizes))

    def predict(self, sizes: Numbers, for_new_patients: bool = False) -> Band:
        return self.band(sizes)

    def odds(self, target: float, sizes: Numbers) -> Floats:
        variance = self.standard_error(sizes) ** 2 + self.ladder.test_set_variance(np.asarray(sizes, float))
        return _odds_positive(self.score(sizes) - target, np.sqrt(variance))

    def doubling_gain(self, sizes: Numbers) -> Band:
        return self._band(sizes, *self._gains(np.asarray(sizes, float)))

    def plateau_odds(self, gain: float, sizes: Numbers) -> Floats:
        gains, error = self._gains(np.asarray(sizes, float))
        return _odds_positive(gain - gains, error)

    def _gains(self, sizes: Floats) -> tuple[Floats, Floats]:
        change = (self._gradient(2 * sizes) - self._gradient(sizes)) @ self._covariance_root
        variance = np.sum(change**2, axis=1) + self.ladder.test_set_gain_variance(sizes)
        return self.score(2 * sizes) - self.score(sizes), np.sqrt(variance)

    def _band(self, sizes: Numbers, middle: Floats, error: Floats) -> Band:
        if not self.has_interval:
            return Band(np.asarray(sizes, float), middle, None, None)
        return Band(np.asarray(sizes, float), middle, middle - _Z_95 * error, middle + _Z_95 * error)

    def _weights(self, count: int) -> Floats:
        return np.ones(count)

    @abstractmethod
    def _solve(self, sizes: Floats, scores: Floats, weights: Floats) -> tuple[float, ...]: ...

    @abstractmethod
    def _gradient(self, sizes: Floats) -> Floats:
        """The formula's derivatives by its parameters, [size, parameter]."""


class PowerLaw(PaperFit):
    """The inverse power law, weighted towards the larger sizes."""

    method = "power"
    formula = "(1 - a) - b1 x^b2"
    letters = ("a", "b1", "b2")

    def score(self, sizes: Numbers) -> Floats:
        a, b1, b2 = self._values
        return 1 - a - b1 * np.asarray(sizes, float) ** b2

    def _weights(self, count: int) -> Floats:
        return np.arange(1, count + 1) / count

    def _solve(self, sizes: Floats, scores: Floats, weights: Floats) -> tuple[float, ...]:
        def line(rates: Floats) -> tuple[Floats, Floats, Floats]:
            return _bounded_line(sizes ** -rates[:, None], 1 - scores, weights)

        a, b1, rate = _search(line, 0.1, 10)
        return a, b1, -rate

    def _gradient(self, sizes: Floats) -> Floats:
        _, b1, b2 = self._values
        return -np.column_stack([np.ones_like(sizes), sizes**b2, b1 * sizes**b2 * np.log(sizes)])


class Logarithmic(PaperFit):
    """The logarithmic curve, which rises without limit."""

    method = "log"
    formula = "a ln x + b"
    letters = ("a", "b")

    def score(self, sizes: Numbers) -> Floats:
        a, b = self._values
        return a * np.log(np.asarray(sizes, float)) + b

    def _solve(self, sizes: Floats, scores: Floats, weights: Floats) -> tuple[float, ...]:
        b, a, _ = _line(np.log(sizes)[None], scores, weights)
        return a[0], b[0]

    def _gradient(self, sizes: Floats) -> Floats:
        return np.column_stack([np.log(sizes), np.ones_like(sizes)])


class Asymptotic(PaperFit):
    """The asymptotic curve, which levels off at a / b."""

    method = "asymptotic"
    formula = "a / (b + 1/x)"
    letters = ("a", "b")

    def score(self, sizes: Numbers) -> Floats:
        a, b = self._values
        return a / (b + 1 / np.asarray(sizes, float))

    def _solve(self, sizes: Floats, scores: Floats, weights: Floats) -> tuple[float, ...]:
        def line(rates: Floats) -> tuple[Floats, Floats, Floats]:
            basis, origin = 1 / (rates[:, None] + 1 / sizes), np.zeros_like(rates)
            slope = basis @ scores / np.sum(basis**2, axis=1)
            return origin, slope, _misfit(origin, slope, basis, scores, weights)

        # A negative b would put a pole among the sizes to forecast.
        return _search(line, 1e-4 / sizes[-1], 1e4 / sizes[0])[1:]

    def _gradient(self, sizes: Floats) -> Floats:
        a, b = self._values
        return np.column_stack([1 / (b + 1 / sizes), -a / (b + 1 / sizes) ** 2])


class Exponential(PaperFit):
    """The exponential curve, which levels off at 1 + c."""

    method = "exponential"
    formula = "1 - a exp(-b x) + c"
    letters = ("a", "b", "c")

    def score(self, sizes: Numbers) -> Floats:
        a, b, c = self._values
        return 1 - a * np.exp(-b * np.asarray(sizes, float)) + c

    def _solve(self, sizes: Floats, scores: Floats, weights: Floats) -> tuple[float, ...]:
        def line(rates: Floats) -> tuple[Floats, Floats, Floats]:
            return _line(-np.exp(-rates[:, None] * sizes), scores - 1, weights)

        c, a, b = _search(line, 1e-3 / sizes[-1], 20 / sizes[0])
        return a, b, c

    def _gradient(self, sizes: Floats) -> Floats:
        a, b, _ = self._values
        return np.column_stack([-np.exp(-b * sizes), a * sizes * np.exp(-b * sizes), np.ones_like(sizes)])


def _odds_positive(values: Floats, errors: Floats) -> Floats:
    return normal_cdf(values / np.maximum(errors, 1e-9))


def _search(
    line: Callable[[Floats], tuple[Floats, Floats, Floats]], low: float, high: float
) -> tuple[float, float, float]:
    """The intercept, slope and rate of least misfit, on a grid of rates that closes in on the best."""
    for _ in range(4):
        rates = np.geomspace(low, high, 201)
        intercept, slope, misfit = line(rates)
        best = int(np.argmin(misfit))
        low, high = rates[max(best - 1, 0)], rates[min(best + 1, len(rates) - 1)]
    return intercept[best], slope[best], rates[best]


def _misfit(intercept: Floats, slope: Floats, basis: Floats, values: Floats, weights: Floats) -> Floats:
    return (values - intercept[..., None] - slope[..., None] * basis) ** 2 @ weights


def _line(basis: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Intercept, slope and misfit of the weighted regression on each row of `basis`."""
    shares = weights / weights.sum()
    centred = basis - (basis @ shares)[:, None]
    slope = centred @ (shares * values) / np.maximum(centred**2 @ shares, 1e-300)
    intercept = values @ shares - slope * (basis @ shares)
    return intercept, slope, _misfit(intercept, slope, basis, values, weights)


def _bounded_line(basis: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """`_line` within the paper's bounds: the best line is the free one, or lies on an edge."""
    shares = weights / weights.sum()
    candidates = [_line(basis, values, weights)[:2]]
    for bound in (0, _POWER_BOUND):
        edge = np.full(len(basis), float(bound))
        candidates.append((edge, basis @ (shares * (values - bound)) / (basis**2 @ shares)))
        candidates.append(((values - bound * basis) @ shares, edge))
    intercepts, slopes = np.clip(np.array(candidates), 0, _POWER_BOUND).transpose(1, 0, 2)
    misfits = _misfit(intercepts, slopes, basis, values, weights)
    best = misfits.argmin(axis=0), np.arange(len(basis))
    return intercepts[best], slopes[best], misfits[best]
