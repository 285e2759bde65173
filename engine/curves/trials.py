"""Trials of the forecast: a ladder's start is fitted, and its forecast and advice meet the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine.curves.curve import HORIZON, Curve
from engine.curves.ladder import MIN_SIZES, CurvePoint, Ladder
from engine.curves.sizing import target_odds
from engine.curves.table import read_curves

ERROR, BIAS, COVER, WIDTH, INTERVAL_SCORE = range(5)
# Targets lie this far above the best score seen, so they do not depend on the hidden sizes.
_TARGET_STEPS = (0.005, 0.01, 0.02, 0.04, 0.08)


@dataclass(frozen=True, slots=True)
class ForecastTrial:
    """A whole ladder, and the start of it that the forecast sees."""

    whole: Ladder
    seen: Ladder

    @property
    def cohort(self) -> str:
        return re.split("/|-scratch|-pretrained", self.whole.name)[0]

    @property
    def hidden(self) -> list[CurvePoint]:
        reach = HORIZON * self.seen.points[-1].size
        return [point for point in self.whole.points[len(self.seen.points) :] if point.size <= reach]


def trials_of(paths: Sequence[Path]) -> list[ForecastTrial]:
    """The trials in these tables.

    A ladder with each case's score is cut at every size; a curve of means at 1/2, 1/4 and 1/8 of its largest.
    """
    trials = []
    for ladder in (ladder for path in paths for ladder in read_curves(path).ladders):
        *smaller, largest = (point.size for point in ladder.points)
        cuts = smaller if ladder.test_patients else [1.02 * largest / share for share in (2, 4, 8)]
        trials += [ForecastTrial(ladder, ladder.up_to(cut)) for cut in cuts]
    return [trial for trial in trials if len(trial.seen.usable) >= MIN_SIZES and trial.hidden]


def measure(curve: Curve, trial: ForecastTrial) -> list[float]:
    """A forecast's error, bias, cover, width, and interval score: width plus 20 times any miss."""
    observed = np.array([point.score for point in trial.hidden])
    band = curve.predict([point.size for point in trial.hidden])
    errors = np.clip(band.score, 0, 1) - observed
    if band.low is None or band.high is None:
        return [np.abs(errors).mean(), errors.mean(), np.nan, np.nan, np.nan]
    miss = np.maximum(band.low - observed, 0) + np.maximum(observed - band.high, 0)
    width = band.high - band.low
    return [
        np.abs(errors).mean(),
        errors.mean(),
        np.mean(miss == 0),
        width.mean(),
        np.mean(width + 20 * miss),
    ]


def advice_counts(curve: Curve, trial: ForecastTrial) -> tuple[int, int, int, int]:
    """Over several targets: how many advised sizes were enough, of those that the ladder goes up to; and for
    how many a size was named, of those that every hidden size but the first meets.
    """
    whole, later = trial.whole, trial.hidden[1:]
    enough, named = [], []
    for step in _TARGET_STEPS:
        target = round(float(trial.seen.usable_scores.max()) + step, 4)
        is_answered = target < 1 and not trial.seen.is_falling
        size = target_odds(curve, target).size_for(curve.planning_odds) if is_answered else None
        if size and size <= whole.points[-1].size:
            enough.append(bool(whole.interpolated(whole.usable_scores, np.array([size]))[0] >= target))
        if later and all(point.score >= target for point in later):
            named.append(size is not None)
    return sum(enough), len(enough), sum(named), len(named)
