"""How well a model's predictions of one scan agree with each other."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, listed
from engine.preprocessing import used_box

# A quarter and three quarters. Two sure predictions that disagree average to a half, which lies between.
_POSSIBLE, _LIKELY, _SURE = 64, 128, 192
# Set on cases held out of five cohorts' training pools: see tests/benchmarks/quality_flag.py.
_LEAST_AGREEMENT = 0.75


def agreements(
    probabilities: NDArray[np.uint8], classes_by_name: dict[str, Sequence[int]]
) -> dict[str, float]:
    """For each structure that was found, the Dice between its sure voxels and its possible ones.

    The probabilities are the mean over augmented predictions and overlapping windows. So this falls both
    where those disagree, and where each is in doubt.
    """
    box = used_box(probabilities[0] < 256 - _POSSIBLE)
    found: dict[str, float] = {}
    if box is None:
        return found
    for name, classes in classes_by_name.items():
        own = probabilities[classes[0]][box]
        for index in classes[1:]:
            own = np.add(own, probabilities[index][box], dtype=np.uint16)
        if own.max() >= _LIKELY:
            sure, possible = (np.count_nonzero(own >= least) for least in (_SURE, _POSSIBLE))
            found[name] = float(2 * sure / (sure + possible))
    return found


def disagreement(by_name: dict[str, float]) -> list[Notice]:
    """A warning if the mean of a scan's `agreements` is low."""
    if not by_name or np.mean(list(by_name.values())) >= _LEAST_AGREEMENT:
        return []
    worst = sorted((score, name) for name, score in by_name.items() if score < _LEAST_AGREEMENT)[:3]
    structures = listed(f"{name} ({np.floor(100 * score):.0f}% overlap)" for score, name in worst)
    return [
        Notice("low-agreement", f"The model is unsure: its own predictions agree poorly on {structures}.")
    ]
