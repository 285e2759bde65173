"""Test patients' scores at each size, and the sampling error that they imply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.curves.measure import Floats


@dataclass(frozen=True, eq=False)
class PatientScores:
    """Each patient's mean score over the runs of a size. Both arrays are [size, patient].

    `weights` counts a patient's scored cases in one run. It is 0, as is the score, where there is none.
    """

    scores: Floats
    weights: Floats

    @classmethod
    def of_runs(cls, scores: Floats, weights: Floats | float, runs_by_size: Sequence[list[int]]) -> Self:
        known = np.isfinite(scores)
        weights = np.where(known, weights, 0)
        totals = np.where(known, scores, 0) * weights
        size_totals = np.array([totals[runs].mean(axis=0) for runs in runs_by_size])
        size_weights = np.array([weights[runs].mean(axis=0) for runs in runs_by_size])
        return cls(size_totals / np.maximum(size_weights, 1e-300), size_weights)

    @property
    def means(self) -> Floats:
        return (self.scores * self.weights).sum(axis=1) / np.maximum(self.weights.sum(axis=1), 1e-300)

    @property
    def counts(self) -> Floats:
        """The number of scored patients at each size."""
        return (self.weights > 0).sum(axis=1).astype(float)

    @property
    def influences(self) -> Floats:
        """What each patient adds to the error of each size's mean, [size, patient]."""
        shares = self.weights / np.maximum(self.weights.sum(axis=1, keepdims=True), 1e-300)
        return (self.scores - self.means[:, None]) * shares

    @property
    def standard_errors(self) -> Floats:
        """The standard error of each size's mean, with a patient's cases taken together."""
        return np.sqrt((self.influences**2).sum(axis=1) * self.counts / np.maximum(self.counts - 1, 1))
