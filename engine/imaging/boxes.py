"""Bounding boxes: the part of a mask that is in use. Working there keeps large, sparse masks fast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = tuple[slice, ...]

NOWHERE: Box = (slice(0, 0),) * 3


def bounding_box(voxels: NDArray[Any]) -> Box:
    """The smallest box around everything that is not zero."""
    box = [slice(None)] * voxels.ndim
    # The slowest axis first: it is the cheapest to scan, and it shrinks the scans that follow.
    for axis in np.argsort(np.abs(voxels.strides))[::-1]:
        others = tuple(other for other in range(voxels.ndim) if other != axis)
        # NumPy scans a flipped view several times as slowly, and the order along these axes does not matter.
        part = np.flip(voxels[tuple(box)], tuple(other for other in others if voxels.strides[other] < 0))
        used = np.flatnonzero(part.any(axis=others))
        if not used.size:
            return NOWHERE[: voxels.ndim]
        box[axis] = slice(int(used[0]), int(used[-1]) + 1)
    return tuple(box)


def shifted(box: Box, offsets: list[int]) -> Box:
    return tuple(slice(side.start + by, side.stop + by) for side, by in zip(box, offsets, strict=True))


def label_values(voxels: NDArray[Any]) -> list[int]:
    """The labels that occur, without the background."""
    used = voxels[bounding_box(voxels)].ravel(order="K")
    run_starts = np.concatenate([used[:1], used[1:][used[1:] != used[:-1]]])
    return [value for value in np.unique(run_starts).tolist() if value]
