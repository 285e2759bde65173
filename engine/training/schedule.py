"""How the learning rate and the strength of augmentation change over a run."""

import math

import numpy as np
from numpy.typing import NDArray

from engine.studies import Plan, TrainingSettings

# Most patches lie on a structure, so even a large scan soon repeats itself.
_MOST_DISTINCT_PATCHES = 5


def learning_rate(training: TrainingSettings, step: int, steps: int) -> float:
    """The learning rate at one step of a run, before any reduction for a plateau."""
    if training.schedule != "linear":
        return training.learning_rate
    return training.learning_rate * min(
        1, (step + 1) / training.warm_up_steps, (1 - step / steps) / training.decaying_share
    )


def plateau_reduction(training: TrainingSettings, losses: NDArray[np.float32], epoch_steps: int) -> float:
    """The factor on the rate after these training losses, one for each step so far."""
    epochs = len(losses) // epoch_steps
    factor, best, waited = 1.0, math.inf, 0
    for loss in losses[: epochs * epoch_steps].reshape(epochs, epoch_steps).mean(axis=1):
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited == training.plateau_epochs:
            factor, waited = factor * training.plateau_factor, 0
    return factor


def augmentation_strength(training: TrainingSettings, step: int, steps: int) -> float:
    """The strength at one step, from 0 to 1: less in a short run, and toward the end of any."""
    if (settings := training.augmentation) is None:
        return 0
    easing = settings.final_strength + (1 - step / steps) / settings.easing_share
    return min(1, steps / settings.full_strength_steps) * min(1, easing)


def augmentation_need(plan: Plan, size: int, steps: int) -> float:
    """The factor on a whole run's strength: one that sees each case only a few times cannot overfit."""
    if (settings := plan.training.augmentation) is None:
        return 1
    patches = min(plan.patches_per_scan, _MOST_DISTINCT_PATCHES)
    epochs = steps / math.ceil(size * patches / plan.training.batch_size)
    return float(np.clip(epochs / settings.full_strength_epochs, settings.final_strength, 1))
