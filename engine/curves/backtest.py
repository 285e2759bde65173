"""Hides a ladder's larger sizes and compares their forecast with what was measured."""

import math
from dataclasses import dataclass

from engine.curves.curve import Curve, Method
from engine.curves.fitting import fit_curve
from engine.curves.ladder import MIN_SIZES, CurvePoint, Ladder


@dataclass(frozen=True, slots=True)
class Comparison:
    """A hidden size's forecast beside its measured score. The observed interval is `observed.interval`."""

    observed: CurvePoint
    predicted: float
    low: float | None
    high: float | None

    @property
    def error(self) -> float:
        return self.predicted - self.observed.score

    @property
    def covered(self) -> bool | None:
        """Whether the measured score lies in the forecast's interval; None without an interval."""
        if self.low is None or self.high is None:
            return None
        return self.low <= self.observed.score <= self.high


@dataclass(frozen=True, slots=True)
class Backtest:
    """A curve that saw only the sizes up to `curve.largest`, and its forecasts of the larger ones."""

    curve: Curve
    comparisons: tuple[Comparison, ...]

    @property
    def mean_error(self) -> float:
        """The mean absolute error."""
        return sum(abs(comparison.error) for comparison in self.comparisons) / len(self.comparisons)

    @property
    def rmse(self) -> float:
        return math.sqrt(sum(comparison.error**2 for comparison in self.comparisons) / len(self.comparisons))


def backtest_up_to(ladder: Ladder, size: float, method: Method = "auto") -> Backtest | None:
    """The backtest of a fit to the sizes up to `size`.

    None if that leaves fewer than three usable sizes to fit, or none to predict.
    """
    hidden = [point for point in ladder.points if point.size > size]
    curve = fit_curve(ladder.up_to(size), method) if hidden else None
    if curve is None:
        return None
    band = curve.predict([point.size for point in hidden])
    return Backtest(curve, tuple(Comparison(point, *band.at(index)) for index, point in enumerate(hidden)))


def backtest_first(ladder: Ladder, count: int, method: Method = "auto") -> Backtest | None:
    """The backtest from the first `count` sizes, collapsed ones included, as the MS paper counts them."""
    seen = ladder.points[:count]
    return backtest_up_to(ladder, seen[-1].size, method) if seen else None


def own_backtest(ladder: Ladder, method: Method = "auto") -> Backtest | None:
    """The backtest that comes with every answer.

    Hides the sizes above a quarter of the largest, or as many as leave three to fit.
    """
    if len(ladder.usable) <= MIN_SIZES:
        return None
    return backtest_up_to(ladder, max(ladder.usable[-1].size / 4, ladder.usable[MIN_SIZES - 1].size), method)
