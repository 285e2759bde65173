"""Tools on a label's islands: its connected components, in which voxels that touch at a corner are joined."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import Edit, Voxel, label_bounds
from engine.imaging import Box, Labels


def relabel_island(mask: Labels, voxel: Voxel, label: int) -> Edit | None:
    """Gives the island at `voxel` another label; 0 deletes it."""
    box = label_bounds(mask, int(mask[voxel])) if mask[voxel] else None
    if box is None:
        return None
    islands = _islands(mask, box, int(mask[voxel]))
    inside_box = tuple(index - side.start for index, side in zip(voxel, box, strict=True))
    return Edit(box, islands == islands[inside_box], label)


def remove_islands(mask: Labels, label: int, smaller_than_voxels: float) -> Edit | None:
    if (box := label_bounds(mask, label)) is None:
        return None
    islands = _islands(mask, box, label)
    return Edit(box, (_sizes(islands) < smaller_than_voxels)[islands], 0, only_over=label)


def keep_largest(mask: Labels, label: int) -> Edit | None:
    if (box := label_bounds(mask, label)) is None:
        return None
    islands = _islands(mask, box, label)
    return Edit(box, islands != _sizes(islands).argmax(), 0, only_over=label)


def _islands(mask: Labels, box: Box, label: int) -> NDArray[Any]:
    from scipy import ndimage

    return ndimage.label(label == mask[box].T, np.ones((3, 3, 3)))[0].T


def _sizes(islands: NDArray[Any]) -> NDArray[Any]:
    numbers = islands.ravel(order="K")
    return np.bincount(numbers[numbers > 0])
