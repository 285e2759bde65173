"""The forecaster's prior for a ladder that has each test patient's score.

More cases can only remove the part of the error that depends on which cases were drawn. Two things measure
that part: how much a patient's score changes from one network to the next, and how much better a network
does on its own training cases. Together they set the slope that is expected at the largest size.
"""

import math
from collections.abc import Mapping

import numpy as np

from engine.curves.ladder import Ladder
from engine.curves.measure import Floats
from engine.curves.shapes import Prior, Shapes

_FEWEST_PATIENTS = 3
_LEAST_MERIT = 1e-4
# Each shape's distance from the expected slope, decay and noise, in units of their spreads.
_SLOPES, _DECAYS, _NOISES = (
    axis.ravel()
    for axis in np.meshgrid(np.linspace(-8, 8, 33), np.linspace(-3.5, 3.5, 8), np.linspace(-2, 4, 5))
)
# Student's tails let a ladder that plainly disagrees overrule the prior.
_FREEDOM = 6
_LOG_PRIOR = -(_FREEDOM + 1) / 2 * sum(np.log1p(axis**2 / _FREEDOM) for axis in (_SLOPES, _DECAYS, _NOISES))


def headroom_prior(ladder: Ladder, logit_per_merit: Floats, values: Mapping[str, float]) -> Prior | None:
    """The prior that the ladder's patients and training scores give; None if too few patients were scored.

    `logit_per_merit` is the link's slope at each usable size, and `values` are the "cases." constants.
    """
    churn, noises = patient_churn(ladder), _paired_noises(ladder, logit_per_merit)
    if churn is None or noises is None:
        return None
    slopes, spread = [values["slope_per_churn"] * churn], values["slope_spread"]
    if (gap := training_gap(ladder, values["decay"])) is None:
        spread = values["slope_spread_without_gap"]
    else:
        slopes.append(values["slope_per_gap"] * gap)
    spread = math.sqrt(spread**2 + 1 / ladder.test_patients)
    slope = np.exp(np.log(np.maximum(slopes, _LEAST_MERIT)).mean() + spread * _SLOPES) * logit_per_merit[-1]

    runs = np.array([point.runs * ladder.folds for point in ladder.usable])
    noises = np.hypot(values["noise_per_paired"] * noises, values["run_noise"] / runs**0.5)
    zero, one = np.zeros_like(slope), np.ones_like(slope)
    shapes = Shapes(
        log_prior=_LOG_PRIOR + zero,
        slope=slope,
        decay=values["decay"] * np.exp(values["decay_spread"] * _DECAYS),
        noise=noises[-1] * np.exp(values["noise_spread"] * _NOISES),
        wander=zero,
        wander_per_gain=values["wander_per_gain"] * one,
        future_decay=one,
        future_gain_error=values["future_gain_error"] * one,
        future_wander=zero,
        future_drift=zero,
    )
    return Prior(shapes, values["future_noise_fade"], noises / noises[-1])


def patient_churn(ladder: Ladder) -> float | None:
    """How far a patient's merit moves, on average, between a network of the largest size and one of half."""
    if ladder.patient_scores is None:
        return None
    sizes = ladder.usable_sizes
    half = sizes[np.argmin(np.abs(np.log(2 * sizes[:-1] / sizes[-1])))]
    smaller, larger = (ladder.runs_by_size[int(size)] for size in (half, sizes[-1]))
    moves = [np.abs(ladder.patient_scores[smaller] - ladder.patient_scores[run]) for run in larger[:10]]
    known = np.isfinite(moves)
    if known.any(axis=(0, 1)).sum() < _FEWEST_PATIENTS:
        return None
    return float(np.array(moves)[known].mean() * ladder.scale.merit_per_value(ladder.usable_scores[-1:])[0])


def training_gap(ladder: Ladder, decay: float) -> float | None:
    """How much better, in merit, the largest size does on its own training cases; None if that is unknown.

    Both scores rest on few cases, so the size before has a say.
    """
    gaps = (_gaps(ladder) * (ladder.usable_sizes / ladder.usable_sizes[-1]) ** decay)[-2:]
    known = np.isfinite(gaps)
    return math.exp(np.average(np.log(gaps[known]), weights=np.array([1, 2])[known])) if known.any() else None


def _gaps(ladder: Ladder) -> Floats:
    """Each usable size's training gap in merit, NaN where unknown. It is never below the test's own error."""
    own = np.array([point.train_score for point in ladder.usable], float)
    errors = ladder.standard_errors * ladder.scale.merit_per_value(ladder.usable_scores)
    return np.hypot(
        np.maximum(ladder.scale.merit(own) - ladder.usable_merits, 0), np.maximum(errors, _LEAST_MERIT)
    )


def _paired_noises(ladder: Ladder, logit_per_merit: Floats) -> Floats | None:
    """The SD of each usable size's logit about the curve, from how unevenly patients move between sizes."""
    if ladder.by_patient is None:
        return None
    steps = np.sum(np.diff(ladder.by_patient.influences[len(ladder.collapsed_sizes) :], axis=0) ** 2, axis=1)
    logit_per_value = logit_per_merit * ladder.scale.merit_per_value(ladder.usable_scores)
    # A step holds the noise of both its ends: more of it where patients spread more, and score worse.
    blame = ((ladder.standard_errors + _LEAST_MERIT) / logit_per_value) ** 2
    at_start = steps * blame[:-1] / (blame[:-1] + blame[1:])
    at_end = steps - at_start
    variances = (np.append(at_start[0], at_end) + np.append(at_start, at_end[-1])) / 2
    return np.sqrt(np.maximum(variances, ladder.repeat_variance(ladder.usable_sizes))) * logit_per_value
