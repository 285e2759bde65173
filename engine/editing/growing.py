"""Finds a structure around a click from the image alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import Box, Region
from engine.editing.lattice import Field, Lattice, Voxels, piece_at

_REACHES_VOXELS = (12, 30, 75, 190)
_MOST_CELLS = 36_000
_LEVEL_QUANTILES = np.geomspace(0.0005, 0.6, 20)
# What the far edge of the lattice costs, against the typical difference in intensity: it closes leaks.
_DISTANCE_COST = 1.0


def grow_from(
    scan: NDArray[Any], spacing_mm: Sequence[float], inside: Voxels, outside: Voxels
) -> tuple[Box, Region] | None:
    """Of all regions that look like the clicked place, at four scales, the one with the sharpest edge."""
    from scipy.ndimage import binary_fill_holes

    best: tuple[float, Lattice, Field, Region] | None = None
    for reach_voxels in _REACHES_VOXELS:
        reach_mm = reach_voxels * min(spacing_mm)
        lattice = Lattice.around(inside, reach_mm, scan.shape, spacing_mm, _MOST_CELLS)
        image, seeds = lattice.smoothed(scan), lattice.cells(inside)
        low, high = np.quantile(image[seeds], (0.1, 0.9))
        unlike = np.maximum(0, np.maximum(low - image, image - high)).astype(np.float32)
        distance_mm = lattice.distance_mm(inside)
        cost = unlike + _DISTANCE_COST * (np.median(unlike) or unlike.mean() or 1) * distance_mm / reach_mm
        allowed = distance_mm <= lattice.distance_mm(outside)
        rim = distance_mm > reach_mm - lattice.cell_mm.min()
        for level in np.quantile(cost, _LEVEL_QUANTILES, method="higher"):
            region = piece_at((cost <= level) & allowed, seeds)
            if (region & rim).any():
                break
            if (sharpness := _edge_sharpness(region, unlike)) > (best[0] if best else 0):
                best = (sharpness, lattice, level - cost, region)
        if tuple(side.stop - side.start for side in lattice.box) == scan.shape:
            break
    if best is None:
        return None
    _, lattice, margin, region = best
    tiny = np.float32(1e-6)
    size = np.maximum(abs(margin), tiny)
    return lattice.where_positive(np.where(binary_fill_holes(region), size, -size))


def _edge_sharpness(region: Region, unlike: Field) -> float:
    """The mean step outward across the region's faces, with ragged outlines counting for less."""
    steps, faces = 0.0, 0
    for axis in range(3):
        leaving = -np.diff(region.view(np.int8), axis=axis)
        steps += float((leaving * np.diff(unlike, axis=axis)).sum())
        faces += np.count_nonzero(leaving)
    if not faces:
        return 0
    roundness = min(1, 7.3 * np.count_nonzero(region) ** (2 / 3) / faces)  # 1 for a ball of voxels
    return steps / faces * roundness**0.5
