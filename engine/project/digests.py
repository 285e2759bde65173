"""Hashes of voxels."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Volume


def scan_digest(volume: Volume) -> str:
    """The SHA-256 of a scan's values, equal for one image in any axis order or number type."""
    ras = volume.to_ras().voxels
    digest = hashlib.sha256(repr(ras.shape).encode())
    for index in range(ras.shape[2]):
        digest.update(np.ascontiguousarray(ras[:, :, index].T, np.float32).data)
    return digest.hexdigest()


def mask_digest_and_counts(voxels: NDArray[np.unsignedinteger]) -> tuple[str, dict[int, int]]:
    """A mask's SHA-256, and its voxel count by label.

    Both look only at labelled slices, which in a large scan are few.
    """
    digest = hashlib.sha256(repr(voxels.shape).encode())
    counts: dict[int, int] = {}
    for index in range(voxels.shape[2]):
        plane = voxels[:, :, index].T
        if plane.any():
            digest.update(index.to_bytes(4) + plane.astype("<u2", order="C").tobytes())
            for value, count in zip(*np.unique(plane[plane > 0], return_counts=True), strict=True):
                counts[int(value)] = counts.get(int(value), 0) + int(count)
    return digest.hexdigest(), dict(sorted(counts.items()))
