"""What a learning curve measures: a score from 0 to 1, or an error such as HD95."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_Value = TypeVar("_Value", float, Floats)

# An error is modelled as if the ladder's best were a score of 0.8, whose shortfall is a quarter of it.
_BEST_MERIT = 0.8
_SPOKEN_WITH_A_VOWEL = ("a", "e", "i", "o", "A", "E", "I", "O", "HD", "F1")


@dataclass(frozen=True, slots=True)
class Measure:
    """A curve's quantity. Where higher is better it lies in 0..1; otherwise it is any number from 0 up."""

    name: str = "score"
    unit: str = ""
    higher_is_better: bool = True
    passing: str = ""
    """For a share of cases, what each of them has: "a Dice above 0.8"."""

    @property
    def sign(self) -> int:
        """The sign of an improvement."""
        return 1 if self.higher_is_better else -1

    @property
    def title(self) -> str:
        """The name and unit, for an axis or a column."""
        return self.name[:1].upper() + self.name[1:] + (f" ({self.unit})" if self.unit else "")

    def meets(self, value: float, target: float) -> bool:
        return bool(self.sign * value >= self.sign * target)

    def number(self, value: float, signed: bool = False) -> str:
        """A value to three decimals, or an error to about three figures, without its unit."""
        decimals = 3 if self.higher_is_better or abs(value) < 1 else 2 if abs(value) < 10 else 1
        return f"{round(value, decimals) + 0:{'+' if signed else ''},.{decimals}f}"

    def text(self, value: float, signed: bool = False) -> str:
        return self._with_unit(self.number(value, signed))

    def target_text(self, target: float) -> str:
        """A target with as many decimals as it has."""
        return self._with_unit(score_text(target) if self.higher_is_better else f"{target:,.6g}")

    def goal(self, target: float) -> str:
        """A target as it reads in a sentence: "a Dice of 0.85", "an HD95 of at most 5 mm"."""
        if self.passing:
            return f"{self.passing} in {100 * target:.4g}% of cases"
        article = "an" if self.name.startswith(_SPOKEN_WITH_A_VOWEL) else "a"
        bound = "" if self.higher_is_better else "at most "
        return f"{article} {self.name} of {bound}{self.target_text(target)}"

    def _with_unit(self, number: str) -> str:
        return f"{number}{self.unit}" if self.unit in ("", "%") else f"{number} {self.unit}"


SCORE = Measure()
ERROR = Measure("error", higher_is_better=False)


@dataclass(frozen=True, slots=True)
class MeritScale:
    """Maps a ladder's values to merits, which lie in 0..1 and rise with quality. Curves are fitted to these.

    A score is its own merit. An error's is `half / (half + error)`, so only its ratios matter, not its unit.
    """

    half: float | None = None

    @classmethod
    def of_errors(cls, least_error: float) -> "MeritScale":
        return cls(least_error * _BEST_MERIT / (1 - _BEST_MERIT))

    def merit(self, values: _Value) -> _Value:
        return values if self.half is None else self.half / (self.half + values)

    def value(self, merits: Floats) -> Floats:
        return merits if self.half is None else self.half * (1 / np.maximum(merits, 1e-3) - 1)

    def merit_per_value(self, values: Floats) -> Floats:
        """How steeply the merit changes with the value, without the sign."""
        return np.ones_like(values) if self.half is None else self.half / (self.half + values) ** 2


def error_share(gain: float) -> float:
    """The cut in an error that is worth as much as this gain in a score: 0.02 is a tenth."""
    return min(gain / (1 - _BEST_MERIT), 0.9)


def score_text(score: float) -> str:
    """A score with two decimals, or with more if it has them."""
    return f"{score:.2f}" if round(score, 2) == round(score, 4) else f"{score:.4g}"
