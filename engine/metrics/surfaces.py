"""Distances between two masks' surfaces, as MONAI defines them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Region

DEFAULT_TOLERANCE_MM = 2.0
# Rounding in a header's voxel size must not push a whole voxel's distance past the tolerance.
_SLACK_MM = 1e-4
# One query of a tree costs about as much as this many voxels of a distance map.
_VOXELS_PER_QUERY = 30


class SurfaceScores(NamedTuple):
    """The 95th-percentile Hausdorff distance and the surface Dice of one label."""

    hd95_mm: float | None  # None where either mask is empty: there is nothing to measure to
    surface_dice: float | None  # None where both are


def compare_surfaces(
    predicted: Region,
    reference: Region,
    spacing_mm: Sequence[float],
    tolerance_mm: float = DEFAULT_TOLERANCE_MM,
) -> SurfaceScores:
    """HD95 and surface Dice. It is quickest on arrays that are cut to the box around both regions."""
    if not (predicted.any() and reference.any()):
        return SurfaceScores(None, 0.0 if predicted.any() or reference.any() else None)
    predicted_edge, reference_edge = _surface(predicted), _surface(reference)
    both_ways = (
        _distances_mm(predicted_edge, reference_edge, spacing_mm),
        _distances_mm(reference_edge, predicted_edge, spacing_mm),
    )
    return SurfaceScores(
        hd95_mm=max(float(np.percentile(distances, 95)) for distances in both_ways),
        surface_dice=float(np.mean(np.concatenate(both_ways) <= tolerance_mm + _SLACK_MM)),
    )


def _surface(region: Region) -> Region:
    """The voxels that have a face on the outside."""
    inner = np.zeros_like(region)
    core = (slice(1, -1),) * region.ndim
    inner[core] = True
    for axis in range(region.ndim):
        for side in (slice(None, -2), slice(2, None)):
            inner[core] &= region[(*core[:axis], side, *core[axis + 1 :])]
    return region & ~inner


def _distances_mm(start: Region, goal: Region, spacing_mm: Sequence[float]) -> NDArray[np.float64]:
    """The distance from each voxel of `start` to the nearest of `goal`, in no particular order."""
    from scipy.ndimage import distance_transform_edt
    from scipy.spatial import KDTree

    apart = _indices(start & ~goal)
    if len(apart) * _VOXELS_PER_QUERY > start.size:
        nearest = distance_transform_edt(~goal, spacing_mm, return_distances=False, return_indices=True)
        distances = np.linalg.norm((nearest[(slice(None), *apart.T)].T - apart) * spacing_mm, axis=1)
    else:
        tree = KDTree(_indices(goal) * spacing_mm, leafsize=32, balanced_tree=False, compact_nodes=False)
        distances = tree.query(apart * spacing_mm)[0]
    return np.pad(distances, (0, int(np.count_nonzero(start)) - len(apart)))


def _indices(region: Region) -> NDArray[np.intp]:
    """The same as `np.argwhere`, which takes ten times as long on a sparse volume."""
    return np.stack(np.unravel_index(np.flatnonzero(region), region.shape), axis=1)
