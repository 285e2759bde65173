"""The planners: rules that fit a network, its patch and its voxel size to a cohort."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.inference import Sizes, TestTimeAugmentation, Tiling
from engine.studies.training_settings import DeviceKind, NetworkShape

# The fast network works on cells of several voxels. The thinnest structure's radius spans this many, or
# down to the fewest where a patch could not otherwise show the structures whole.
_CELLS_PER_RADIUS = 4.0
_FEWEST_CELLS_PER_RADIUS = 1.0
_FEWEST_CELLS_PER_SCAN = 40  # along its longest side, however large the structures
_MAX_STEM_STRIDE = 4
# A patch should be this many times as long as the box around a case's structures.
_CONTEXT = 1.5
_BATCH_SIZES = 2, 8
_MIN_COARSEST_EDGE = 4
# The last level widens the view at little cost, so it may be smaller if it halves a whole plane.
_MIN_LAST_EDGE = 3
_LOCAL_NORMALISATION_CELLS = 3.2
# Up to this many patches to a scan, predicting coarse to fine would save little.
_MAX_SINGLE_PASS_PATCHES = 8
_THICK_SLICE_RATIO = 2.5
_FEW_SLICES = 8
PLANE_KERNELS: tuple[Sizes, ...] = ((1, 3, 3), (3, 1, 3), (3, 3, 1))


class Capacity(NamedTuple):
    """How large a network, and how much training, one kind of device can afford."""

    cells_per_batch: int
    widths: tuple[int, ...]
    steps_factor: float
    extra_encoded_slices: int  # for the mirrored and turned views of one run's pretrained features
    unlabelled_slices: int  # that one run's teacher labels


CAPACITIES: dict[DeviceKind, Capacity] = {
    "cpu": Capacity(24_000, (32, 48, 64, 96, 128), 1, 1200, 2000),
    "gpu": Capacity(64_000, (48, 64, 96, 144, 192), 1.5, 8000, 20_000),
}


class CohortGeometry(NamedTuple):
    """What a planner knows of the training pool, and of the device."""

    extent_zyx_mm: NDArray[np.float64]
    spacing_zyx_mm: NDArray[np.float64]
    spacing_is_fixed: bool  # by the recipe
    foreground_zyx_mm: NDArray[np.float64]  # the size of the box around a case's structures
    finest_radius_mm: float  # of the thinnest structure
    is_symmetric: bool  # every structure looks alike when mirrored
    is_calibrated: bool  # some channel's values can be compared between scans
    capacity: Capacity


class NetworkLayout(NamedTuple):
    """What a planner decides."""

    spacing_zyx_mm: NDArray[np.float64]
    shape: NetworkShape
    tiling: Tiling
    rotation_axes_zyx: tuple[int, ...]
    batch_size: int | None = None  # None leaves it to the recipe


def plan_volume_network(cohort: CohortGeometry) -> NetworkLayout:
    """The layout of a network that works on cells of several voxels: 3D, or 2D for a lone slice."""
    resolved = resolved_axes(cohort.extent_zyx_mm / cohort.spacing_zyx_mm, cohort.spacing_zyx_mm)
    view_mm = np.minimum(cohort.extent_zyx_mm, _CONTEXT * cohort.foreground_zyx_mm)
    most_cells = cohort.capacity.cells_per_batch / _BATCH_SIZES[0]
    longest_mm = cohort.extent_zyx_mm[resolved].max()
    for cells_per_radius in np.geomspace(_CELLS_PER_RADIUS, _FEWEST_CELLS_PER_RADIUS, 15):
        cell_mm = min(cohort.finest_radius_mm / cells_per_radius, longest_mm / _FEWEST_CELLS_PER_SCAN)
        spacing_mm, stem = _voxel_and_cell(cohort, resolved, cell_mm)
        view = np.maximum(1, view_mm / spacing_mm / stem)
        if view.prod() <= most_cells:
            break
    shape = cohort.extent_zyx_mm / spacing_mm
    cells = np.maximum(1, shape / stem)
    while cells.prod() > most_cells:
        cells[np.where(cells > _FEW_SLICES, cells / view, 0).argmax()] *= 0.98
    strides, kernels = _levels(cells, spacing_mm * stem, len(cohort.capacity.widths))
    total = np.prod([np.ones(3), *strides], axis=0)
    patch = np.maximum(1, np.round(cells / total)) * total * stem
    network = NetworkShape(
        widths=cohort.capacity.widths[: len(kernels)],
        strides_zyx=tuple(map(as_sizes, [stem, *strides])),
        kernels_zyx=kernels,
        # Local normalisation would only hide what calibrated values say.
        local_normalisation_cells=0 if cohort.is_calibrated else _LOCAL_NORMALISATION_CELLS,
    )
    # By a cell and a half, every voxel gets another place in its cell, and every cell in the next level's.
    shift = np.where(patch >= _FEW_SLICES * stem, stem * 3 // 2, 0)
    tiling = Tiling(
        patch_zyx=as_sizes(patch),
        multiple_zyx=as_sizes(total * stem),
        test_time_augmentation=TestTimeAugmentation(shift_zyx=as_sizes(shift), mirrored=cohort.is_symmetric),
        coarse_to_fine=patches_per_scan(shape, as_sizes(patch)) > _MAX_SINGLE_PASS_PATCHES,
    )
    resolved = resolved_axes(shape, spacing_mm)
    rotation_axes = (0, 1, 2) if resolved.all() else (int(resolved.argmin()),)
    batch_size = int(np.clip(cohort.capacity.cells_per_batch // (patch / stem).prod(), *_BATCH_SIZES))
    return NetworkLayout(spacing_mm, network, tiling, rotation_axes, batch_size)


def plan_slice_network(
    cohort: CohortGeometry,
    widths: tuple[int, ...],
    halvings: int,
    context_slices: int = 0,
    fixed_size: bool = False,
    batch_norm: bool = False,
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
    shape = NetworkShape(widths=widths, strides_zyx=((1, 2, 2),) * halvings, batch_norm=batch_norm)
    return NetworkLayout(cohort.spacing_zyx_mm, shape, tiling, rotation_axes_zyx=(0,))


def patches_per_scan(shape: NDArray[np.float64], patch_zyx: Sizes) -> float:
    """How many patches cover a scan of this shape, in voxels."""
    return float(np.prod(np.maximum(1, shape / patch_zyx)))


def resolved_axes(shape: NDArray[Any], spacing_mm: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which axes show a structure's form: those with neither few slices nor thick ones."""
    is_long = shape >= min(_FEW_SLICES, np.median(shape))
    return is_long & (spacing_mm <= _THICK_SLICE_RATIO * spacing_mm[is_long].min())


def _voxel_and_cell(
    cohort: CohortGeometry, resolved: NDArray[np.bool_], cell_mm: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The spacing to resample to, and a cell's size in those voxels, for cells of about this size."""
    spacing_mm = cohort.spacing_zyx_mm
    is_long = cohort.extent_zyx_mm / np.maximum(spacing_mm, cell_mm) >= _MIN_COARSEST_EDGE
    if not cohort.spacing_is_fixed:
        # A large organ needs no finer voxels, and slight resampling would only blur.
        is_far_finer = cell_mm > spacing_mm * _MAX_STEM_STRIDE * 1.3
        spacing_mm = np.where(is_far_finer & is_long, cell_mm / (2 if resolved.all() else 4), spacing_mm)
    # A cell of two voxels loses nothing, since the stem and the head see every voxel in it.
    cell_mm = max(cell_mm, 2 * spacing_mm[resolved].min())
    stem = 2 ** np.clip(np.round(np.log2(cell_mm / spacing_mm)), 0, math.log2(_MAX_STEM_STRIDE))
    return spacing_mm, np.where(cohort.extent_zyx_mm / spacing_mm / stem < _MIN_COARSEST_EDGE, 1, stem)


def _levels(
    cells: NDArray[np.float64], cell_mm: NDArray[np.float64], most_levels: int
) -> tuple[list[NDArray[np.float64]], tuple[tuple[Sizes, ...], ...]]:
    """The stride from each level to the next, and each level's kernels, for a patch of this many cells."""
    strides: list[NDArray[np.float64]] = []
    kernels, is_last = [], False
    while True:
        is_long = cells >= 2 * _MIN_COARSEST_EDGE - 0.5
        # Thick axes wait until the others have caught up, but none waits for one that is too short to halve.
        is_fine = cell_mm < 2 * cell_mm[is_long | (cells == cells.max())].min()
        kernels.append(_kernels(cells > 1.5, is_fine))
        halved = is_fine & is_long
        if is_last or len(kernels) == most_levels:
            break
        if is_last := halved.sum() < 2 and len(kernels) >= 3:
            halved = is_fine & (cells >= 2 * _MIN_LAST_EDGE - 0.5)
        if halved.sum() < (2 if is_last else 1):
            break
        strides.append(halved + 1.0)
        cells, cell_mm = cells / strides[-1], cell_mm * strides[-1]
    return strides, tuple(kernels)


def _kernels(has_neighbours: NDArray[np.bool_], is_fine: NDArray[np.bool_]) -> tuple[Sizes, ...]:
    """The kernels that one level takes in turn: the three planes, unless only one is finely sampled."""
    spanned = has_neighbours & is_fine if (has_neighbours & is_fine).sum() == 2 else has_neighbours
    return PLANE_KERNELS if spanned.all() else (as_sizes(np.where(spanned, 3, 1)),)


def as_sizes(values: NDArray[np.float64]) -> Sizes:
    z, y, x = map(int, values)
    return z, y, x
