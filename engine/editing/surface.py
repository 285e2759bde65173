"""A mask's surface as shaded points, and a renderer for them that needs no OpenGL."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core import Progress, no_progress
from engine.editing.edits import shape_of, union
from engine.imaging import Box, Grid, Labels

MOST_LABELS = 255  # a pixel has one byte for its label
_CELLS_ACROSS = 150
_PIXELS_PER_CELL = 2
_RIM_CELLS = 4
_LEVEL = 0.5
_LIGHT = np.array([-0.35, 0.45, 0.82], np.float32)


class Surface(NamedTuple):
    """The labels' surfaces, as points with normals."""

    labels: tuple[int, ...]
    points: NDArray[np.float32]  # 3 x n, in cells from the centre, along right, anterior and superior
    normals: NDArray[np.float32]
    owners: NDArray[np.uint32]  # 1 + each point's index in `labels`
    radius_cells: float
    cells_from_voxel: NDArray[np.float64]  # 3 x 4


def build_surface(
    mask: Labels, grid: Grid, labels: Sequence[int], progress: Progress = no_progress
) -> Surface | None:
    """The surface of the first `MOST_LABELS` of these labels; None if there is nothing to show."""
    from scipy import ndimage

    found = ndimage.find_objects(mask.T, max(labels)) if labels else []
    boxes = {label: box[::-1] for label in labels[:MOST_LABELS] if (box := found[label - 1])}
    if not boxes:
        return None
    spacing_mm = np.array(grid.spacing_ijk_mm)
    cell_mm = (spacing_mm * shape_of(union(boxes.values()))).max() / _CELLS_ACROSS
    # Cells much finer than the voxels add time and no detail.
    cell_mm = max(cell_mm, spacing_mm.min() / 4, spacing_mm.max() / 12)
    parts = []
    for done, (label, box) in enumerate(boxes.items()):
        progress(done, len(boxes), "Building the surface")
        parts.append(_label_surface(mask, label, box, spacing_mm / cell_mm))
    directions = grid.affine[:3, :3] / spacing_mm
    points, normals = (directions @ np.hstack(each) for each in zip(*parts, strict=True))
    if not points.size:
        return None
    centre = (points.min(axis=1, keepdims=True) + points.max(axis=1, keepdims=True)) / 2
    points -= centre
    owners = np.repeat(np.arange(1, len(parts) + 1, dtype=np.uint32), [part[0].shape[1] for part in parts])
    radius_cells = float(np.linalg.norm(points, axis=0).max()) + 2
    cells_from_voxel = np.hstack([grid.affine[:3, :3] / cell_mm, -centre])
    return Surface(
        tuple(boxes),
        points.astype(np.float32),
        normals.astype(np.float32),
        owners,
        radius_cells,
        cells_from_voxel,
    )


def _label_surface(
    mask: Labels, label: int, box: Box, cells_per_voxel: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    from scipy import ndimage

    strides = np.maximum(1 / cells_per_voxel, 1).astype(int)
    cells_per_sample = cells_per_voxel * strides
    # The blur rounds the steps between thick slices as well as those between voxels.
    sigmas = np.maximum(0.5 * cells_per_sample.max() / cells_per_sample, 0.7)
    reach = np.ceil(2 * sigmas).astype(int)
    rims = np.ceil(_RIM_CELLS / cells_per_sample).astype(int) + reach
    sampled = mask[box][tuple(slice(None, None, stride) for stride in strides)] == label
    inside = np.pad(sampled, [(rim, rim) for rim in rims]).astype(np.float32)
    rounded = ndimage.gaussian_filter(inside, sigmas)
    # Measured against its own peak, a lesion of one voxel stays in sight.
    rounded /= ndimage.maximum_filter(rounded, 2 * reach + 1) + 1e-5
    shape = np.ceil((np.array(inside.shape) - 1) * cells_per_sample).astype(int)
    field = ndimage.affine_transform(rounded, 1 / cells_per_sample, output_shape=tuple(shape), order=1)
    solid = field > _LEVEL
    cells = np.argwhere(solid & ~ndimage.binary_erosion(solid, ndimage.generate_binary_structure(3, 2))).T
    slope = _slope(field, cells)
    # Each point moves from its cell's centre onto the surface itself, which smooths the silhouette.
    outward = (field[tuple(cells)] - _LEVEL) / np.maximum((slope**2).sum(axis=0), 1e-6)
    corner = np.array([side.start for side in box]) * cells_per_voxel - rims * cells_per_sample
    points = cells - (slope * outward).clip(-1, 1) + corner[:, None]
    normals = -_slope(ndimage.gaussian_filter(field, np.maximum(0.6 * cells_per_sample, 1.3)), cells)
    return points, normals / np.maximum(np.linalg.norm(normals, axis=0), 1e-9)


def _slope(field: NDArray[Any], cells: NDArray[Any]) -> NDArray[Any]:
    steps = np.eye(3, dtype=int)[:, :, None]
    return np.array([(field[tuple(cells + step)] - field[tuple(cells - step)]) / 2 for step in steps])


def render_surface(surface: Surface, screen_from_ras: NDArray[Any]) -> NDArray[np.uint16]:
    """A square picture: 0, or 256 x owner + brightness. The matrix's rows are right, up and nearer."""
    rotation = screen_from_ras.astype(np.float32)
    side = math.ceil(2 * surface.radius_cells * _PIXELS_PER_CELL) + 2
    right, up, near = rotation @ surface.points
    columns = (right * _PIXELS_PER_CELL + side / 2).astype(np.intp)
    rows = (side / 2 - up * _PIXELS_PER_CELL).astype(np.intp)
    lit = ((_LIGHT @ rotation) @ surface.normals).clip(0, 1)
    brightness = (50 + 165 * lit + 40 * lit**24).astype(np.uint32)
    nearness = ((near / surface.radius_cells + 1) * 32000).astype(np.uint32)
    # With nearness in the top bits, the largest number in a pixel is the point that hides the others.
    picture = np.zeros((side, side), np.uint32)
    np.maximum.at(picture.ravel(), rows * side + columns, nearness << 16 | surface.owners << 8 | brightness)
    # Each point spreads over three pixels each way, which closes the gaps between points.
    picture = np.maximum(np.maximum(picture[:-2], picture[1:-1]), picture[2:])
    picture = np.maximum(np.maximum(picture[:, :-2], picture[:, 1:-1]), picture[:, 2:])
    return picture.astype(np.uint16)
