"""The forecaster's grid of curve shapes, and their prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.curves.measure import Floats

_DECAYS = np.geomspace(0.04, 2.56, 13)
_SLOPES = np.geomspace(0.002, 1.5, 35)
_NOISES = np.geomspace(0.003, 0.6, 15)

Regime = Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Shapes:
    """Curve shapes, one entry each. Scores are logits; a position is ln(size / largest size)."""

    log_prior: Floats
    slope: Floats
    """The slope at the largest size."""
    decay: Floats
    """How fast the slope fades."""
    noise: Floats
    """The SD of a measured point about the curve, at the largest size."""
    wander: Floats
    wander_per_gain: Floats
    future_decay: Floats
    """The share of `decay` that goes on past the largest size."""
    future_gain_error: Floats
    future_wander: Floats
    future_drift: Floats

    def take(self, chosen: NDArray[np.intp]) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def trend(self, positions: Floats | float) -> Floats:
        """The rise from the largest size to each position, inside the ladder."""
        return -self.slope * np.expm1(-self.decay * positions) / self.decay

    def future_gain(self, positions: Floats) -> Floats:
        """The rise from the largest size to each position beyond it."""
        decay = self.future_decay * self.decay
        return -self.slope * np.expm1(-decay * positions) / decay

    def wander_variance(self, gain: Floats, distance: Floats | float) -> Floats:
        """The variance of the true curve about the trend, over a stretch inside the ladder."""
        return (self.wander_per_gain * gain) ** 2 / distance + self.wander**2 * distance

    def future_variance(self, gain: Floats, distance: Floats | float) -> Floats:
        """The variance of the true curve about the trend, over a stretch beyond the ladder."""
        drift = self.future_drift * distance
        return (self.future_gain_error * gain) ** 2 + self.future_wander**2 * distance + drift**2


@dataclass(frozen=True, slots=True)
class Prior:
    """What the forecaster assumes before it weighs a ladder's scores."""

    shapes: Shapes
    future_noise_fade: float
    """Past the largest size, a point's noise shrinks as size to the power of minus this."""
    noise_scales: Floats | float = 1.0
    """Each usable size's noise, as a multiple of that of the shapes."""


def shapes_of(regimes: Sequence[Regime]) -> Shapes:
    """The grid of shapes once for each regime, with that regime's prior."""
    decay, slope, noise = (axis.ravel() for axis in np.meshgrid(_DECAYS, _SLOPES, _NOISES, indexing="ij"))
    parts: list[dict[str, Floats | float]] = []
    for regime in regimes:
        steepness = np.log(slope / regime["slope"])
        decay_gap = np.log(decay / regime["decay"]) - regime["decay_per_slope"] * steepness
        noise_gap = np.log(noise / regime["noise"]) - regime["noise_per_slope"] * steepness
        log_prior = -0.5 * (
            (steepness / regime["slope_spread"]) ** 2
            + (decay_gap / regime["decay_spread"]) ** 2
            + (noise_gap / regime["noise_spread"]) ** 2
        )
        log_prior += np.log(regime["weight"] / np.exp(log_prior).sum())
        parts.append({**regime, "log_prior": log_prior, "slope": slope, "decay": decay, "noise": noise})
    return Shapes(
        *(
            np.concatenate([np.broadcast_to(part[field.name], slope.shape) for part in parts])
            for field in fields(Shapes)
        )
    )
