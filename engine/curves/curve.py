"""What every fitted learning curve can tell."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from engine.curves.ladder import Ladder, Numbers
from engine.curves.measure import Floats

Method = Literal["auto", "power", "log", "asymptotic", "exponential"]

METHOD_TITLES: dict[Method, str] = {
    "auto": "Calibrated forecast",
    "power": "Inverse power law",
    "log": "Logarithmic",
    "asymptotic": "Asymptotic",
    "exponential": "Exponential",
}

# No answer goes further than this many times the largest size measured.
HORIZON = 16


@dataclass(frozen=True, slots=True)
class Band:
    """A middle value and its interval at each size; no interval where the fit leaves none."""

    sizes: Floats
    score: Floats
    low: Floats | None
    high: Floats | None

    def at(self, index: int) -> tuple[float, float | None, float | None]:
        if self.low is None or self.high is None:
            return float(self.score[index]), None, None
        return float(self.score[index]), float(self.low[index]), float(self.high[index])


class Curve(ABC):
    """A learning curve fitted to a ladder's usable sizes."""

    method: Method
    formula: str
    level: float
    """The share of outcomes that its intervals should hold."""
    planning_odds: float
    """The odds of meeting the target at which it names a size."""
    has_interval = True
    rests_on_means = True
    """Whether it knows only each size's mean, and not how single patients scored."""

    def __init__(self, ladder: Ladder) -> None:
        self.ladder = ladder
        self.smallest = ladder.usable[0].size
        self.largest = ladder.usable[-1].size

    @property
    @abstractmethod
    def parameters(self) -> dict[str, float]: ...

    @abstractmethod
    def score(self, sizes: Numbers) -> Floats:
        """The fitted curve's score at each size."""

    @abstractmethod
    def band(self, sizes: Numbers) -> Band:
        """The fitted curve and where the true one lies: the band to draw."""

    @abstractmethod
    def predict(self, sizes: Numbers, for_new_patients: bool = False) -> Band:
        """The prediction of a point measured later: on the same test set, unless `for_new_patients`."""

    @abstractmethod
    def odds(self, target: float, sizes: Numbers) -> Floats:
        """The probability that the true curve meets `target` at each size."""

    @abstractmethod
    def doubling_gain(self, sizes: Numbers) -> Band:
        """How going from each size to twice that size changes the score."""

    @abstractmethod
    def plateau_odds(self, gain: float, sizes: Numbers) -> Floats:
        """The probability that a doubling from each size adds less than `gain`."""

    @cached_property
    def residuals(self) -> Floats:
        return self.ladder.usable_scores - self.score(self.ladder.usable_sizes)

    @property
    def mse(self) -> float:
        """The unweighted mean squared error over the fitted sizes. It says little about forecast error."""
        return float(np.mean(self.residuals**2))

    @property
    def rmse(self) -> float:
        return math.sqrt(self.mse)

    def plot_sizes(self, times_largest: float = HORIZON) -> Floats:
        """The sizes to plot: eight a doubling, from the smallest fitted size. The largest is among them."""
        inside = math.ceil(8 * math.log2(self.largest / self.smallest))
        beyond = math.ceil(8 * math.log2(times_largest))
        return np.concatenate(
            [
                np.geomspace(self.smallest, self.largest, inside + 1),
                np.geomspace(self.largest, self.largest * times_largest, beyond + 1)[1:],
            ]
        )
