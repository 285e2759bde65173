"""Tools on a label's islands: its connected components, in which voxels that touch at a corner are joined."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import Edit, Voxel, label_bounds, padded
from engine.imaging import Box, Labels, Region


def relabel_island(mask: Labels, voxel: Voxel, label: int) -> Edit | None:
    """Gives the island at `voxel` another label; 0 deletes it."""
    box = label_bounds(mask, int(mask[voxel])) if mask[voxel] else None
    if box is None:
        return None
    islands = _islands(mask, box, int(mask[voxel]))
    inside_box = tuple(index - side.start for index, side in zip(voxel, box, strict=True))
    return Edit(box, islands == islands[inside_box], label)


def remove_islands(
    mask: Labels, label: int, smaller_than_voxels: float, ignore_value: int | None = None
) -> Edit | None:
    return _remove(mask, label, ignore_value, lambda sizes: sizes < smaller_than_voxels)


def keep_largest(mask: Labels, label: int, ignore_value: int | None = None) -> Edit | None:
    return _remove(mask, label, ignore_value, lambda sizes: np.arange(len(sizes)) != sizes.argmax())


def _remove(
    mask: Labels, label: int, ignore_value: int | None, choose: Callable[[NDArray[Any]], Region]
) -> Edit | None:
    """Removes the islands chosen by their sizes. One that touches the unknown may go on there, and stays."""
    from scipy.ndimage import maximum_filter

    if (box := label_bounds(mask, label)) is None:
        return None
    box = padded(box, (1, 1, 1), mask.shape)
    islands = _islands(mask, box, label)
    chosen = choose(_sizes(islands))
    if ignore_value:
        chosen[islands[maximum_filter(mask[box] == ignore_value, 3)]] = False
    return Edit(box, chosen[islands], 0, only_over=label)


def _islands(mask: Labels, box: Box, label: int) -> NDArray[Any]:
    from scipy import ndimage

    return ndimage.label(label == mask[box].T, np.ones((3, 3, 3)))[0].T


def _sizes(islands: NDArray[Any]) -> NDArray[Any]:
    numbers = islands.ravel(order="K")
    return np.bincount(numbers[numbers > 0])
