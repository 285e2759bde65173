"""The one plan that every run of a study follows, and the rules that derive it from the training pool."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from engine.core import UserError
from engine.inference import Sizes, TestTimeAugmentation, Tiling, TrainingRange
from engine.preprocessing import BrainSettings, Preprocessing
from engine.storage import Frozen, stored_as
from engine.studies.fingerprint import Fingerprint, StructureMeasures
from engine.studies.recipes import Recipe, Steps, TrainingSettings

# A shorter run hardly overfits, and full augmentation only slows it down.
FULLY_AUGMENTED_STEPS = 1200

# The fast network works on cells of several voxels. The thinnest structure's radius spans this many.
_CELLS_PER_RADIUS = 4.0
_MAX_CELLS_PER_PATCH = 10_000
_MAX_STEM_STRIDE = 4
_WIDTHS = (32, 48, 64, 64)
_MIN_COARSEST_EDGE = 4
# The last level widens the view at little cost, so it may be smaller if it halves a whole plane.
_MIN_LAST_EDGE = 3
_LOCAL_NORMALISATION_CELLS = 3.2
# Up to this many patches to a scan, searching it first would save little.
_MAX_SINGLE_PASS_PATCHES = 8
# Beyond this a scan is coarsened whatever its structures, to bound memory and time.
_MAX_VOXELS_PER_SCAN = 40_000_000
_THICK_SLICE_RATIO = 2.5
_CT_MARGIN_HU = 100
_LEAST_LOG_ZOOM, _MOST_LOG_ZOOM = 0.15, 0.35

_MS_WIDTHS = (64, 128, 256, 512, 1024)
_PROSTATE_WIDTHS = (4, 8, 16, 32, 32)
_PROSTATE_CONTEXT_SLICES = 2


class NetworkShape(Frozen):
    widths: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field(min_length=1, max_length=8)
    # The first leads into the first level; each later one from a level to the next.
    strides_zyx: tuple[Sizes, ...] = Field(min_length=1, max_length=8)
    # The reach, as a standard deviation, over which the network evens out its input; 0 for not at all.
    local_normalisation_cells: float = stored_as("levelling_cells", default=0, ge=0, le=1000)


class Plan(Frozen):
    preprocessing: Preprocessing
    tiling: Tiling
    network: NetworkShape
    training: TrainingSettings
    # Axes about which a patch may be rotated: only the slice axis where slices are thick.
    rotation_axes_zyx: tuple[int, ...]
    # False where a structure belongs to one side of the body, or always slants one way.
    mirror_left_right: bool
    # Patches are zoomed by up to this, as a logarithm: more where structures differ more in size.
    log_zoom: float = _LEAST_LOG_ZOOM
    # The number of updates that the plan expects the largest size to need.
    steps: Steps
    # How many patches cover a typical scan: one epoch is this many for each case.
    patches_per_scan: float = Field(ge=1, le=1e6)
    training_range: TrainingRange

    def tiling_after(self, steps: int) -> Tiling:
        """A short run sees few mirrored patches or none, and would fail on a mirrored scan."""
        look = self.tiling.test_time_augmentation
        if look is None or steps >= FULLY_AUGMENTED_STEPS:
            return self.tiling
        return self.tiling.model_copy(
            update={"test_time_augmentation": look.model_copy(update={"mirrored": False})}
        )


def make_plan(
    pool: Fingerprint, recipe: Recipe, largest_size: int, brain: BrainSettings | None = None
) -> Plan:
    extent_mm = np.median(pool.extents_zyx_mm, axis=0)
    spacing_mm = np.median(pool.spacings_zyx_mm, axis=0)
    spacing_mm *= max(1, (np.prod(extent_mm / spacing_mm) / _MAX_VOXELS_PER_SCAN) ** (1 / 3))
    wanted, kind = recipe.preprocessing, recipe.training.network
    spacing_mm[0] = wanted.slice_distance_mm or spacing_mm[0]
    if wanted.slice_shape_yx:
        spacing_mm[1:] = extent_mm[1:] / wanted.slice_shape_yx
    radius_mm = min(_finest_radius_mm(found) for found in pool.structures_by_class if found)

    windows_hu = _brain_windows(pool, brain) if brain else _windows_hu(pool)
    mirrored = all(_looks_alike_mirrored(found) for found in pool.structures_by_class if found)

    if kind == "fast":
        cell_mm = radius_mm / _CELLS_PER_RADIUS
        if not (wanted.slice_shape_yx or wanted.slice_distance_mm):
            spacing_mm = _coarsened(spacing_mm, cell_mm)
        network, tiling = _fast_layout(extent_mm / spacing_mm, spacing_mm, cell_mm, mirrored)
        # A window means that values can be compared between scans, and levelling would only hide that.
        if not any(windows_hu):
            network = network.model_copy(update={"local_normalisation_cells": _LOCAL_NORMALISATION_CELLS})
    else:
        network, tiling = _slice_layout(kind, extent_mm / spacing_mm)

    log_zoom = _log_zoom(pool)
    thick = spacing_mm.max() > _THICK_SLICE_RATIO * spacing_mm.min()
    return Plan(
        preprocessing=Preprocessing(
            spacing_zyx_mm=tuple(spacing_mm),
            windows_hu=windows_hu,
            brain=brain,
            slice_shape_yx=wanted.slice_shape_yx,
            single_component_classes=_single_component_classes(pool) if kind == "fast" else (),
        ),
        tiling=tiling,
        network=network,
        training=recipe.training,
        rotation_axes_zyx=(0,) if kind != "fast" else (int(spacing_mm.argmax()),) if thick else (0, 1, 2),
        mirror_left_right=mirrored,
        log_zoom=log_zoom,
        steps=_expected_steps(largest_size, float(np.prod(extent_mm)) / radius_mm**3, log_zoom),
        patches_per_scan=_patches_per_scan(extent_mm / spacing_mm, tiling.patch_zyx),
        training_range=pool.training_range,
    )


def _finest_radius_mm(found: Sequence[StructureMeasures]) -> float:
    """Many small pieces, as lesions are, count by their own size; a stray island beside an organ does not."""
    radius_mm = np.median([each.radius_mm for each in found])
    if np.median([each.largest_component_share for each in found]) < 0.9:
        radius_mm = min(radius_mm, np.median([each.median_component_radius_mm for each in found]))
    return float(radius_mm)


def _coarsened(spacing_mm: NDArray[np.float64], cell_mm: float) -> NDArray[np.float64]:
    """A large organ needs no finer voxels than half a cell. Slight resampling would only blur."""
    return np.where(cell_mm > spacing_mm * _MAX_STEM_STRIDE * 1.3, cell_mm / 2, spacing_mm)


def _fast_layout(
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
        coarse_to_fine=_patches_per_scan(shape, _sizes(patch)) > _MAX_SINGLE_PASS_PATCHES,
    )


def _patches_per_scan(shape: NDArray[np.float64], patch_zyx: Sizes) -> float:
    return float(np.prod(np.maximum(1, shape / patch_zyx)))


def _slice_layout(kind: str, shape: NDArray[np.float64]) -> tuple[NetworkShape, Tiling]:
    """The papers' networks label one whole axial slice at a time."""
    is_ms = kind == "ms-brain"
    halvings = len(_MS_WIDTHS) - 1 if is_ms else len(_PROSTATE_WIDTHS)
    height, width = (math.ceil(round(length) / 2**halvings) * 2**halvings for length in shape[1:])
    network = NetworkShape(
        widths=_MS_WIDTHS if is_ms else _PROSTATE_WIDTHS, strides_zyx=((1, 2, 2),) * halvings
    )
    if is_ms:
        return network, Tiling(patch_zyx=(1, height, width), multiple_zyx=(1, 2**halvings, 2**halvings))
    patch = (1, height, width)  # its bottleneck spans exactly one patch
    return network, Tiling(
        patch_zyx=patch, multiple_zyx=patch, context_slices=_PROSTATE_CONTEXT_SLICES, stretch=1
    )


def _windows_hu(pool: Fingerprint) -> tuple[tuple[float, float] | None, ...]:
    def window(channel: int) -> tuple[float, float]:
        ranges = [
            np.quantile(np.concatenate([each.values_by_channel[channel] for each in found]), [0.005, 0.995])
            for found in pool.structures_by_class
            if found
        ]
        return float(np.min(ranges)) - _CT_MARGIN_HU, float(np.max(ranges)) + _CT_MARGIN_HU

    channels = pool.training_range.channels
    return tuple(window(index) if each.is_hounsfield else None for index, each in enumerate(channels))


def _brain_windows(pool: Fingerprint, brain: BrainSettings) -> tuple[tuple[float, float] | None, ...]:
    """Without normalisation no scan is rescaled by its own values: one range serves the whole cohort."""
    if any(each.is_hounsfield for each in pool.training_range.channels):
        raise UserError("The ms-brain preprocessing is for MRI, and these scans are CT. Choose another.")

    def window(channel: int) -> tuple[float, float]:
        values = [each.values_by_channel[channel] for found in pool.structures_by_class for each in found]
        low, high = np.quantile(np.concatenate(values), [0.005, 0.995])
        return min(0, 2 * float(low)), max(2 * float(high), 1e-6)

    return tuple(
        None if "normalisation" in brain.steps else window(each) for each in range(len(brain.channels))
    )


def _single_component_classes(pool: Fingerprint) -> tuple[int, ...]:
    """It takes a fair number of masks to tell an organ from a tumour that is usually single."""
    return tuple(
        index
        for index, found in enumerate(pool.structures_by_class, start=1)
        if len(found) >= 12 and all(each.largest_component_share > 0.97 for each in found)
    )


def _looks_alike_mirrored(found: Sequence[StructureMeasures]) -> bool:
    """True as well for a structure that turns up on either side, or slants either way."""
    sides = np.array([(each.offset_right_widths, *each.slants_zy) for each in found])
    return bool((abs(sides.mean(axis=0)) < np.maximum(0.15, 0.7 * sides.std(axis=0))).all())


def _log_zoom(pool: Fingerprint) -> float:
    spreads = [
        np.log([each.radius_mm for each in found]).std() for found in pool.structures_by_class if found
    ]
    return float(np.clip(1.5 * min(spreads), _LEAST_LOG_ZOOM, _MOST_LOG_ZOOM))


def _expected_steps(largest_size: int, scan_volume_radii: float, log_zoom: float) -> int:
    """More cases, more scan to search for each bit of structure, and varied sizes take longer to learn."""
    steps = 100 * largest_size ** (1 / 3) * scan_volume_radii ** (1 / 5) * (log_zoom / _LEAST_LOG_ZOOM) ** 0.5
    return int(np.clip(round(steps, -2), 400, 12_000))


def _sizes(values: NDArray[np.float64]) -> Sizes:
    z, y, x = map(int, values)
    return z, y, x
