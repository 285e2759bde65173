"""Finds a structure around a click from the image alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing.lattice import Lattice, ScalarField, VoxelIndices, component_at
from engine.imaging import Box, Region

_REACHES_VOXELS = (7, 16, 36, 80, 190)
_MOST_CELLS = 36_000
_LEVEL_QUANTILES = np.geomspace(0.0005, 0.6, 20)
# What the far edge of the lattice costs, against the typical difference in intensity: it closes leaks.
_DISTANCE_COST = 1.0
# An edge is clear if it is this many times the usual difference between neighbours.
_CLEAR_EDGE = 7.0
_SPECK_CELLS = 10
_TINY = 1e-6


class Grown(NamedTuple):
    """A region grown from a click, and whether it ends at a clear edge."""

    box: Box
    region: Region
    has_clear_edge: bool


class _Candidate(NamedTuple):
    """One region that might be the structure, with the clarity of its edge."""

    clarity: float
    lattice: Lattice
    margin: ScalarField  # positive inside
    region: Region


def grow_from(
    scan: NDArray[Any], spacing_mm: Sequence[float], inside: VoxelIndices, outside: VoxelIndices
) -> Grown | None:
    """The smallest structure around the stroke with a clear edge; failing that, a patch to build on."""
    from scipy.ndimage import binary_fill_holes

    chosen: _Candidate | None = None
    for reach_voxels in _REACHES_VOXELS:
        found = _sharpest(scan, spacing_mm, inside, outside, reach_voxels * min(spacing_mm))
        if found and (chosen is None or found.clarity >= _clarity_to_beat(chosen)):
            chosen = found
        # A single slice is quick to search, so a far clearer edge further out still has its turn.
        if chosen and chosen.clarity >= _CLEAR_EDGE and min(scan.shape) > 1:
            break
    if chosen is None:
        return None
    size = np.maximum(abs(chosen.margin), _TINY)
    fine = chosen.lattice.where_positive(np.where(binary_fill_holes(chosen.region), size, -size))
    return Grown(*fine, chosen.clarity >= _CLEAR_EDGE) if fine else None


def _clarity_to_beat(chosen: _Candidate) -> float:
    return 2 * chosen.clarity if chosen.clarity >= _CLEAR_EDGE else _CLEAR_EDGE


def _sharpest(
    scan: NDArray[Any],
    spacing_mm: Sequence[float],
    inside: VoxelIndices,
    outside: VoxelIndices,
    reach_mm: float,
) -> _Candidate | None:
    """Of the regions within reach that look like the clicked place, the one with the sharpest edge."""
    lattice = Lattice.around(inside, reach_mm, scan.shape, spacing_mm, _MOST_CELLS)
    image, seeds = lattice.smoothed(scan), lattice.cells(inside)
    steps = abs(np.diff(image, axis=int(np.argmax(image.shape))))
    if not steps.any():
        return None
    texture = float(np.median(steps[steps > 0]))  # a stripped skull or padding has none
    low, high = np.quantile(image[seeds], (0.1, 0.9))
    unlike = np.maximum(0, np.maximum(low - image, image - high)).astype(np.float32)
    distance_mm = lattice.distance_mm(inside)
    cost = unlike + _DISTANCE_COST * (np.median(unlike) or unlike.mean() or 1) * distance_mm / reach_mm
    allowed = distance_mm <= lattice.distance_mm(outside)
    rim = distance_mm > reach_mm - lattice.cell_mm.min()
    best = None
    for level in np.quantile(cost, _LEVEL_QUANTILES, method="higher"):
        region = component_at((cost <= level) & allowed, seeds)
        if (region & rim).any():
            break
        if (clarity := _edge_sharpness(region, unlike) / texture) > (best.clarity if best else 0):
            best = _Candidate(clarity, lattice, level - cost, region)
    return best


def _edge_sharpness(region: Region, unlike: ScalarField) -> float:
    """The mean step outward across the region's faces, with specks and ragged outlines counting for less."""
    steps, faces = 0.0, 0
    for axis in range(3):
        leaving = -np.diff(region.view(np.int8), axis=axis)
        steps += float((leaving * np.diff(unlike, axis=axis)).sum())
        faces += int(np.count_nonzero(leaving))
        if region.shape[axis] > 1:  # where the scan ends, there is no edge to see
            faces += int(np.count_nonzero(region.take([0, -1], axis)))
    if not faces:
        return 0
    cells = int(np.count_nonzero(region))
    roundness = min(1, 7.3 * cells ** (2 / 3) / faces)  # 1 for a ball of voxels
    return steps / faces * roundness**0.5 * cells / (cells + _SPECK_CELLS)
