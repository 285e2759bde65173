"""A scan's fingerprint: its thumbnail, and descriptors of the whole and of its keypoints.

Keypoints are extrema of the difference of Gaussians, as in SIFT. Each patch is flipped and transposed into
a canonical pose, so that its descriptor is the same however the scan's axes run.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Volume
from engine.project.near_copies.thumbnails import Image, ScanThumbnail, Vector, centres, sampled, weights

DESCRIPTOR_LENGTH = 64
WHOLE_DESCRIPTORS = 2  # they come first

_KEYPOINTS_BY_SCALE = (32, 24, 16, 12, 8, 4)
_SCALE_STEP = math.sqrt(2)
# A mask, or a phantom without noise, has nothing by which to tell a copy from a look-alike.
_FEWEST_GREY_LEVELS = 6


class Patches(NamedTuple):
    """Boxes in a thumbnail, with what they show."""

    descriptors: NDArray[np.int8]  # [patch, 64], of length 127
    centres: NDArray[np.float32]  # [patch, axis of the thumbnail]
    steps: NDArray[np.float32]  # [patch, axis of the thumbnail]: voxels between samples; negative if flipped
    axes: NDArray[np.int8]  # [patch, axis of the descriptor]: the thumbnail's axis


class ScanFingerprint(NamedTuple):
    """What is kept of a scan to find its copies."""

    thumbnail: NDArray[np.float16]
    patches: Patches

    @classmethod
    def of(cls, scan: Volume) -> Self:
        voxels, spacing_mm, native = ScanThumbnail.of(scan)
        shape = np.array(voxels.shape)
        lattice = tuple(slice(None, None, max(1, length // 32)) for length in scan.voxels.shape)
        if np.sort(shape)[1] < 8 or len(np.unique(scan.voxels[lattice])) < _FEWEST_GREY_LEVELS:
            none = np.zeros((0, 3), np.float32)
            return cls(
                voxels.astype("f2"),
                Patches(np.zeros((0, DESCRIPTOR_LENGTH), "i1"), none, none, none.astype("i1")),
            )
        parts = [*_whole(voxels), *_keypoints(voxels, spacing_mm)]
        # A copy may have lost its voxel size, so uneven voxels are also described as if they were cubes.
        uneven = (spacing_mm / native)[shape > 1]
        if uneven.max() > 1.2 * uneven.min():
            parts += _keypoints(voxels, native)
        return cls(voxels.astype("f2"), Patches(*map(np.concatenate, zip(*parts, strict=True))))


def _sides(voxels: Image) -> NDArray[np.int_]:
    """The samples of a patch along each axis: 4 × 4 × 4, or 8 × 8 in a picture."""
    is_long = np.array(voxels.shape) > 1
    return np.where(is_long, 4 if is_long.all() else 8, 1)


def _whole(voxels: Image) -> Iterator[Patches]:
    """The whole field of view, in its canonical pose and as it lies: a look-alike's pose may differ."""
    shape, sides = np.array(voxels.shape), _sides(voxels)
    places = [centres(0, *axis) for axis in zip(shape, sides, strict=True)]
    steps = shape / sides
    patch = sampled(voxels, places, 0.45 * steps) - 0.8 * sampled(voxels, places, steps)
    for posed in (True, False):
        yield _described(patch[None], shape[None] / 2, steps, posed)


def _keypoints(voxels: Image, spacing: Vector) -> Iterator[Patches]:
    from scipy.ndimage import maximum_filter

    shape, sides = np.array(voxels.shape), _sides(voxels)
    # The scales are the same in every scan, so that a crop shares its original's.
    finest = math.ceil(math.log(0.9 * spacing[shape > 1].min(), _SCALE_STEP))
    for level, count in enumerate(_KEYPOINTS_BY_SCALE, start=finest + (sides.max() == 8)):
        sigmas = _SCALE_STEP**level / spacing
        cells = np.clip(np.ceil(shape / sigmas * 1.1), 1, shape).astype(int)
        if np.sort(cells)[1] < 6:
            break
        places = [centres(0, *axis) for axis in zip(shape, cells, strict=True)]
        band = sampled(voxels, places, sigmas) - sampled(voxels, places, 1.6 * sigmas)
        strength = abs(band)
        is_peak = (strength == maximum_filter(strength, 3)) & (strength > 1e-3)
        # What lies at the edge is described differently once it is cropped.
        inner = tuple(slice(2, -2) if length > 6 else slice(None) for length in cells)
        peaks = np.argwhere(is_peak[inner]) + [side.start or 0 for side in inner]
        peaks = peaks[np.argsort(-strength[tuple(peaks.T)], kind="stable")[:count]]
        if not len(peaks):
            continue
        middles = (peaks + 0.5 + _vertex_offsets(strength, peaks)) * (shape / cells)
        steps = sigmas * (1.8 if sides.max() == 4 else 1.2)
        across, down, through = (
            weights(length, (middle[:, None] + centres(-side / 2, side / 2, side) * step) / size, 0)
            for length, middle, side, step, size in zip(
                cells, middles.T, sides, steps, shape / cells, strict=True
            )
        )
        rows = (across.reshape(-1, cells[0]) @ band.reshape(cells[0], -1)).reshape(len(peaks), -1, *cells[1:])
        yield _described(down[:, None] @ rows @ through.transpose(0, 2, 1)[:, None], middles, steps)


def _vertex_offsets(strength: Image, peaks: NDArray[np.intp]) -> NDArray[np.float64]:
    """Where between voxels each peak lies, from a parabola along each axis."""
    last, top, offsets = np.array(strength.shape) - 1, strength[tuple(peaks.T)], []
    for step in np.eye(3, dtype=int):
        before, after = (strength[tuple(np.clip(peaks + way * step, 0, last).T)] for way in (-1, 1))
        offsets.append((after - before) / (2 * (2 * top - before - after) + 1e-12))
    return np.column_stack(offsets)


def _described(patches: Image, middles: NDArray[np.float64], steps: Vector, posed: bool = True) -> Patches:
    """Describes patches [patch, i, j, k]. A pose has positive first moments, the largest first."""
    sides = np.array(patches.shape[1:])
    offsets = np.indices(patches.shape[1:]).reshape(3, -1).T - (sides - 1) / 2
    rows = patches.reshape(len(patches), -1).astype(float)
    # Every keypoint is a blob, and most scans are brightest in the middle, so that tells nothing.
    _, ring = np.unique((offsets**2).sum(axis=1), return_inverse=True)
    same_ring = ring[:, None] == ring
    rows -= rows @ (same_ring / same_ring.sum(axis=0))
    moments = rows @ offsets if posed else np.ones((len(rows), 3))
    axes = np.argsort(np.where(sides > 1, -abs(moments), 1), axis=1, kind="stable")
    signs = np.where((moments < 0) & (sides > 1), -1, 1)
    rows = np.array(
        [
            row.reshape(sides)[:: sign[0], :: sign[1], :: sign[2]].transpose(order).ravel()
            for row, sign, order in zip(rows, signs, axes, strict=True)
        ]
    )
    descriptors = np.rint(127 * rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12))
    return Patches(
        descriptors.astype("i1"), middles.astype("f4"), (signs * steps).astype("f4"), axes.astype("i1")
    )
