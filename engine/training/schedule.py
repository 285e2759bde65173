"""How the learning rate and the strength of augmentation change over a run."""

import math

import numpy as np
from numpy.typing import NDArray

from engine.studies import FULLY_AUGMENTED_STEPS, TrainingSettings

_WARM_UP_STEPS = 5
_DECAYING_SHARE = 0.8
# The last updates see nearly undistorted scans, like those that the model will meet.
_EASING_SHARE = 0.2
_FINAL_STRENGTH = 0.3


def learning_rate(training: TrainingSettings, step: int, steps: int) -> float:
    """Before any reduction for a plateau."""
    if training.schedule != "linear":
        return training.learning_rate
    return training.learning_rate * min(1, (step + 1) / _WARM_UP_STEPS, (1 - step / steps) / _DECAYING_SHARE)


def plateau_reduction(training: TrainingSettings, losses: NDArray[np.float32], epoch_steps: int) -> float:
    """The factor on the rate after these training losses, one for each step so far."""
    epochs = len(losses) // epoch_steps
    factor, best, waited = 1.0, math.inf, 0
    for loss in losses[: epochs * epoch_steps].reshape(epochs, epoch_steps).mean(axis=1):
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited == training.plateau_epochs:
            factor, waited = factor * training.plateau_factor, 0
    return factor


def augmentation_strength(step: int, steps: int) -> float:
    return min(1, steps / FULLY_AUGMENTED_STEPS) * min(
        1, _FINAL_STRENGTH + (1 - step / steps) / _EASING_SHARE
    )
