"""Moves voxels from one grid to another by world position."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.imaging.boxes import bounding_box
from engine.imaging.grid import Grid, rounding_mm
from engine.imaging.volume import Volume

_TOLERANCE_VOXELS = 0.05
# Halfway between two voxels, rounding noise in a header must not decide which is nearer.
_TIE_BREAK_VOXELS = 1e-3


def resample_scan(volume: Volume, grid: Grid) -> Volume:
    """The scan on `grid`, by linear interpolation. What it does not cover gets its lowest value."""
    source, target = volume.to_ras(), grid.to_ras()
    if source.grid.matches(target):
        return Volume(grid.orientation.from_ras(source.voxels), grid)

    from scipy import ndimage

    voxels = ndimage.affine_transform(
        source.voxels,
        np.linalg.inv(source.grid.affine) @ target.affine,
        output_shape=target.shape_ijk,
        output=np.float32,
        order=1,
        mode="grid-constant",
        cval=float(source.voxels.min()),
    )
    return Volume(grid.orientation.from_ras(voxels), grid)


def resample_mask(volume: Volume, grid: Grid) -> Volume:
    """The mask on `grid`, by nearest neighbour. What it does not cover is background."""
    # Working in RAS order makes ties fall the same way however the files store their axes.
    source, target = volume.to_ras(), grid.to_ras()
    if source.grid.matches(target):
        return Volume(grid.orientation.from_ras(source.voxels), grid)

    result = np.zeros(grid.shape_ijk, volume.voxels.dtype, order="F")
    box = bounding_box(source.voxels)
    used = source.voxels[box]
    if used.size:
        used_from_target = np.linalg.inv(source.grid.affine) @ target.affine
        used_from_target[:3, 3] += [_TIE_BREAK_VOXELS - side.start for side in box]
        slant = used_from_target[:3, :3] * (1 - np.eye(3))
        is_parallel = (abs(slant) @ target.shape_ijk).max() < _TOLERANCE_VOXELS
        (_copy_parallel if is_parallel else _copy_oblique)(
            used, used_from_target, grid.orientation.to_ras(result)
        )
    return Volume(result, grid)


def shares_voxel_centres(first: Grid, second: Grid) -> bool:
    """Whether one grid is the other, only flipped, transposed, cropped or padded."""
    first_from_second = np.linalg.inv(first.to_ras().affine) @ second.to_ras().affine
    drift = first_from_second - np.eye(4)
    drift[:, 3] -= np.rint(drift[:, 3])
    reach = np.minimum(first.to_ras().shape_ijk, second.to_ras().shape_ijk)
    middle = np.maximum(-first_from_second[:3, 3], 0) + (reach - 1) / 2
    furthest = abs(drift @ (*middle, 1)) + abs(drift) @ (*(reach - 1) / 2, 0)
    allowed = [rounding_mm(mm) / mm for mm in first.to_ras().spacing_ijk_mm]
    return bool((furthest[:3] < allowed).all())


def _copy_parallel(
    source: NDArray[Any], source_from_target: NDArray[np.float64], target: NDArray[Any]
) -> None:
    box = []
    for axis, size in enumerate(target.shape):
        nearest = np.floor(
            source_from_target[axis, axis] * np.arange(size) + source_from_target[axis, 3] + 0.5
        )
        start, stop = np.searchsorted(nearest, [0, source.shape[axis]])
        if start == stop:
            return
        picked = nearest[start:stop].astype(np.intp)
        is_run = (np.diff(picked) == 1).all()
        source = source[(*[slice(None)] * axis, slice(picked[0], picked[-1] + 1) if is_run else picked)]
        box.append(slice(start, stop))
    target[tuple(box)] = source


def _copy_oblique(
    source: NDArray[Any], source_from_target: NDArray[np.float64], target: NDArray[Any]
) -> None:
    from scipy import ndimage

    corners = np.argwhere(np.ones((2, 2, 2))) * source.shape - 0.5
    reached = (corners - source_from_target[:3, 3]) @ np.linalg.inv(source_from_target[:3, :3]).T
    start = np.clip(np.floor(reached.min(axis=0)), 0, target.shape).astype(int)
    stop = np.clip(np.ceil(reached.max(axis=0)) + 1, 0, target.shape).astype(int)
    if (stop > start).all():
        offset = source_from_target[:3] @ (*start, 1)
        target[tuple(map(slice, start, stop))] = ndimage.affine_transform(
            source, source_from_target[:3, :3], offset, tuple(stop - start), order=0, mode="grid-constant"
        )
