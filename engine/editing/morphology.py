"""Tools that reshape a whole label. They take only background, never another label's voxels."""

import math
from collections.abc import Sequence

import numpy as np

from engine.editing.edits import Edit, label_bounds, padded
from engine.editing.slices import reshaped
from engine.imaging import Box, Labels, Region

_ROUNDING = 1.0001  # a voxel at exactly the distance counts, whatever the header's last digits say


def fill_holes(mask: Labels, label: int) -> Edit | None:
    from scipy import ndimage

    if (box := label_bounds(mask, label)) is None:
        return None
    # A scan of one slice has holes too, so an axis of length one is not a way out.
    rim = [(1, 1) if size > 1 else (0, 0) for size in mask.shape[::-1]]
    spaces, _ = ndimage.label(np.pad(label != mask[box].T, rim, constant_values=True))
    inner = tuple(slice(1, -1) if before else slice(None) for before, _ in rim)
    return Edit(box, (spaces[inner] != spaces[0, 0, 0]).T, label, only_over=0)


def grow(mask: Labels, label: int, spacing_mm: Sequence[float], distance_mm: float) -> Edit | None:
    if (box := _surroundings(mask, label, spacing_mm, distance_mm)) is None:
        return None
    return Edit(box, _within(mask[box] == label, spacing_mm, distance_mm), label, only_over=0)


def shrink(mask: Labels, label: int, spacing_mm: Sequence[float], distance_mm: float) -> Edit | None:
    """The edge of the scan is not the edge of the organ, so nothing shrinks away from it."""
    if (box := _surroundings(mask, label, spacing_mm, distance_mm)) is None:
        return None
    return Edit(box, _within(mask[box] != label, spacing_mm, distance_mm), 0, only_over=label)


def smooth(mask: Labels, label: int, spacing_mm: Sequence[float], sigma_mm: float) -> Edit | None:
    from scipy import ndimage

    if (box := _surroundings(mask, label, spacing_mm, 2 * sigma_mm)) is None:
        return None
    old = mask[box]
    sigmas = [sigma_mm / spacing for spacing in spacing_mm[::-1]]
    share = ndimage.gaussian_filter((old == label).T, sigmas, output=np.float32, mode="nearest").T
    return reshaped(mask, box, (share >= 0.5) & ((old == 0) | (old == label)), label)


def _surroundings(mask: Labels, label: int, spacing_mm: Sequence[float], margin_mm: float) -> Box | None:
    box = label_bounds(mask, label)
    return box and padded(box, (math.ceil(margin_mm / spacing) for spacing in spacing_mm), mask.shape)


def _within(region: Region, spacing_mm: Sequence[float], distance_mm: float) -> Region:
    """A distance transform that looks no further than it must: several times lighter than a full one."""
    limit_mm = distance_mm * _ROUNDING
    squared = np.where(region, np.float32(0), np.float32(np.inf))
    for axis, spacing in enumerate(spacing_mm):
        source = np.moveaxis(squared, axis, 0)
        nearest = source.copy(order="K")
        for shift in range(1, min(int(limit_mm / spacing) + 1, len(source))):
            step = (shift * spacing) ** 2
            np.minimum(nearest[shift:], source[:-shift] + step, out=nearest[shift:])
            np.minimum(nearest[:-shift], source[shift:] + step, out=nearest[:-shift])
        squared = np.moveaxis(nearest, 0, axis)
    return squared <= limit_mm**2
