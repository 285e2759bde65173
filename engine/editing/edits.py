"""What a tool proposes, and the boxes that keep its work local."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Box, Labels, Region

Voxel = tuple[int, ...]
Point = tuple[float, ...]  # in voxel indices; a voxel's centre is a whole number

PLANE_NAMES = ("sagittal", "coronal", "axial")  # by the RAS axis that they cut


class Edit(NamedTuple):
    """A proposed change to a mask. Only `MaskEditor.apply` carries it out, within the label locks."""

    box: Box
    where: Region
    values: int | Labels  # one label, or one for each voxel of the box
    only_over: int | None = None  # leaves every other label alone
    is_exact: bool = False  # what it erases becomes background, even inside a region


def nearest_voxel(point: Point) -> Voxel:
    return tuple(math.floor(coordinate + 0.5) for coordinate in point)


def contains(shape: Sequence[int], voxel: Voxel) -> bool:
    return all(0 <= index < size for index, size in zip(voxel, shape, strict=True))


def whole(shape: Sequence[int]) -> Box:
    """The box that covers an array of this shape."""
    return tuple(slice(0, size) for size in shape)


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def with_side(box: Box, axis: int, start: int, stop: int) -> Box:
    """The box with another range along one axis."""
    return (*box[:axis], slice(start, stop), *box[axis + 1 :])


def slice_box(shape: Sequence[int], axis: int, index: int) -> Box:
    """The box of one slice across `axis`."""
    return with_side(whole(shape), axis, index, index + 1)


def union(boxes: Iterable[Box]) -> Box:
    """The smallest box around all these; an empty tuple if there are none."""
    return tuple(
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*boxes, strict=True)
    )


def intersection(first: Box, second: Box) -> Box:
    """The box that both hold. If there is none, a side has no positive length."""
    return tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True)
    )


def box_around(voxels: NDArray[np.intp]) -> Box:
    """The bounding box of voxel indices [n, axis]."""
    return tuple(slice(int(side.min()), int(side.max()) + 1) for side in voxels.T)


def relative(box: Box, outer: Box) -> Box:
    """The box, counted from the corner of `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def absolute(box: Box, outer: Box) -> Box:
    """The inverse of `relative`."""
    return tuple(slice(a.start + b.start, a.stop + b.start) for a, b in zip(box, outer, strict=True))


def padded(box: Box, margins: Iterable[int], shape: Sequence[int]) -> Box:
    """The box with a margin along each axis, kept within `shape`."""
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, size))
        for side, margin, size in zip(box, margins, shape, strict=True)
    )


def bounds(voxels: NDArray[Any]) -> Box | None:
    """The smallest box around everything that is not zero; None if all is zero."""
    sides = []
    for axis in range(voxels.ndim):
        used = np.flatnonzero(voxels.any(axis=tuple(other for other in range(voxels.ndim) if other != axis)))
        if not used.size:
            return None
        sides.append(slice(int(used[0]), int(used[-1]) + 1))
    return tuple(sides)


def written_in(edit: Edit, box: Box) -> Labels:
    """The values that an edit would write within `box`, and 0 where it writes none."""
    values = np.zeros(shape_of(box), np.uint16)
    shared = intersection(edit.box, box)
    if min(shape_of(shared)) > 0:
        own, shape = relative(shared, edit.box), shape_of(edit.box)
        values[relative(shared, box)] = (
            np.broadcast_to(edit.where, shape)[own] * np.broadcast_to(edit.values, shape)[own]
        )
    return values


def is_among(labels: Labels, values: Collection[int]) -> Region:
    """Where the labels hold one of these values. For a few values it is much quicker than `np.isin`."""
    found = np.zeros_like(labels, bool)
    for value in values:
        found |= labels == value
    return found


def label_bounds(mask: Labels, label: int) -> Box | None:
    """A label's bounding box, or None.

    It goes slice by slice, so a large scan needs no second array of its size.
    """
    found = ((bounds(mask[:, :, index] == label), index) for index in range(mask.shape[2]))
    return union((*box, slice(index, index + 1)) for box, index in found if box) or None
