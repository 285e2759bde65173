"""The planners: rules that fit a network, its patch and its voxel size to a cohort."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.inference import Sizes, TestTimeAugmentation, Tiling
from engine.studies.training_settings import NetworkShape

# The fast network works on cells of several voxels. The thinnest structure's radius spans this many.
_CELLS_PER_RADIUS = 4.0
_MAX_CELLS_PER_PATCH = 10_000
_MAX_STEM_STRIDE = 4
_WIDTHS = (32, 48, 64, 64)
_MIN_COARSEST_EDGE = 4
# The last level widens the view at little cost, so it may be smaller if it halves a whole plane.
_MIN_LAST_EDGE = 3
_LOCAL_NORMALISATION_CELLS = 3.2
# Up to this many patches to a scan, predicting coarse to fine would save little.
_MAX_SINGLE_PASS_PATCHES = 8
_THICK_SLICE_RATIO = 2.5


class CohortGeometry(NamedTuple):
    """What a planner knows of the training pool."""

    extent_zyx_mm: NDArray[np.float64]
    spacing_zyx_mm: NDArray[np.float64]
    spacing_is_fixed: bool  # by the recipe
    finest_radius_mm: float  # of the thinnest structure
    is_symmetric: bool  # every structure looks alike when mirrored
    is_calibrated: bool  # some channel's values can be compared between scans


class NetworkLayout(NamedTuple):
    """What a planner decides."""

    spacing_zyx_mm: NDArray[np.float64]
    shape: NetworkShape
    tiling: Tiling
    rotation_axes_zyx: tuple[int, ...]


def plan_volume_network(cohort: CohortGeometry) -> NetworkLayout:
    """The layout of a 3D network that works on cells of several voxels."""
    cell_mm = cohort.finest_radius_mm / _CELLS_PER_RADIUS
    spacing_mm = (
        cohort.spacing_zyx_mm if cohort.spacing_is_fixed else _coarsened(cohort.spacing_zyx_mm, cell_mm)
    )
    shape, tiling = _levels_and_tiling(
        cohort.extent_zyx_mm / spacing_mm, spacing_mm, cell_mm, cohort.is_symmetric
    )
    # Local normalisation would only hide what calibrated values say.
    if not cohort.is_calibrated:
        shape = shape.model_copy(update={"local_normalisation_cells": _LOCAL_NORMALISATION_CELLS})
    is_thick = spacing_mm.max() > _THICK_SLICE_RATIO * spacing_mm.min()
    return NetworkLayout(spacing_mm, shape, tiling, (int(spacing_mm.argmax()),) if is_thick else (0, 1, 2))


def plan_slice_network(
    cohort: CohortGeometry,
    widths: tuple[int, ...],
    halvings: int,
    context_slices: int = 0,
    fixed_size: bool = False,
) -> NetworkLayout:
    """The layout of a network that labels one whole axial slice at a time.

    With `fixed_size`, it takes slices of the patch's size only.
    """
    stride = 2**halvings
    voxels_zyx = cohort.extent_zyx_mm / cohort.spacing_zyx_mm
    height, width = (math.ceil(round(length) / stride) * stride for length in voxels_zyx[1:])
    patch = (1, height, width)
    tiling = Tiling(patch_zyx=patch, multiple_zyx=(1, stride, stride), context_slices=context_slices)
    if fixed_size:
        tiling = tiling.model_copy(update={"multiple_zyx": patch, "stretch": 1.0})
    shape = NetworkShape(widths=widths, strides_zyx=((1, 2, 2),) * halvings)
    return NetworkLayout(cohort.spacing_zyx_mm, shape, tiling, rotation_axes_zyx=(0,))


def patches_per_scan(shape: NDArray[np.float64], patch_zyx: Sizes) -> float:
    """How many patches cover a scan of this shape, in voxels."""
    return float(np.prod(np.maximum(1, shape / patch_zyx)))


def _coarsened(spacing_mm: NDArray[np.float64], cell_mm: float) -> NDArray[np.float64]:
    """The spacing, coarsened to half a cell along each axis where it is far finer.

    A large organ needs no finer voxels, and slight resampling would only blur.
    """
    return np.where(cell_mm > spacing_mm * _MAX_STEM_STRIDE * 1.3, cell_mm / 2, spacing_mm)


def _levels_and_tiling(
    shape: NDArray[np.float64], spacing_mm: NDArray[np.float64], cell_mm: float, mirrored: bool
) -> tuple[NetworkShape, Tiling]:
    # A cell of two voxels loses nothing, since the stem and the head see every voxel in it.
    cell_mm = max(cell_mm, 2 * spacing_mm.min())
    stem = 2 ** np.clip(np.round(np.log2(cell_mm / spacing_mm)), 0, math.log2(_MAX_STEM_STRIDE))
    stem = np.where(shape / stem < _MIN_COARSEST_EDGE, 1, stem)
    cells, cells_mm = np.maximum(1, shape / stem), spacing_mm * stem
    while cells.prod() > _MAX_CELLS_PER_PATCH:
        cells[np.where(cells > 1, cells * cells_mm, 0).argmax()] *= 0.98

    strides, total = [stem], np.ones(3)
    while len(strides) < len(_WIDTHS):
        level_mm = cells_mm * total
        # Thick axes wait until the others have caught up.
        may_halve = level_mm < 2 * level_mm.min()
        halved = may_halve & (cells / total >= 2 * _MIN_COARSEST_EDGE - 0.5)
        plane = may_halve & (cells / total >= 2 * _MIN_LAST_EDGE - 0.5)
        if len(strides) == len(_WIDTHS) - 1 and plane.sum() >= 2:
            halved = plane
        if not halved.any():
            break
        strides.append(halved + 1.0)
        total *= strides[-1]
    patch = np.maximum(1, np.round(cells / total)) * total * stem
    network = NetworkShape(widths=_WIDTHS[: len(strides)], strides_zyx=tuple(map(_sizes, strides)))
    # By a cell and a half, every voxel gets another place in its cell, and every cell in the next level's.
    shift = np.where(patch >= _MIN_COARSEST_EDGE * stem, stem * 3 // 2, 0)
    return network, Tiling(
        patch_zyx=_sizes(patch),
        multiple_zyx=_sizes(total * stem),
        test_time_augmentation=TestTimeAugmentation(shift_zyx=_sizes(shift), mirrored=mirrored),
        coarse_to_fine=patches_per_scan(shape, _sizes(patch)) > _MAX_SINGLE_PASS_PATCHES,
    )


def _sizes(values: NDArray[np.float64]) -> Sizes:
    z, y, x = map(int, values)
    return z, y, x
