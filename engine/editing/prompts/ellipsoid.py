"""The first guess at what a box holds: an ellipsoid that touches its faces, and slants as the image does."""

import numpy as np

from engine.editing.edits import shape_of
from engine.editing.lattice import Lattice, ScalarField
from engine.editing.prompts.likeness import Levels
from engine.imaging import Box

# Texture turns every way, so the edges in a box slant less than its structure does.
_SLANT_GAIN = 1.5
_MOST_CORRELATION, _LEAST_VARIANCE = 0.6, 0.15


def offsets_along_axes(lattice: Lattice, box: Box) -> list[ScalarField]:
    """Along each axis, the cells' offset from the box's centre, which is -1 and 1 at its faces."""
    return [
        ((2 * places + 1 - side.start - side.stop) / (side.stop - side.start)).astype(np.float32)
        for places, side in zip(lattice.positions, box, strict=True)
    ]


def offsets_from(lattice: Lattice, box: Box) -> ScalarField:
    """The same offsets as one array, with a last axis for the three."""
    return np.stack(np.broadcast_arrays(*offsets_along_axes(lattice, box)), axis=-1)


def ellipsoid_radius(lattice: Lattice, box: Box, levels: Levels) -> ScalarField:
    """Each cell's distance from the box's centre, which is 1 on the ellipsoid.

    An ellipsoid touches every face if its matrix is a correlation matrix. This one comes from the inverse
    of the structure tensor, since a structure is long in the direction that its edges do not face.
    """
    axes = [axis for axis, count in enumerate(lattice.shape) if count > 1]
    offsets = offsets_from(lattice, box)[..., axes]
    image, inside = (
        lattice.blurred(np.mean(levels, axis=0), 0.8 * lattice.cell_mm.min()),
        (offsets**2).sum(-1) < 1,
    )
    slopes = np.zeros((int(inside.sum()), len(axes)))
    for column, axis in enumerate(axes):
        slopes[:, column] = (
            np.gradient(image, axis=axis)[inside] * shape_of(box)[axis] / lattice.strides[axis]
        )
    normals, upright = slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-3), np.eye(len(axes))
    spread = np.linalg.inv(normals.T @ normals + upright)
    slant = spread / np.sqrt(np.outer(spread.diagonal(), spread.diagonal())) - upright
    variances, directions = np.linalg.eigh(
        upright + np.clip(_SLANT_GAIN * slant, -_MOST_CORRELATION, _MOST_CORRELATION)
    )
    scaled = directions / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    return np.linalg.norm(offsets @ scaled.astype(np.float32), axis=-1)
