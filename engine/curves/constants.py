"""The forecaster's tuned constants, from resources/forecaster.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import resources
from engine.curves.measure import Floats
from engine.curves.shapes import Shapes, shapes_of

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


@dataclass(frozen=True, slots=True)
class Constants:
    """What the forecaster assumes before it sees a ladder: its link, its noise fade and its prior shapes."""

    link: Link
    future_noise_fade: float
    """Past the largest size, a point's noise shrinks as size to the power of minus this."""
    shapes: Shapes


def constants_of(values: Mapping[str, float]) -> Constants:
    """The constants from values named as in forecaster.json."""
    regimes = [
        {key.partition(".")[2]: value for key, value in values.items() if key.startswith(f"{regime}.")}
        for regime in _REGIMES
    ]
    return Constants(Link(values["low_score_stretch"]), values["future_noise_fade"], shapes_of(regimes))


@cache
def shipped_constants() -> Constants:
    return constants_of(json.loads(CONSTANTS_FILE.read_bytes()))
