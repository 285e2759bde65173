"""Scores each mask by how far its most unusual sign lies from the rest of the cohort's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.assist.label_error_features import Feature, FeatureKind

# In robust standard deviations.
SUSPECT_SCORE = 3.5
_MOST_REASONS = 2
_LEAST_UNCERTAINTY = 0.01
_UPPER_QUANTILE, _UPPER_QUANTILE_SD = 0.8, 0.842


class _Scale(NamedTuple):
    least_spread: float  # so that a small or very even cohort makes no outlier of a trifle
    weight: float = 1
    # The fault itself, which most masks lack, as against a measure that every mask has.
    names_a_fault: bool = False
    two_sided: bool = False
    # The model's own errors raise it too, so it counts for less where the model is less sure than usual.
    rests_on_model: bool = False


# A reason is given in this order, the most telling first.
_SCALES: dict[FeatureKind, _Scale] = {
    "swap": _Scale(0.05, names_a_fault=True),
    "missing": _Scale(0.05, names_a_fault=True),
    "gap": _Scale(0.05, names_a_fault=True),
    "shift": _Scale(0.06, names_a_fault=True, rests_on_model=True),
    "island": _Scale(0.02, names_a_fault=True),
    "size": _Scale(0.07, two_sided=True, rests_on_model=True),
    "patch": _Scale(0.25, rests_on_model=True),
    "overlap": _Scale(0.12, rests_on_model=True),
    # People differ in size far more than masks do by error.
    "volume": _Scale(0.1, weight=0.6, two_sided=True),
}


class Suspicion(NamedTuple):
    score: float
    features: list[Feature]  # that explain it; never empty


def rank_cohort(
    features_by_case: Mapping[str, Sequence[Feature]], uncertainties: Mapping[str, float]
) -> dict[str, Suspicion]:
    amounts = defaultdict(list)
    for features in features_by_case.values():
        for feature in features:
            amounts[feature.kind, feature.subject].append(feature.amount)
    usual = {key: _usual(found, _SCALES[key[0]], len(features_by_case)) for key, found in amounts.items()}

    usual_uncertainty = max(_LEAST_UNCERTAINTY, float(np.median([*uncertainties.values()] or 0)))

    def scored(feature: Feature, trust: float) -> float:
        scale, (centre, spread) = _SCALES[feature.kind], usual[feature.kind, feature.subject]
        distance = (feature.amount - centre) / spread
        return (
            scale.weight
            * (trust if scale.rests_on_model else 1)
            * (abs(distance) if scale.two_sided else distance)
        )

    suspicions = {}
    for case, features in features_by_case.items():
        score = partial(scored, trust=usual_uncertainty / max(usual_uncertainty, uncertainties[case]))
        ranked = sorted(features, key=score, reverse=True)
        strongest = {feature.kind: feature for feature in reversed(ranked) if score(feature) >= SUSPECT_SCORE}
        telling = [strongest[kind] for kind in _SCALES if kind in strongest] or ranked[:1]
        # A named fault explains the measures that it throws off.
        faults = [feature for feature in telling if _SCALES[feature.kind].names_a_fault]
        suspicions[case] = Suspicion(max(0.0, score(ranked[0])), (faults or telling)[:_MOST_REASONS])
    return suspicions


def _usual(amounts: list[float], scale: _Scale, case_count: int) -> tuple[float, float]:
    """Centre and spread, which hold while under a fifth of the masks have one fault."""
    found = np.pad(amounts, (0, case_count - len(amounts) if scale.names_a_fault else 0))
    centre = float(np.median(found))
    upper_spread = (np.quantile(found, _UPPER_QUANTILE, method="lower") - centre) / _UPPER_QUANTILE_SD
    spread = upper_spread if scale.names_a_fault else 1.4826 * np.median(abs(found - centre))
    return centre, max(scale.least_spread, float(spread))
