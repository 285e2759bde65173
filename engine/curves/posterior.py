"""Weighs every curve shape against a ladder, with one scalar Kalman filter a shape."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.curves.ladder import Floats
from engine.curves.shapes import Shapes

# One point in fifty is a failed run, with twenty times the usual noise.
FAILURE_RATE = 0.02
FAILURE_VARIANCE_RATIO = 400

_KEPT_SHAPES = 1500


@dataclass(frozen=True, slots=True)
class Posterior:
    """The shapes that fit, and for each [size, shape] the true logit given the whole ladder."""

    shapes: Shapes
    weights: Floats
    means: Floats
    variances: Floats


class _FilterStep(NamedTuple):
    expected_mean: Floats
    expected_variance: Floats
    mean: Floats
    variance: Floats
    log_weight: Floats


def weigh(shapes: Shapes, positions: Floats, logits: Floats) -> Posterior:
    for step in _filter(shapes, positions, logits):
        log_weight = step.log_weight
    # Evenly spaced draws keep the mixture's form at a fraction of its size, with no random number.
    cumulative = np.cumsum(np.exp(log_weight - log_weight.max()))
    draws = (np.arange(_KEPT_SHAPES) + 0.5) / _KEPT_SHAPES * cumulative[-1]
    counts = np.bincount(np.searchsorted(cumulative, draws))
    chosen = np.flatnonzero(counts)
    kept = shapes.take(chosen)
    return Posterior(kept, counts[chosen] / _KEPT_SHAPES, *_smooth(list(_filter(kept, positions, logits))))


def _filter(shapes: Shapes, positions: Floats, logits: Floats) -> Iterator[_FilterStep]:
    usual = shapes.noise**2
    failed = FAILURE_VARIANCE_RATIO * usual
    mean = np.full_like(usual, logits[0])
    variance = (1 - FAILURE_RATE) * usual + FAILURE_RATE * failed
    log_weight = shapes.log_prior
    yield _FilterStep(mean, variance, mean, variance, log_weight)

    trend = shapes.trend(positions[0])
    for position, distance, logit in zip(positions[1:], np.diff(positions), logits[1:], strict=True):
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
    """Rauch-Tung-Striebel: lets the larger sizes inform the smaller ones."""
    means, variances = [steps[-1].mean], [steps[-1].variance]
    for step, later in zip(steps[-2::-1], steps[:0:-1], strict=True):
        pull = step.variance / later.expected_variance
        means.append(step.mean + pull * (means[-1] - later.expected_mean))
        variances.append(step.variance * (1 - pull) + pull**2 * variances[-1])
    # A lucky small size must not lift the curve above the sizes that follow it.
    return np.minimum.accumulate(means)[::-1], np.array(variances)[::-1]
