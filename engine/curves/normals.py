"""Mixtures of normal distributions, one mixture a row."""

from dataclasses import dataclass

import numpy as np

from engine.curves.measure import Floats

_BISECTIONS = 14


def normal_cdf(deviates: Floats) -> Floats:
    """The standard normal distribution function.

    Within 0.0002 of the exact value, several times faster, and with no SciPy to load.
    """
    clipped = np.clip(deviates, -8, 8)
    return 0.5 + 0.5 * np.tanh(clipped * (0.7988 + 0.035283 * clipped * clipped))


@dataclass(frozen=True, slots=True)
class NormalMixture:
    """One mixture of normals a row. `means` and `variances` are [row, component]; `weights` sum to 1."""

    weights: Floats
    means: Floats
    variances: Floats

    @property
    def variance(self) -> Floats:
        return (self.variances + (self.means - (self.means @ self.weights)[:, None]) ** 2) @ self.weights

    def odds_above(self, value: float | Floats) -> Floats:
        """Each row's probability of lying above `value`."""
        return normal_cdf((self.means - value) / np.sqrt(self.variances)) @ self.weights

    def quantile(self, share: float) -> Floats:
        """Each row's quantile, by bisection.

        For shares from 5% to 95%, which Cantelli's inequality puts within 4.4 SD of the mean.
        """
        centre = self.means @ self.weights
        offsets = self.means - centre[:, None]
        spread = np.sqrt(self.variance)
        scaled_offsets = (offsets / spread[:, None]).astype(np.float32)
        precisions = (spread[:, None] / np.sqrt(self.variances)).astype(np.float32)
        weights = self.weights.astype(np.float32)
        guess, step = np.zeros(len(centre), np.float32), np.float32(2.2)
        for _ in range(_BISECTIONS):
            below = normal_cdf((guess[:, None] - scaled_offsets) * precisions) @ weights
            guess += np.where(below < share, step, -step)
            step /= 2
        return centre + spread * guess
