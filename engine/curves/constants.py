"""The forecaster's tuned constants, from resources/forecaster.json."""

import json
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

import numpy as np

import resources
from engine.curves.measure import Floats
from engine.curves.shapes import Prior, shapes_of

CONSTANTS_FILE = Path(resources.__file__).with_name("forecaster.json")

_REGIMES = ("smooth", "rough")
# Keeps the logit of a score of 0 or 1 finite.
_MARGIN = 0.002


class Link:
    """The scale on which curves are modelled: stretch * ln(score) - ln(1 - score), a logit at stretch 1."""

    def __init__(self, low_score_stretch: float) -> None:
        self._stretch = low_score_stretch
        # The inverse has no closed form. Its table is finest where the logit is steepest.
        self._scores = (1 - np.cos(np.linspace(0, np.pi, 2001))) / 2
        self._logits = self.logit(self._scores)

    def logit(self, scores: Floats | float) -> Floats:
        return self._stretch * np.log(scores + _MARGIN) - np.log(1 + _MARGIN - scores)

    def score(self, logits: Floats) -> Floats:
        return np.interp(logits, self._logits, self._scores)

    def logit_per_score(self, scores: Floats) -> Floats:
        """The derivative of `logit` at these scores."""
        return self._stretch / (scores + _MARGIN) + 1 / (1 + _MARGIN - scores)


class Constants:
    """The forecaster's link and priors, from values named as in forecaster.json."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = values
        self.link = Link(values["low_score_stretch"])
        self.for_cases = self._group("cases")
        """For a ladder with each patient's score, whose prior depends on those."""

    @cached_property
    def for_means(self) -> Prior:
        """The prior for a ladder of means alone, from published curves."""
        return Prior(shapes_of(list(map(self._group, _REGIMES))), self._values["future_noise_fade"])

    def _group(self, name: str) -> dict[str, float]:
        return {
            key.partition(".")[2]: value for key, value in self._values.items() if key.startswith(f"{name}.")
        }


@cache
def shipped_constants() -> Constants:
    return Constants(json.loads(CONSTANTS_FILE.read_bytes()))
