"""Resizes arrays along their own axes, keeping the field of view."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.imaging import NOWHERE, Box, Shape, bounding_box

_SLAB_DEPTH = 16


def used_box(voxels: NDArray[Any]) -> Box | None:
    """The bounding box; None if every voxel is zero."""
    box = bounding_box(voxels)
    return None if box == NOWHERE else box


def resize(voxels_zyx: NDArray[Any], shape_zyx: Shape) -> NDArray[np.float32]:
    """Resizes by linear interpolation, which averages where it shrinks."""
    if voxels_zyx.shape == shape_zyx:
        return voxels_zyx.astype(np.float32, order="C")
    return _apply(voxels_zyx, [_weights(*sizes) for sizes in zip(voxels_zyx.shape, shape_zyx, strict=True)])


def most_likely_classes(probabilities: NDArray[np.uint8], shape_zyx: Shape) -> NDArray[np.uint8]:
    """Resizes [class, z, y, x] probabilities (0 to 255) and takes the likeliest class at each voxel."""
    classes = np.zeros(shape_zyx, np.uint8)
    # Where the background has over half, nothing can beat it; in a large scan that is nearly everywhere.
    contested = used_box(probabilities[0] < 128)
    if contested is None:
        return classes
    if probabilities.shape[1:] == shape_zyx:
        classes[contested] = probabilities[(slice(None), *contested)].argmax(axis=0)
        return classes
    weights = [_weights(*sizes) for sizes in zip(probabilities.shape[1:], shape_zyx, strict=True)]
    depth, rows, columns = (_reach(each[:, span]) for each, span in zip(weights, contested, strict=True))
    for top in range(depth.start, depth.stop, _SLAB_DEPTH):
        target = (slice(top, min(top + _SLAB_DEPTH, depth.stop)), rows, columns)
        source = tuple(_reach(each[span].T) for each, span in zip(weights, target, strict=True))
        local = [each[to, of] for each, to, of in zip(weights, target, source, strict=True)]
        best = _apply(probabilities[0][source], local)
        for index in range(1, len(probabilities)):
            if probabilities[index][source].any():
                score = _apply(probabilities[index][source], local)
                classes[target][score > best] = index
                np.maximum(best, score, out=best)
    return classes


def resize_classes(
    classes_zyx: NDArray[np.uint8], shape_zyx: Shape, unknown_class: int | None = None
) -> NDArray[np.uint8]:
    """Resizes a class map. Each new voxel takes the class that fills most of its known part."""
    if classes_zyx.shape == shape_zyx:
        return classes_zyx
    weights = [_weights(*sizes) for sizes in zip(classes_zyx.shape, shape_zyx, strict=True)]
    resized = np.zeros(shape_zyx, np.uint8)
    best, filled = np.zeros(shape_zyx, np.float32), np.zeros(shape_zyx, np.float32)
    unknown = None
    for index in range(1, int(classes_zyx.max()) + 1):
        region = classes_zyx == index
        if source := used_box(region):
            target = tuple(_reach(each[:, span]) for each, span in zip(weights, source, strict=True))
            local = [each[to, of] for each, to, of in zip(weights, target, source, strict=True)]
            share = _apply(region[source], local)
            filled[target] += share
            if index == unknown_class:
                # However far the scan shrinks, a lone drawn slice stays known.
                shrinkage = max(1, *np.divide(classes_zyx.shape, shape_zyx))
                unknown = target, 1 - share < 0.5 / shrinkage
            else:
                resized[target][share > best[target]] = index
                np.maximum(best[target], share, out=best[target])
    resized[1 - filled > best] = 0
    if unknown and unknown_class:
        resized[unknown[0]][unknown[1]] = unknown_class
    return resized


def _weights(old_size: int, new_size: int) -> NDArray[np.float32]:
    """Interpolation weights [new, old]: a triangle as wide as the coarser of the two voxels."""
    ratio = old_size / new_size
    centres = np.clip((np.arange(new_size) + 0.5) * ratio - 0.5, 0, old_size - 1)
    weights = np.maximum(0, 1 - abs(np.arange(old_size) - centres[:, None]) / max(1, ratio))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _reach(weights: NDArray[np.float32]) -> slice:
    rows = np.flatnonzero(weights.any(axis=1))
    return slice(int(rows[0]), int(rows[-1]) + 1)


def _apply(voxels_zyx: NDArray[Any], weights: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    along_z, along_y, along_x = weights
    planes = np.empty((len(voxels_zyx), len(along_y), len(along_x)), np.float32)
    # Plane by plane, so that a large scan is never held whole as floats.
    for plane, resized in zip(voxels_zyx, planes, strict=True):
        resized[:] = along_y @ plane.astype(np.float32) @ along_x.T
    return np.tensordot(along_z, planes, axes=1)
