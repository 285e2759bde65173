"""Reads numbers of cases off a fitted curve."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine.curves.curve import Curve
from engine.curves.measure import Floats

Verdict = Literal["reached", "reachable", "out_of_reach", "too_early"]

_UNLIKELY = 0.2


@dataclass(frozen=True, slots=True)
class Required:
    """The training cases that the target needs, with their range. None is unknown or unbounded."""

    verdict: Verdict
    size: int | None = None
    low: int | None = None
    high: int | None = None


@dataclass(frozen=True, slots=True)
class Plateau:
    """Where the curve levels off: from `size` on, a doubling adds less than `gain`.

    `low` is None if it may start below the ladder; `size` and `high`, if it lies past the horizon.
    """

    gain: float
    size: int | None
    low: int | None
    high: int | None


@dataclass(frozen=True, slots=True)
class Doubling:
    """How training on `extra_cases` more, `size` in all, changes the score."""

    size: int
    extra_cases: int
    score: float
    gain: float
    low: float | None
    high: float | None


class SizeOdds:
    """The odds of something that more cases bring about, from the smallest size to the horizon."""

    def __init__(self, curve: Curve, odds_at: Callable[[Floats], Floats]) -> None:
        self._curve, self._odds_at = curve, odds_at
        self._sizes = curve.plot_sizes()
        odds = odds_at(self._sizes)
        today = int(np.searchsorted(self._sizes, curve.largest))
        # Where a wide interval makes the odds dip, settle it outward from the best-known size.
        odds[today:] = np.maximum.accumulate(odds[today:])
        odds[today::-1] = np.minimum.accumulate(odds[today::-1])
        self._odds = odds
        self.today, self.at_horizon = float(odds[today]), float(odds[-1])

    def at(self, size: int) -> float:
        """The odds with `size` cases, which never fall as cases are added."""
        step = min(max(int(np.searchsorted(self._sizes, size)), 1), len(self._sizes) - 1)
        return float(np.clip(self._odds_at(np.array([size], float))[0], *self._odds[step - 1 : step + 1]))

    def size_for(self, odds: float) -> int | None:
        """The fewest cases that give these odds; the ladder's smallest size if that already does."""
        step = int(np.searchsorted(self._odds, odds))
        if step == len(self._sizes):
            return None
        if step == 0:
            return self._curve.smallest
        too_few, enough = math.floor(self._sizes[step - 1]), math.ceil(self._sizes[step] - 1e-9)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if self._odds_at(np.array([middle], float))[0] >= odds:
                enough = middle
            else:
                too_few = middle
        return enough

    def range(self) -> tuple[int | None, int | None]:
        """The interval of the size that is needed. An end is None where it lies outside the sizes covered."""
        if not self._curve.has_interval:
            return None, None
        tail = (1 - self._curve.level) / 2
        return (None if self._odds[0] >= tail else self.size_for(tail)), self.size_for(1 - tail)


def target_odds(curve: Curve, target: float) -> SizeOdds:
    """The odds of reaching `target`, by size."""
    return SizeOdds(curve, lambda sizes: curve.odds(target, sizes))


def required_size(curve: Curve, odds: SizeOdds) -> Required:
    """The verdict on a target: the fewest cases that give the curve's planning odds of meeting it."""
    size, (low, high) = odds.size_for(curve.planning_odds), odds.range()
    if low is None and curve.has_interval and curve.ladder.collapsed_sizes and odds.at_horizon > 0.5:
        low = curve.ladder.collapsed_sizes[-1] + 1
    if size is not None:
        return Required("reached" if size <= curve.largest else "reachable", size, low, high)
    unlikely = curve.has_interval and odds.at_horizon < _UNLIKELY
    return Required("out_of_reach" if unlikely else "too_early", None, low)


def plateau_of(curve: Curve, gain: float) -> Plateau:
    odds = SizeOdds(curve, lambda sizes: curve.plateau_odds(gain, sizes))
    return Plateau(gain, odds.size_for(0.5), *odds.range())


def next_doubling(curve: Curve) -> Doubling:
    """What doubling the largest size would add."""
    size = 2 * curve.largest
    gain = curve.doubling_gain([curve.largest]).at(0)
    return Doubling(size, curve.largest, float(curve.score([size])[0]), *gain)
