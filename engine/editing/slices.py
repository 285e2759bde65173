"""Tools that work on one slice: polygon, fill, and copying from a neighbour."""

from collections.abc import Sequence

import numpy as np

from engine.editing.edits import Edit, Point, Voxel, nearest_voxel, shape_of, slice_box
from engine.imaging import Box, Labels, Region


def polygon(shape: Sequence[int], axis: int, corners: Sequence[Point]) -> tuple[Box, Region]:
    """The voxels whose centres lie inside the outline, on the first corner's slice across `axis`."""
    from skimage.draw import polygon as polygon_indices

    box = slice_box(shape, axis, nearest_voxel(corners[0])[axis])
    inside = np.zeros(shape_of(box), bool, order="F")
    plane = inside.squeeze(axis)
    rows, columns = np.delete(np.array(corners), axis, axis=1).T
    plane[polygon_indices(rows, columns, plane.shape)] = True
    return box, inside


def fill(mask: Labels, axis: int, voxel: Voxel, label: int) -> Edit:
    """Fills the patch of one label, or of background, around `voxel`. A diagonal line holds it in."""
    from scipy import ndimage

    box = slice_box(mask.shape, axis, voxel[axis])
    patches, _ = ndimage.label(mask[box] == mask[voxel])
    return Edit(box, patches == patches[(*voxel[:axis], 0, *voxel[axis + 1 :])], label)


def copy_slice(mask: Labels, axis: int, source: int, target: int, label: int) -> Edit | None:
    """Gives `label` the shape on slice `target` that it has on `source`, if it is there at all."""
    if not 0 <= source < mask.shape[axis]:
        return None
    drawn = mask[slice_box(mask.shape, axis, source)] == label
    return reshaped(mask, slice_box(mask.shape, axis, target), drawn, label) if drawn.any() else None


def reshaped(mask: Labels, box: Box, shape: Region, label: int) -> Edit:
    """The edit that gives `label` exactly `shape` within `box`. What it gives up becomes background."""
    return Edit(box, shape | (mask[box] == label), shape * np.min_scalar_type(label).type(label))
