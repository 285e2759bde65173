"""The rules that derive a study's plan from its training pool."""

import math
from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np
from numpy.typing import ArrayLike

from engine.core import UserError
from engine.imaging import COLOUR_CHANNELS
from engine.preprocessing import BrainSettings, Preprocessing
from engine.studies.architectures import ARCHITECTURES
from engine.studies.fingerprint import Fingerprint, StructureMeasures
from engine.studies.network_layouts import (
    CAPACITIES,
    Capacity,
    CohortGeometry,
    NetworkLayout,
    patches_per_scan,
    resolved_axes,
)
from engine.studies.plan import Plan
from engine.studies.pretrained_plan import pretrained_plan, suits_encoder
from engine.studies.recipes import Recipe
from engine.studies.training_settings import DeviceKind, SelfTraining, TrainingSettings

# Beyond this a scan is coarsened whatever its structures, to bound memory and time.
_MAX_VOXELS_PER_SCAN = 40_000_000
_CT_MARGIN_HU = 100
_LEAST_SLICES_PER_UNLABELLED_SCAN = 10  # a run would hardly see more pictures than this allows
_MAX_ORGAN_LOG_VOLUME_SD = 0.7
_LEAST_LOG_ZOOM, _MOST_LOG_ZOOM = 0.15, 0.35


def make_plan(pool: Fingerprint, recipe: Recipe, largest_size: int, device: DeviceKind = "cpu") -> Plan:
    """Derives the plan from the pool's fingerprint, within what the recipe fixes."""
    architecture, wanted = ARCHITECTURES[recipe.training.network], recipe.preprocessing
    brain = wanted.brain(pool.channels)
    spacing_mm = np.median(pool.spacings_zyx_mm, axis=0)
    extent_mm = np.median(pool.shapes_zyx * pool.spacings_zyx_mm, axis=0)
    if pool.picture_side_px:
        spacing_mm[:] = 1
    spacing_mm *= max(1, (np.prod(extent_mm / spacing_mm) / _MAX_VOXELS_PER_SCAN) ** (1 / 3))
    spacing_mm[0] = wanted.slice_distance_mm or spacing_mm[0]
    if wanted.slice_shape_yx:
        spacing_mm[1:] = extent_mm[1:] / wanted.slice_shape_yx
    windows_hu = _brain_windows(pool, brain) if brain else _windows_hu(pool)
    cohort = CohortGeometry(
        extent_mm,
        spacing_mm,
        spacing_is_fixed=bool(wanted.slice_shape_yx or wanted.slice_distance_mm),
        foreground_zyx_mm=np.quantile(pool.foreground_extents_zyx_mm, 0.75, axis=0),
        finest_radius_mm=min(_finest_radius_mm(found) for found in pool.structures_by_class if found),
        is_symmetric=all(_looks_alike_mirrored(found) for found in pool.structures_by_class if found),
        is_calibrated=any(windows_hu),
        capacity=CAPACITIES[device],
    )
    layout, log_zoom = architecture.planner(cohort), _log_zoom(pool)
    side_mm = geometric_mean(extent_mm[resolved_axes(extent_mm / spacing_mm, spacing_mm)])
    is_stripped = brain is not None and "skull-stripping" in brain.steps
    return Plan(
        preprocessing=Preprocessing(
            spacing_zyx_mm=tuple(layout.spacing_zyx_mm),
            windows_hu=windows_hu,
            z_score_of_whole_image=wanted.z_score_of_whole_image,
            brain=brain,
            slice_shape_yx=wanted.slice_shape_yx,
            picture_side_px=pool.picture_side_px and round(pool.picture_side_px / layout.spacing_zyx_mm[-1]),
            single_component_classes=_single_component_classes(pool) if architecture.removes_islands else (),
        ),
        tiling=layout.tiling,
        network=layout.shape.model_copy(update={"decodes_brain_only": is_stripped}),
        training=_fitted_training(recipe.training, pool, layout),
        is_colour=pool.channels == COLOUR_CHANNELS,
        rotation_axes_zyx=layout.rotation_axes_zyx,
        mirror_left_right=cohort.is_symmetric,
        log_zoom=log_zoom,
        steps=_expected_steps(largest_size, side_mm / cohort.finest_radius_mm, log_zoom, cohort.capacity),
        patches_per_scan=patches_per_scan(extent_mm / layout.spacing_zyx_mm, layout.tiling.patch_zyx),
        training_range=pool.training_range,
        sized_for=device,
    )


def with_pretrained_start(plan: Plan, pool: Fingerprint) -> Plan | None:
    """`make_plan`'s plan with pretrained features; None if its network or the scans cannot take any."""
    settings = plan.preprocessing
    extents_mm = pool.shapes_zyx * pool.spacings_zyx_mm
    shape = np.maximum(1, np.round(np.median(extents_mm, axis=0) / settings.spacing_zyx_mm))
    shape[np.median(pool.shapes_zyx, axis=0) == 1] = 1
    if not suits_encoder(shape, plan):
        return None
    has_only_lesions = not any(map(_has_steady_size, filter(None, pool.structures_by_class)))
    return pretrained_plan(plan, shape, has_only_lesions)


def with_self_training(plan: Plan) -> Plan:
    """The plan, learning from unlabelled scans too: from as many as its device can afford."""
    shallowest_mm, deepest_mm = (extent[0] for extent in plan.training_range.extent_zyx_mm)
    slices = (shallowest_mm + deepest_mm) / 2 / plan.preprocessing.spacing_zyx_mm[0]
    slices = slices / plan.network.strides_zyx[0][0] if plan.tiling.patch_zyx[0] > 1 else 1
    scans = CAPACITIES[plan.sized_for].unlabelled_slices / max(slices, _LEAST_SLICES_PER_UNLABELLED_SCAN)
    return plan.model_copy(update={"self_training": SelfTraining(most_scans=max(16, round(scans)))})


def _fitted_training(
    training: TrainingSettings, pool: Fingerprint, layout: NetworkLayout
) -> TrainingSettings:
    """The recipe's settings with the layout's batch size, and any rotation for pictures that have no top.

    An endoscope or a microscope may be held any way round; a radiograph or an ultrasound, in grey, is not.
    """
    augmentation, structures = training.augmentation, filter(None, pool.structures_by_class)
    if augmentation and pool.channels == COLOUR_CHANNELS and all(map(_looks_alike_turned, structures)):
        augmentation = augmentation.model_copy(update={"rotation_rad": math.pi})
    return training.model_copy(
        update={"batch_size": layout.batch_size or training.batch_size, "augmentation": augmentation}
    )


def _finest_radius_mm(found: Sequence[StructureMeasures]) -> float:
    """The radius of one structure's finest detail.

    Many small connected components, such as lesions, count by their own size; a stray island beside an
    organ does not.
    """
    radius_mm = np.median([each.radius_mm for each in found])
    if np.median([each.largest_component_share for each in found]) < 0.9:
        radius_mm = min(radius_mm, np.median([each.median_component_radius_mm for each in found]))
    return float(radius_mm)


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
    """Each channel's intensity window under the ms-brain preprocessing; None if that normalises.

    Without normalisation no scan is rescaled by its own values: one range serves the whole cohort.
    """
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
    """The classes that look like an organ: one connected component, of much the same size, in every mask.

    A tumour may be single in every training mask too, but its size varies far more.
    """
    return tuple(
        index
        for index, found in enumerate(pool.structures_by_class, start=1)
        if len(found) >= 12
        and not pool.labels[index - 1].includes  # the labels inside a region may cut its own class apart
        and all(each.largest_component_share > 0.97 for each in found)
        and _has_steady_size(found)
    )


def _has_steady_size(found: Sequence[StructureMeasures]) -> bool:
    """Whether a structure is of much the same size in every mask, as an organ is and a lesion is not."""
    return bool(np.log([each.volume_mm3 for each in found]).std() < _MAX_ORGAN_LOG_VOLUME_SD)


def _looks_alike_mirrored(found: Sequence[StructureMeasures]) -> bool:
    """Whether a structure may be mirrored: it is central, or lies on either side and slants either way."""
    return _is_unbiased([(each.offset_zyx[2], *each.slants_zy) for each in found])


def _looks_alike_turned(found: Sequence[StructureMeasures]) -> bool:
    """Whether it may also be turned upside down in the axial plane."""
    return _looks_alike_mirrored(found) and _is_unbiased([each.offset_zyx[1:2] for each in found])


def _is_unbiased(sides: ArrayLike) -> bool:
    """Whether each column of [case, measure] is near zero, or takes either sign."""
    sides = np.asarray(sides)
    return bool((abs(sides.mean(axis=0)) < np.maximum(0.15, 0.7 * sides.std(axis=0))).all())


def _log_zoom(pool: Fingerprint) -> float:
    spreads = [
        np.log([each.radius_mm for each in found]).std() for found in pool.structures_by_class if found
    ]
    return float(np.clip(1.5 * min(spreads), _LEAST_LOG_ZOOM, _MOST_LOG_ZOOM))


def _expected_steps(largest_size: int, scan_side_radii: float, log_zoom: float, capacity: Capacity) -> int:
    """The number of steps that the largest size should need.

    It grows with the number of cases, the scan's size relative to the structure, and the spread of sizes.
    """
    steps = 200 * largest_size ** (1 / 3) * scan_side_radii**0.6 * (log_zoom / _LEAST_LOG_ZOOM) ** 0.5
    return int(np.clip(round(steps * capacity.steps_factor, -2), 400, 8000 * capacity.steps_factor))
