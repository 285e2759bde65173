"""Fills the empty slices between those on which a label is drawn."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import Edit, label_bounds
from engine.imaging import Labels, Region


def interpolate(mask: Labels, label: int, spacing_mm: Sequence[float], axis: int) -> Edit | None:
    """The edit that fills the label's empty slices across `axis`, by shape-based interpolation."""
    if (box := label_bounds(mask, label)) is None:
        return None
    filled = mask[box] == label
    slices = np.moveaxis(filled, axis, 0)
    in_plane_mm = [spacing for other, spacing in enumerate(spacing_mm) if other != axis]
    for first, last in itertools.pairwise(np.flatnonzero(slices.any(axis=(1, 2))).tolist()):
        if last - first > 1:
            slices[first + 1 : last] = list(
                shapes_between(slices[first], slices[last], last - first, in_plane_mm)
            )
    return Edit(box, filled, label)


def shapes_between(first: Region, last: Region, steps: int, spacing_mm: Sequence[float]) -> Iterator[Region]:
    """Blends the two outlines' signed distances."""
    from scipy import ndimage

    # One shape on each slice travels from centre to centre; a plain blend would thin it on the way.
    single = all(ndimage.label(shape, np.ones((3, 3)))[1] == 1 for shape in (first, last))
    travel = np.zeros(2)
    if single:
        travel = np.subtract(ndimage.center_of_mass(last), ndimage.center_of_mass(first))
    rim = int(abs(travel).max()) + 2  # the distances must be right wherever a shift reads them
    depths = [signed_depth_mm(np.pad(shape, rim), spacing_mm) for shape in (first, last)]
    for step in range(1, steps):
        share = step / steps
        leaving = ndimage.shift(depths[0], share * travel, order=1)
        arriving = ndimage.shift(depths[1], (share - 1) * travel, order=1)
        yield ((1 - share) * leaving + share * arriving > 0)[rim:-rim, rim:-rim]


def signed_depth_mm(shape: Region, spacing_mm: Sequence[float]) -> NDArray[Any]:
    """The signed distance to the outline, positive inside."""
    from scipy.ndimage import distance_transform_edt

    return distance_transform_edt(shape, spacing_mm) - distance_transform_edt(~shape, spacing_mm)
