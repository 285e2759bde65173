"""Moves voxels from one grid to another by world position."""

import numpy as np

from engine.imaging.grid import Grid
from engine.imaging.volume import Volume


def resample_scan(volume: Volume, grid: Grid) -> Volume:
    """Linear interpolation; what the scan does not cover gets its lowest value."""
    return _resample(volume, grid, order=1)


def resample_mask(volume: Volume, grid: Grid) -> Volume:
    """Nearest neighbour; what the mask does not cover is background."""
    return _resample(volume, grid, order=0)


def _resample(volume: Volume, grid: Grid, order: int) -> Volume:
    source, target = volume.to_ras(), grid.to_ras()
    if source.grid.matches(target):
        return Volume(grid.orientation.from_ras(source.voxels), grid)

    from scipy import ndimage

    # Working in RAS order makes ties fall the same way however the files store their axes.
    source_from_target = np.linalg.inv(source.grid.affine) @ target.affine
    voxels = ndimage.affine_transform(
        source.voxels,
        source_from_target,
        output_shape=target.shape_ijk,
        output=np.float32 if order else source.voxels.dtype,
        order=order,
        mode="grid-constant",
        cval=float(source.voxels.min()) if order else 0,
    )
    return Volume(grid.orientation.from_ras(voxels), grid)
