"""What can be told about a head from its intensities alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.imaging import Volume
from engine.preprocessing.brain.geometry import coarsened

_AIR_SHARE_OF_BRIGHTEST = 0.1
# Adult brains with their fluid stay under this; adult heads are nearly twice as large.
MAX_BRAIN_ML = 2300
_MIN_HEAD_WIDTH_MM = 90
_MIN_BLANK_SHARE = 0.15
_DEEPEST_SKULL_MM = 20
_SKULL_SHARE_OF_NEIGHBOURS = 0.65


def head_region(voxels_ras: NDArray[Any]) -> NDArray[np.bool_]:
    """The head: all but the air around it."""
    low, high = np.quantile(voxels_ras[::2, ::2].astype(np.float32), [0.01, 0.99])
    return _filled(voxels_ras > low + _AIR_SHARE_OF_BRIGHTEST * (high - low))


def stripped_brain(scan: Volume) -> Volume | None:
    """The brain, if the scan holds nothing else: a blank background, a brain's size, and no layer of bone."""
    ras = scan.to_ras()
    if np.median(np.multiply(ras.grid.shape_ijk, ras.grid.spacing_ijk_mm)) < _MIN_HEAD_WIDTH_MM:
        return Volume(_filled(ras.voxels != 0), ras.grid)  # a crop, too small to hold a head
    corners = ras.voxels[np.ix_(*[[0, -1]] * 3)].ravel()
    shown = ras.voxels != np.sort(corners)[3]
    if shown.mean() > 1 - _MIN_BLANK_SHARE or ras.grid.volume_ml(shown.sum()) > MAX_BRAIN_ML:
        return None
    brain = Volume(_filled(shown), ras.grid)
    return None if _has_skull(ras, brain) else brain


def _filled(region_ras: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The region with its holes filled, slice by slice, since the neck, and any slab, is open at its ends."""
    outside, _ = ndimage.label(
        np.pad(~region_ras, ((1, 1), (1, 1), (0, 0)), constant_values=True),
        ndimage.generate_binary_structure(3, 1) & [False, True, False],
    )
    return (outside != outside[0, 0])[1:-1, 1:-1]


def _has_skull(scan: Volume, region: Volume) -> bool:
    """Whether the region's outer layers hold bone.

    In every sequence, bone is a dark layer between a brighter scalp and a brighter brain.
    """
    voxels, share = coarsened(scan, 1.5), coarsened(region, 1.5)
    inside = share.voxels > 0.5
    if inside.all() or not inside.any():
        return False
    depth_mm = ndimage.distance_transform_edt(inside, share.grid.spacing_ijk_mm)[inside]
    values, layers = voxels.voxels[inside], np.minimum(depth_mm, _DEEPEST_SKULL_MM) // 2
    profile = np.array([np.median(values[layers == layer]) for layer in np.unique(layers)])
    profile -= min(0, values.min())
    outer, inner = np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1]
    return bool((profile < _SKULL_SHARE_OF_NEIGHBOURS * np.minimum(outer, inner)).any())
