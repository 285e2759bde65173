"""Moving and coarsening volumes. A rigid move changes a grid and no voxel, so a scan is interpolated once."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Box, Grid, Volume, bounding_box, resample_scan
from engine.preprocessing.scaling import resize

# 4 x 4, acting on RAS millimetres.
Transform = NDArray[np.float64]


def moved(volume: Volume, new_from_old: Transform) -> Volume:
    """The same voxels, on a grid that the transform has moved."""
    grid = volume.grid
    return Volume(
        volume.voxels, Grid.from_affine(grid.shape_ijk, new_from_old @ grid.affine, grid.sides_known)
    )


def coarse_grid(grid: Grid, spacing_mm: float) -> Grid:
    """The same field of view in RAS order, with voxels of about this size unless they are larger already."""
    ras = grid.to_ras()
    shape = np.array(ras.shape_ijk)
    new_shape = np.clip(np.round(shape * ras.spacing_ijk_mm / spacing_mm), 1, shape)
    old_from_new = np.diag([*shape / new_shape, 1])
    old_from_new[:3, 3] = (shape / new_shape - 1) / 2
    return Grid.from_affine(tuple(new_shape), ras.affine @ old_from_new)


def coarsened(volume: Volume, spacing_mm: float) -> Volume:
    """The volume resized onto `coarse_grid`."""
    grid = coarse_grid(volume.grid, spacing_mm)
    i, j, k = grid.shape_ijk
    return Volume(resize(volume.to_ras().voxels.T, (k, j, i)).T, grid)


def grid_in(grid: Grid, box: Box) -> Grid:
    """The part of a grid that lies in the box."""
    affine = grid.affine.copy()
    affine[:, 3] = grid.affine @ (*(side.start for side in box), 1)
    return grid.regridded(tuple(side.stop - side.start for side in box), affine)


def resampled_in(scan: Volume, grid: Grid, box: Box) -> Volume:
    """The scan as floats on one box of `grid`. The rest of the grid costs nothing."""
    part = grid_in(grid, box)
    if scan.grid.to_ras().matches(grid.to_ras()):
        return Volume(resample_scan(scan, grid).voxels[box].astype(np.float32), part)
    return Volume(resample_scan(scan, part).voxels.astype(np.float32, copy=False), part)


def region_on(region: Volume, grid: Grid) -> Volume:
    """A region resampled onto `grid`. It is interpolated, so that thick slices leave no steps."""
    if region.voxels.all():  # a crop from inside the brain, which goes on beyond it
        return Volume(np.ones(grid.shape_ijk, bool), grid)
    # Interpolation reaches one voxel beyond the region.
    ends = [(side.start - 1, side.stop) for side in bounding_box(region.voxels)]
    corners = np.linalg.inv(grid.affine) @ region.grid.affine @ np.transpose([*product(*ends, [1])])
    reached = np.clip([corners[:3].min(axis=1), corners[:3].max(axis=1) + 1], 0, grid.shape_ijk)
    box = tuple(map(slice, *reached.astype(int).tolist()))
    inside = np.zeros(grid.shape_ijk, bool)
    if inside[box].size:
        inside[box] = resampled_in(Volume(region.voxels.view(np.uint8), region.grid), grid, box).voxels > 0.5
    return Volume(inside, grid)


def positions_mm(region: NDArray[np.bool_], grid: Grid) -> NDArray[np.float64]:
    """The RAS positions of a region's voxels, [4, voxel]: ready to be multiplied by a transform."""
    return grid.affine @ np.array([*np.nonzero(region), np.ones(np.count_nonzero(region))])
