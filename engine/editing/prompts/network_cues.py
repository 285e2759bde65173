"""The cues to a stroke's error that go with the prompt network's outline. On a slice they serve alone too."""

import numpy as np

from engine.editing.lattice import ScalarField, component_at
from engine.editing.prompts.cues import Cues, Surroundings, mean_nearby, outline_cues
from engine.editing.prompts.inputs import SliceAnswer, Stroke, log_odds_of
from engine.editing.prompts.likeness import levels_on, likelihood_ratio

# Log-odds for each cue, for a stroke that stays on its slice and for one that is carried to the neighbours.
# `python -m tests.benchmarks.prompt_weights` fits them.
WEIGHTS = {
    "constant": (-0.11, 0.47),
    "nearness": (1.76, 2.05),
    "breadth": (-2.4, -0.15),
    "depth": (-2.08, -3.48),
    "dent": (2.52, 0.89),
    "vicinity": (0.92, 1.19),
    "ball": (1.41, 1.2),
    "way": (-0.18, -0.18),
    "shallow": (-1.53, -0.37),
    "deep": (0.39, -0.77),
    "inside": (0.21, -0.48),
    "same_slice": (-0.11, 0.51),
    "answer": (0.49, 0.11),
    "answer_to_guess": (-0.05, 0.1),
    "turned": (0.2, 0.71),
    "similar": (0.77, -0.17),
    "sides": (0.21, 0.42),
    "core": (0.76, 0.91),
    "opinion": (0.09, 0.09),
    "opinion_here": (0.16, 0.16),
}


def odds_with_network(
    around: Surroundings, stroke: Stroke, answer: SliceAnswer | None, is_guess: bool
) -> ScalarField:
    """For each cell, the log-odds that it is wrong in the same way as the stroke's voxels."""
    cues, is_carried = network_cues(around, stroke, answer, is_guess), around.lattice.shape[stroke.axis] > 1
    return np.asarray(
        sum(weights[int(is_carried)] * cues[name] for name, weights in WEIGHTS.items()), np.float32
    )


def network_cues(around: Surroundings, stroke: Stroke, answer: SliceAnswer | None, is_guess: bool) -> Cues:
    lattice, axis, depth_mm = around.lattice, stroke.axis, around.depth_mm
    span_mm, deep = 2 * depth_mm + 0.4 * around.radius_mm, min(1.5, depth_mm / around.radius_mm)
    layer = int(around.clicked[axis][0])
    away_mm = abs(np.indices(lattice.shape, np.float32, sparse=True)[axis] - layer) * float(
        lattice.cell_mm[axis]
    )
    same_slice, near_slice = (away_mm == 0).astype(np.float32), np.exp(-1.5 * away_mm / span_mm)
    log_odds = np.zeros((1, 1, 1), np.float32)
    if answer:
        log_odds = answer.on(lattice) * (1 if stroke.inside else -1)
    on_layer = tuple(0 * cells if each == axis else cells for each, cells in enumerate(around.clicked))
    turned = component_at(around.open_to_change.take([layer], axis) & (log_odds > 0), on_layer)
    opinion = (
        np.zeros(lattice.shape, np.float32) if around.probability is None else log_odds_of(around.probability)
    )
    return (
        outline_cues(around)
        | _intensity_cues(around, span_mm, deep)
        | {
            "vicinity": np.exp(-((around.distance_mm / span_mm) ** 2) / 2),
            # Readers click in the middle of an error.
            "ball": (around.distance_mm < 0.99 * depth_mm).astype(np.float32),
            "way": np.clip(around.on_the_way, -3, 1),
            "shallow": around.finest_mm / depth_mm,
            "deep": deep,
            "inside": float(stroke.inside),
            "same_slice": same_slice,
            "answer": log_odds * same_slice,
            "answer_to_guess": log_odds * near_slice if is_guess else 0,
            "turned": turned * near_slice,
            "opinion": opinion,
            # Where the model is surer of its mistake than at the stroke, it is less often mistaken.
            "opinion_here": np.clip(opinion - np.median(opinion[around.clicked]), -3, 1),
        }
    )


def _intensity_cues(around: Surroundings, span_mm: float, deep: float) -> Cues:
    lattice, own_side = around.lattice, around.open_to_change
    levels, near = levels_on(around.scan, lattice), around.distance_mm < 2 * span_mm
    images = [lattice.smoothed(plane) for plane in around.scan.planes]
    squares = sum((image - np.median(image[around.clicked])) ** 2 for image in images) / len(images)
    spread = float(np.mean([image[near].std() for image in images])) / 2 or 1
    core = around.distance_mm <= 0.4 * around.depth_mm + around.finest_mm
    sides = likelihood_ratio(levels, near & ~own_side, near & own_side)
    return {
        "similar": np.exp(-squares / (2 * spread**2)),
        "sides": mean_nearby(sides, around.finest_mm, around),
        # A deep stroke lies on something with a look of its own, such as the cavity in a ring.
        "core": deep
        * likelihood_ratio(levels, core & own_side, (around.distance_mm < 1.2 * span_mm) & own_side),
    }
