"""A scan in small, and the smoothing resampler that fingerprints and their comparison share."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Volume

Image = NDArray[np.float32]
Vector = NDArray[np.float64]  # one number for each axis

_MOST_VOXELS = 64_000
_MOST_PIXELS = 128 * 128
_SLAB_VOXELS = 4_000_000


class ScanThumbnail(NamedTuple):
    """A standardised scan without its padding, with axes running right, anterior and superior."""

    voxels: Image
    spacing_mm: Vector
    spacing_voxels: Vector  # in the scan's own

    @classmethod
    def of(cls, scan: Volume) -> Self:
        source = _unpadded(scan.voxels)
        full, spacing_mm = np.array(source.shape), np.array(scan.grid.spacing_ijk_mm)
        most = _MOST_PIXELS if full.min() == 1 else _MOST_VOXELS
        shape, size_mm = full, spacing_mm[full > 1].min(initial=spacing_mm.max())
        while shape.prod() > most:
            size_mm *= 1.03
            shape = np.clip(np.rint(full * spacing_mm / size_mm), np.minimum(full, 4), full).astype(int)
        across, down, through = (
            weights(long, centres(0, long, short), 0.45 * math.sqrt((long / short) ** 2 - 1))
            for long, short in zip(full, shape, strict=True)
        )
        # In slabs, since the scan may be mapped from a file that is larger than memory.
        depth, offset = max(1, _SLAB_VOXELS // (full[0] * full[1])), float(source[tuple(full // 2)])
        slabs = (source[:, :, k : k + depth].T.astype(np.float32) for k in range(0, full[2], depth))
        planes = np.concatenate([down @ ((slab - offset) @ across.T) for slab in slabs])
        voxels = np.tensordot(through, planes, 1).T.astype(float)
        voxels = (voxels - voxels.mean()) / (voxels.std() or 1)
        orientation = scan.grid.orientation
        order, shrunk = list(orientation.array_axes), full / shape
        ras = np.ascontiguousarray(orientation.to_ras(voxels), np.float32)
        return cls(ras, (spacing_mm * shrunk)[order], shrunk[order])


def _unpadded(voxels: NDArray[Any]) -> NDArray[Any]:
    """A view without the blank slices around the image."""
    for axis in (2, 1, 0):
        slices = np.moveaxis(voxels, axis, 0)
        while len(slices) > 2 and slices[0].min() == slices[0].max():
            slices = slices[1:]
        while len(slices) > 2 and slices[-1].min() == slices[-1].max():
            slices = slices[:-1]
        voxels = np.moveaxis(slices, 0, axis)
    return voxels


def centres(start: float, stop: float, count: int) -> Vector:
    """The centres of `count` equal cells. Here and throughout, voxel n reaches from n to n + 1."""
    return start + (np.arange(count) + 0.5) * ((stop - start) / count)


def weights(length: int, places: NDArray[Any], sigma: float) -> Image:
    """The matrix that samples an axis at these places, under a Gaussian of `sigma` voxels."""
    inside = places.astype(np.float32).clip(0.5, length - 0.5)
    distances = inside[..., None] - np.arange(0.5, length, dtype=np.float32)
    if sigma < 0.5:  # too narrow to interpolate
        kernel = np.maximum(1 - abs(distances), 0)
    else:
        kernel = np.maximum(np.exp(np.maximum(distances**2 * float(-0.5 / sigma**2), -9)) - 2e-4, 0)
    return np.asarray(kernel / kernel.sum(axis=-1, keepdims=True), np.float32)


def sampled(voxels: Image, places: list[Vector], sigmas: Vector) -> Image:
    """The smoothed image on the lattice of these places along each axis."""
    # Each product moves the axis that it samples to the end.
    for length, along, sigma in zip(voxels.shape, places, sigmas, strict=True):
        rows = voxels.reshape(length, -1).T
        voxels = rows if length == 1 else rows @ weights(length, along, sigma).T
    return voxels.reshape([len(along) for along in places])
