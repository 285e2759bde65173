"""Given that the clicked voxel is wrong, how likely each voxel around it is to be wrong in the same way."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import Region
from engine.editing.lattice import Field, Lattice

# Log-odds for each cue: a logistic fit to simulated clicks on a network's drafts of two organs.
_WEIGHTS = {
    "constant": 2.6,
    "distance": -0.15,
    "nearness": 2.0,
    "depth": -3.0,
    "facing": 0.75,
    "exposure": -1.5,
    "own_slice": 1.0,
    "model": 0.3,
    "unlike": -0.02,
    "far": -0.1,
}
_THICK_SLICE_RATIO = 2
_SUREST = 0.998


class Surroundings(NamedTuple):
    """Every array lies on the lattice."""

    lattice: Lattice
    clicked: tuple[NDArray[np.intp], ...]
    distance_mm: Field  # from the stroke
    open_to_change: Region  # on the same side of the outline as the stroke
    image: Field
    probability: Field | None  # a model's, for the side that the stroke asks for
    radius_mm: float  # of the structure


def odds_of_error(around: Surroundings) -> Field:
    from scipy.ndimage import distance_transform_edt

    cell_mm = around.lattice.cell_mm
    if around.open_to_change.all():
        depths_mm = np.full_like(around.distance_mm, around.radius_mm)
    else:
        depths_mm = distance_transform_edt(around.open_to_change, cell_mm).astype(np.float32)
    depth_mm = float(depths_mm[around.clicked].max())
    cues = _cues(around, depths_mm, depth_mm)
    odds = sum(weight * cues[name] for name, weight in _WEIGHTS.items())
    # Whatever the cues say, the way from the stroke to the outline is wrong.
    on_the_way = depth_mm + cell_mm.min() - around.distance_mm - depths_mm
    return np.maximum(odds, 4 * on_the_way / cell_mm.min()).astype(np.float32)


def _cues(around: Surroundings, depths_mm: Field, depth_mm: float) -> dict[str, Field | float]:
    from scipy.ndimage import uniform_filter

    cell_mm = around.lattice.cell_mm
    unit_mm = depth_mm + float(cell_mm.min())
    distance = around.distance_mm / unit_mm
    widths = 2 * np.rint(1.7 * (depth_mm + 0.1 * around.radius_mm) / cell_mm).astype(int) + 1
    return {
        "constant": 1,
        "distance": distance,
        "far": around.distance_mm / max(around.radius_mm, unit_mm),
        "nearness": np.exp(-(distance**2) / 2),
        "depth": depths_mm / unit_mm,
        "facing": _facing(around, depths_mm),
        # Low in a dent or a gap of the outline, which is more often a fault than a bulge is.
        "exposure": uniform_filter(around.open_to_change.astype(np.float32), widths),
        "own_slice": _own_slice(around),
        "model": _model_log_odds(around),
        "unlike": _unlike(around),
    }


def _facing(around: Surroundings, depths_mm: Field) -> Field:
    """1 where the outline faces the way it does at the stroke, and -1 on the structure's far side."""
    from scipy.ndimage import correlate1d, uniform_filter

    cell_mm = around.lattice.cell_mm
    smooth = uniform_filter(depths_mm, 2 * np.rint(3 * cell_mm.min() / cell_mm).astype(int) + 1)
    normals = np.stack([correlate1d(smooth, [-1 / mm, 0, 1 / mm], axis) for axis, mm in enumerate(cell_mm)])
    normals /= np.linalg.norm(normals, axis=0) + 1e-6
    return np.tensordot(normals[(slice(None), *around.clicked)].T, normals, axes=1).max(axis=0)


def _own_slice(around: Surroundings) -> Field | float:
    """Thick slices are outlined, and go wrong, one at a time."""
    lattice = around.lattice
    spacing_mm = lattice.cell_mm / lattice.strides
    if spacing_mm.max() < _THICK_SLICE_RATIO * spacing_mm.min():
        return 0
    axis = int(spacing_mm.argmax())
    indices = np.ogrid[tuple(map(slice, lattice.shape))][axis]
    return np.isin(indices, around.clicked[axis]).astype(np.float32)


def _model_log_odds(around: Surroundings) -> Field | float:
    """Without a model, as if one were fairly sure of the outline that is drawn."""
    if around.probability is None:
        return -4
    probability = np.clip(around.probability, 1 - _SUREST, 0.5)
    return np.log(probability / (1 - probability))


def _unlike(around: Surroundings) -> Field:
    """In units of the image's texture: a clear edge stops the change, and a faint one hardly does."""
    image = around.image
    steps = abs(np.diff(image, axis=int(np.argmax(image.shape))))
    texture = (np.median(steps) if steps.size else 0) or steps.max(initial=0) / 100 or 1
    return abs(image - np.median(image[around.clicked])) / texture
