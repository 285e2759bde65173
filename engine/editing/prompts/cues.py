"""Given that a stroke's voxels are wrong, the cues to which cells around them are wrong in the same way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing.lattice import Lattice, ScalarField, component_at
from engine.editing.prompts.inputs import ShownScan, SliceAnswer, Stroke, log_odds_of
from engine.editing.prompts.likeness import levels_on, likelihood_ratio
from engine.imaging import Region

Cues = dict[str, ScalarField | float]


class Surroundings(NamedTuple):
    """What the cues are computed from, around one stroke. Every array lies on the lattice."""

    lattice: Lattice
    clicked: tuple[NDArray[np.intp], ...]
    distance_mm: ScalarField  # from the stroke
    open_to_change: Region  # on the same side of the outline as the stroke
    depths_mm: ScalarField  # from the outline, on that side
    scan: ShownScan
    probability: ScalarField | None  # a model's, for the side that the stroke asks for
    radius_mm: float  # of the structure
    earlier: Sequence[Stroke]
    opposed_mm: ScalarField  # from the earlier strokes for the other side

    @property
    def finest_mm(self) -> float:
        return float(self.lattice.cell_mm.min())

    @property
    def depth_mm(self) -> float:
        """The stroke's distance from the outline."""
        return max(float(self.depths_mm[self.clicked].max()), self.finest_mm)

    @property
    def on_the_way(self) -> ScalarField:
        """Positive along the shortest way from the stroke to the outline."""
        detour_mm = self.distance_mm + self.depths_mm - self.depth_mm
        return (1 - detour_mm / self.finest_mm).astype(np.float32, copy=False)


def cues_to_error(around: Surroundings, stroke: Stroke, answer: SliceAnswer | None, is_guess: bool) -> Cues:
    """Every cue, by name. `answer` is the prompt network's new outline on the stroke's slice."""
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
    vicinity = np.exp(-((around.distance_mm / span_mm) ** 2) / 2)
    return (
        _shape_cues(around, stroke)
        | _history_cues(around, stroke, span_mm)
        | _intensity_cues(around, span_mm, deep)
        | {
            "vicinity": vicinity,
            "vicinity_of_guess": vicinity if is_guess else 0,
            # Readers click in the middle of an error.
            "ball": (around.distance_mm < 0.99 * depth_mm).astype(np.float32),
            "shallow": around.finest_mm / depth_mm,
            "deep": deep,
            "inside": float(stroke.inside),
            "same_slice": same_slice,
            "answer": log_odds * same_slice,
            "turned": turned * near_slice,
            "opinion": opinion,
            "opinion_nearby": _mean_nearby(opinion, 2 * around.finest_mm, around),
        }
    )


def _shape_cues(around: Surroundings, stroke: Stroke) -> Cues:
    """How each cell lies to the stroke and to the outline."""
    from scipy.ndimage import correlate1d

    across, unit_mm = ~around.open_to_change, around.depth_mm + around.finest_mm
    distance, depth = around.distance_mm / unit_mm, around.depths_mm / unit_mm
    neighbours = correlate1d(across.astype(np.float32), [1, 0, 1], stroke.axis, mode="nearest")
    return {
        "constant": 1,
        "nearness": np.exp(-(distance**2) / 2),
        "breadth": np.exp(-(distance**2) / 18) * np.float32(around.depth_mm / max(around.radius_mm, unit_mm)),
        "depth": depth,
        # Dents and gaps in an outline are more often faults than its bulges are.
        "dent": depth * _mean_nearby(across, 3 * around.finest_mm, around),
        "surrounded": _mean_nearby(across, 0.4 * around.radius_mm, around),
        "surrounded_on_slice": _mean_nearby(
            across, max(0.2 * around.radius_mm, around.finest_mm), around, stroke.axis
        ),
        # Models round off a structure's ends, which people draw as whole slices.
        "end_slice": neighbours if stroke.inside else 0,
    }


def _history_cues(around: Surroundings, stroke: Stroke, span_mm: float) -> Cues:
    """What the earlier strokes say. If all of them added, the outline is too small elsewhere too."""
    votes = [1 if each.inside == stroke.inside else -1 for each in around.earlier]
    return {
        "agreement": sum(votes) / (len(votes) + 1),
        "opposed": np.exp(-around.opposed_mm / span_mm),
    }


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
        "sides": _mean_nearby(sides, around.finest_mm, around),
        # A deep stroke lies on something with a look of its own, such as the cavity in a ring.
        "core": deep
        * likelihood_ratio(levels, core & own_side, (around.distance_mm < 1.2 * span_mm) & own_side),
    }


def _mean_nearby(
    values: ScalarField | Region, reach_mm: float, around: Surroundings, flat_axis: int | None = None
) -> ScalarField:
    from scipy.ndimage import uniform_filter

    widths = 2 * np.rint(reach_mm / around.lattice.cell_mm).astype(int) + 1
    if flat_axis is not None:
        widths[flat_axis] = 1
    return uniform_filter(values.astype(np.float32), widths)
