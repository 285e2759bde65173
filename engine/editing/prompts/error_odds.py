"""A logistic model of how far the error under a stroke reaches."""

import numpy as np

from engine.editing.lattice import ScalarField
from engine.editing.prompts.cues import Surroundings, cues_to_error
from engine.editing.prompts.inputs import SliceAnswer, Stroke

# Log-odds for each cue, for a stroke that stays on its slice and for one that is carried to the neighbours.
# `python -m tests.benchmarks.prompt_weights` fits them.
WEIGHTS = {
    "constant": (-0.08, -0.71),
    "nearness": (1.58, 2.06),
    "breadth": (-2.16, 0.01),
    "depth": (-1.85, -2.83),
    "dent": (0.94, 0.55),
    "vicinity": (0.79, 1.24),
    "ball": (1.3, 1.46),
    "shallow": (-1.35, -0.48),
    "deep": (0.2, -0.64),
    "inside": (0.2, -0.21),
    "same_slice": (-0.08, 0.42),
    "answer": (0.44, 0.06),
    "turned": (0.1, 0.66),
    "similar": (0.74, 0.24),
    "sides": (0.17, 0.41),
    "core": (0.82, 0.87),
    "agreement": (0.27, 0.2),
    "opposed": (-0.76, -1.45),
    "surrounded": (0.41, 1.73),
    "surrounded_on_slice": (1.16, 1.17),
    "end_slice": (0.0, 0.45),
    "vicinity_of_guess": (1.04, 1.22),
    "opinion_nearby": (-0.33, -0.33),
    "opinion": (0.36, 0.36),
}
_FOR_THE_ANSWER = 0.3  # what the prompt network adds on average, for when there is none


def odds_of_error(
    around: Surroundings, stroke: Stroke, answer: SliceAnswer | None, is_guess: bool
) -> ScalarField:
    """For each cell, the log-odds that it is wrong in the same way as the stroke's voxels."""
    cues, is_carried = cues_to_error(around, stroke, answer, is_guess), around.lattice.shape[stroke.axis] > 1
    odds = sum(weights[int(is_carried)] * cues[name] for name, weights in WEIGHTS.items())
    if answer is None and is_carried:
        # Whatever the cues say, the way from the stroke to the outline is wrong.
        odds = np.maximum(odds + _FOR_THE_ANSWER, 4 * around.on_the_way)
    return np.asarray(odds, np.float32)
