"""Ladders drawn from a known curve."""

from dataclasses import dataclass

import numpy as np

from engine.curves.ladder import Ladder

SIZES = (4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class TrueCurve:
    """A power law under a ceiling, which is not one of the forecaster's own shapes."""

    ceiling: float = 0.9
    gap_at_4: float = 0.2
    exponent: float = 0.7

    @classmethod
    def drawn(cls, random):
        return cls(random.uniform(0.8, 0.93), random.uniform(0.08, 0.35), random.uniform(0.4, 1.1))

    def __call__(self, size):
        return self.ceiling - self.gap_at_4 * (size / 4) ** -self.exponent

    def plateau(self, gain=0.02):
        return 4 * (self.gap_at_4 * (1 - 2**-self.exponent) / gain) ** (1 / self.exponent)

    def ladder(self, random, sizes=SIZES, repeats=3, run_sd=0.01, patients=0, patient_sd=0.05):
        """Runs are noisier at small sizes. A patient is easy or hard at every size alike."""
        sizes = np.repeat(sizes, repeats)
        scores = self(sizes) + random.normal(size=len(sizes)) * run_sd * np.sqrt(24 / sizes)
        if not patients:
            return Ladder("simulated", sizes, scores.clip(0, 1))
        each = scores[:, None] + random.normal(0, patient_sd, patients)
        each = (each + random.normal(0, 0.015, each.shape)).clip(0, 1)
        return Ladder("simulated", sizes, each.mean(axis=1), each, np.ones(patients))


def ladder_of_patients(means, patients=20, patient_sd=0.03, churn_sd=0.01, seed=0, **fields):
    """A ladder of doublings from 4 with exactly these means, whose patients differ by `patient_sd`."""
    random = np.random.default_rng(seed)
    ease = random.normal(size=patients)
    offsets = patient_sd * ease / ease.std(ddof=1) + random.normal(0, churn_sd, (len(means), patients))
    each = np.array(means)[:, None] + offsets - offsets.mean(axis=1, keepdims=True)
    names = [f"p{number}" for number in range(patients)]
    return Ladder("Liver", 4 * 2 ** np.arange(len(means)), means, each, patients=names, **fields)
