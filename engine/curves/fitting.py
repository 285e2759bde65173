"""From a method's name to a fitted curve."""

from collections.abc import Callable

from engine.curves.curve import Curve, Method
from engine.curves.forecaster import Forecast
from engine.curves.ladder import MIN_SIZES, Ladder
from engine.curves.papers import Asymptotic, Exponential, Logarithmic, PowerLaw

_CURVES: dict[Method, Callable[[Ladder], Curve]] = {
    "auto": Forecast,
    "power": PowerLaw,
    "log": Logarithmic,
    "asymptotic": Asymptotic,
    "exponential": Exponential,
}


def fit_curve(ladder: Ladder, method: Method = "auto") -> Curve | None:
    """The curve that `method` fits to the ladder; None with fewer than three usable sizes.

    The papers' formulas are for scores, so an error always gets the calibrated forecast.
    """
    method = method if ladder.measure.higher_is_better else "auto"
    return _CURVES[method](ladder) if len(ladder.usable) >= MIN_SIZES else None
