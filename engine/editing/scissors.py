"""Scissors: erases what lies inside or outside an outline, on a slice or along the line of sight."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import Edit, Point, absolute, bounds, is_among, whole
from engine.editing.slices import polygon
from engine.imaging import Box, Labels, Region


def cut_slices(
    mask: Labels, values: Collection[int], axis: int, corners: Sequence[Point], outside: bool, in_3d: bool
) -> Edit | None:
    """Erases these labels within an outline that was drawn across `axis`: on its slice, or on every one."""
    own, inside = polygon(mask.shape, axis, corners)
    box = whole(mask.shape) if in_3d else own
    return _erasing(box, is_among(mask[box], values) & (inside != outside))


def cut_along_view(
    mask: Labels,
    values: Collection[int],
    screen_from_voxel: NDArray[Any],
    outline: NDArray[Any],
    outside: bool,
) -> Edit | None:
    """Erases the voxels of these labels that are seen within an outline [corner, xy] on the screen.

    `screen_from_voxel` is the view's 2 x 4 parallel projection.
    """
    from skimage.draw import polygon2mask

    # With an empty rim, to which everything beyond the outline's box is clipped.
    corner = np.floor(outline.min(axis=0)) - 2
    stencil = polygon2mask(np.ceil(outline.max(axis=0) - corner).astype(int) + 3, outline - corner) != outside
    last = np.subtract(stencil.shape, 1)[:, None]
    erased = is_among(mask, values)
    for index in np.flatnonzero(erased.any(axis=(0, 1))):
        plane = erased[:, :, index].T
        second, first = np.nonzero(plane)
        origin = screen_from_voxel @ (0, 0, index, 1) - corner + 0.5
        places = screen_from_voxel[:, :2] @ (first, second) + origin[:, None]
        plane[second, first] = stencil[tuple(places.clip(0, last).astype(np.intp))]
    return _erasing(whole(mask.shape), erased)


def _erasing(box: Box, erased: Region) -> Edit | None:
    used = bounds(erased)
    return Edit(absolute(used, box), erased[used], 0) if used else None
