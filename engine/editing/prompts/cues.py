"""Given that the clicked voxel is wrong, how likely each voxel around it is to be wrong in the same way."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing.lattice import Lattice, ScalarField
from engine.editing.prompts.inputs import ShownScan, log_odds_of
from engine.imaging import Region

# Log-odds for each cue: a logistic fit to simulated clicks on a network's drafts of two organs.
# Neither has sharp edges, so the weight of `likeness` is not fitted but set to outweigh the others.
_WEIGHTS = {
    "constant": 0.45,
    "nearness": 3.1,
    "breadth": 2.4,
    "depth": -3.5,
    "dent": 4.4,
    "corrected": 5.0,
    "facing": 0.43,
    "own_slice": 0.63,
    "model": 0.55,
    "likeness": 3.0,
}
_THICK_SLICE_RATIO = 2
_CLEAR_CONTRAST_SD = 3
_MOST_CORRECTED = 0.4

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


def odds_of_error(around: Surroundings) -> ScalarField:
    """For each cell, the log-odds that it is wrong in the same way as the stroke's voxels."""
    cues = outline_cues(around) | {
        "facing": _facing(around),
        "own_slice": _own_slice(around),
        "likeness": _likeness(around),
    }
    odds = sum(weight * cues[name] for name, weight in _WEIGHTS.items())
    # Whatever the cues say, the way from the stroke to the outline is wrong.
    return np.maximum(odds, 4 * around.on_the_way).astype(np.float32)


def outline_cues(around: Surroundings) -> Cues:
    """The cues from the outline's shape and from the project's model."""
    depths_mm, depth_mm, finest_mm = around.depths_mm, around.depth_mm, around.finest_mm
    unit_mm = depth_mm + finest_mm
    distance, depth = around.distance_mm / unit_mm, depths_mm / unit_mm
    across = 1 - mean_nearby(around.open_to_change, 3 * finest_mm, around)
    probability = (
        across if around.probability is None else mean_nearby(around.probability, 3 * finest_mm, around)
    )
    return {
        "constant": 1,
        "nearness": np.exp(-(distance**2) / 2),
        # An error that is deep for its structure is wide as well.
        "breadth": min(1, depth_mm / max(around.radius_mm, unit_mm)) * np.exp(-(distance**2) / 18),
        "depth": depth,
        # Dents and gaps in an outline are more often faults than its bulges are.
        "dent": depth * across,
        # Beside a place where the outline has already been moved off the model's, it tends to need more.
        "corrected": depth * np.clip(across - probability, -_MOST_CORRECTED, _MOST_CORRECTED),
        # A deep click shows that the model was wrong about more than the last voxel.
        "model": _model_log_odds(around) * finest_mm / depth_mm,
    }


def mean_nearby(values: ScalarField | Region, reach_mm: float, around: Surroundings) -> ScalarField:
    from scipy.ndimage import uniform_filter

    widths = 2 * np.rint(reach_mm / around.lattice.cell_mm).astype(int) + 1
    return uniform_filter(values.astype(np.float32), widths)


def _facing(around: Surroundings) -> ScalarField:
    """1 where the outline faces the way it does at the stroke, and -1 on the structure's far side."""
    from scipy.ndimage import correlate1d

    cell_mm = around.lattice.cell_mm
    smooth = mean_nearby(around.depths_mm, 3 * cell_mm.min(), around)
    normals = np.stack([correlate1d(smooth, [-1 / mm, 0, 1 / mm], axis) for axis, mm in enumerate(cell_mm)])
    normals /= np.linalg.norm(normals, axis=0) + 1e-6
    return np.tensordot(np.moveaxis(normals, 0, -1)[around.clicked], normals, axes=1).max(axis=0)


def _own_slice(around: Surroundings) -> ScalarField | float:
    """1 on the stroke's slices if they are thick: thick slices are outlined, and go wrong, one at a time."""
    lattice = around.lattice
    spacing_mm = lattice.cell_mm / lattice.strides
    if spacing_mm.max() < _THICK_SLICE_RATIO * spacing_mm.min():
        return 0
    axis = int(spacing_mm.argmax())
    indices = np.indices(lattice.shape, sparse=True)[axis]
    return np.isin(indices, around.clicked[axis]).astype(np.float32)


def _model_log_odds(around: Surroundings) -> ScalarField | float:
    """The model's log-odds for the side that the stroke asks for.

    Without a model, it is as if one were fairly sure of the outline that is drawn.
    """
    if around.probability is None:
        return -4
    return np.minimum(log_odds_of(around.probability), 0)


def _likeness(around: Surroundings) -> ScalarField | float:
    """Similarity of intensity: above 0 if like the clicked place, below if like the rest of its side.

    It counts only where the two are clearly apart, so an outline snaps to a real edge and not to texture.
    """
    image = around.lattice.smoothed(around.scan.grey)
    side = image[around.open_to_change]
    if not side.size:
        return 0
    clicked, usual = np.median(image[around.clicked]), np.median(side)
    contrast = abs(clicked - usual)
    if not contrast:
        return 0
    spread = max(1.4826 * np.median(abs(side - usual)), contrast / 100)
    clarity = np.clip(contrast / spread / _CLEAR_CONTRAST_SD - 1, 0, 1)
    return clarity * np.clip(2 * (abs(image - usual) - abs(image - clicked)) / contrast, -2, 1)
