"""Measures the training pool once, for the plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core import Progress
from engine.imaging import Grid, Volume, bounding_box, connected_components
from engine.inference import TrainingRange
from engine.metrics import region_of
from engine.preprocessing import (
    classes_on_grid,
    native_shape_zyx,
    picture_spacing_zyx,
    spacing_zyx_mm,
    to_zyx,
    used_box,
)
from engine.project import Case, Label, Snapshot
from engine.studies.network_layouts import resolved_axes
from engine.studies.records import label_classes

# Medians settle long before this, and a larger cohort then costs no more to plan.
_MEASURED_CASES = 32
_VALUES_PER_STRUCTURE = 2000
_FILL_MARGIN_VOXELS = 8


class StructureMeasures(NamedTuple):
    """The size, position and intensities of one label in one mask."""

    # Of a ball with the same ratio of volume to surface: small for thin or small things.
    radius_mm: float
    median_component_radius_mm: float
    largest_component_share: float
    volume_mm3: float
    largest_component_zyx: NDArray[np.intp]  # its box: [(start, stop), axis]
    # How far its centre lies from the scan's, in units of its own size.
    offset_zyx: NDArray[np.float64]
    # How it slants to the right along z and along y, as correlations. A mirror reverses both.
    slants_zy: tuple[float, float]
    values_by_channel: list[NDArray[np.float32]]


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """The geometry, structures and intensities of a training pool, from which a plan is derived.

    Pictures are measured as if each had `picture_side_px` on its longer side, and pixels of 1 mm.
    """

    shapes_zyx: NDArray[np.intp]  # [case, axis]
    spacings_zyx_mm: NDArray[np.float64]
    # Of the box around a case's structures. Scattered lesions need not be seen together, so the largest
    # connected component stands for each.
    foreground_extents_zyx_mm: NDArray[np.float64]
    picture_side_px: int | None
    channels: tuple[str, ...]
    labels: Sequence[Label]
    structures_by_class: list[list[StructureMeasures]]
    training_range: TrainingRange


def measure_pool(
    snapshot: Snapshot,
    pool: Sequence[Case],
    channels: Sequence[str],
    labels: Sequence[Label],
    progress: Progress,
) -> Fingerprint:
    """The pool's fingerprint: geometry from every case, structures and intensities from a sample."""
    grids = [next(each.grid for each in case.channels if each.name == channels[0]) for case in pool]
    shapes = np.array([native_shape_zyx(grid) for grid in grids])
    side_px = int(np.median(shapes.max(axis=1))) if all(grid.is_picture for grid in grids) else None

    def spacing_of(grid: Grid) -> NDArray[np.float64]:
        return picture_spacing_zyx(grid, side_px) if side_px else spacing_zyx_mm(grid)

    structures: list[list[StructureMeasures]] = [[] for _ in labels]
    measured, values, foregrounds = _representatives(pool, labels), [label.values for label in labels], []
    for done, case in enumerate(measured):
        progress(done, len(measured), "Measuring the scans")
        volumes = snapshot.store.load_channels(case, channels, aligned=True)
        grid, spacing_mm = volumes[0].grid, spacing_of(volumes[0].grid)
        classes = classes_on_grid(snapshot.store.load_mask(case), grid, values, snapshot.ignore_value)
        if case.versions[-1].unknown_voxels:
            _fill_unknown(classes, len(labels) + 1, spacing_mm)
        corners = []
        for members, found in zip(label_classes(labels), structures, strict=True):
            if structure := _measure_structure(region_of(classes, members), volumes, spacing_mm):
                found.append(structure)
                corners += list(structure.largest_component_zyx)
        if corners:
            foregrounds.append(spacing_mm * np.ptp(corners, axis=0))
    spacings = np.array([spacing_zyx_mm(grid) for grid in grids])
    extents = spacings * shapes
    return Fingerprint(
        shapes,
        np.array([spacing_of(grid) for grid in grids]),
        np.array(foregrounds),
        side_px,
        tuple(channels),
        labels,
        structures,
        TrainingRange(
            spacing_zyx_mm=(tuple(spacings.min(axis=0)), tuple(spacings.max(axis=0))),
            extent_zyx_mm=(tuple(extents.min(axis=0)), tuple(extents.max(axis=0))),
            channels=tuple(snapshot.channel_profile(name, measured) for name in channels),
        ),
    )


def _representatives(pool: Sequence[Case], labels: Sequence[Label]) -> list[Case]:
    """Evenly spread cases, and a few more for each label that those lack."""
    chosen = {case.id: case for case in pool[:: -(-len(pool) // _MEASURED_CASES)]}
    for label in labels:
        holders = [case for case in pool if case.mask and case.mask.voxels_of(label)]
        chosen |= {case.id: case for case in holders[:4]}
    return list(chosen.values())


def _fill_unknown(classes: NDArray[np.uint8], unknown_class: int, spacing_mm: NDArray[np.float64]) -> None:
    """Gives undrawn voxels the nearest drawn one's class, so that a few slices measure as the whole would.

    This is for the plan alone: no run learns from it.
    """
    from scipy.ndimage import distance_transform_edt

    unknown = classes == unknown_class
    classes[unknown] = 0
    if box := used_box(classes):
        around = tuple(
            slice(max(0, span.start - _FILL_MARGIN_VOXELS), span.stop + _FILL_MARGIN_VOXELS) for span in box
        )
        nearest = distance_transform_edt(
            unknown[around], spacing_mm, return_distances=False, return_indices=True
        )
        classes[around] = classes[around][tuple(nearest)]


def _measure_structure(
    whole_region: NDArray[np.bool_], volumes: Sequence[Volume], spacing_mm: NDArray[np.float64]
) -> StructureMeasures | None:
    box = used_box(whole_region)
    if box is None:
        return None
    region = whole_region[box]
    components, component_voxels = connected_components(region)
    largest = bounding_box(components == component_voxels.argmax() + 1)
    voxels, padded = int(component_voxels.sum()), np.pad(region, 1)
    # Across few or thick slices, a structure's size would only be that of the slices.
    axes = np.flatnonzero(resolved_axes(np.array(whole_region.shape), spacing_mm))
    chord_mm = 2 * voxels / np.mean([np.diff(padded, axis=axis).sum() / spacing_mm[axis] for axis in axes])
    component_side_mm = (np.median(component_voxels) * spacing_mm[axes].prod()) ** (1 / len(axes))
    centre = np.array([(span.start + span.stop) / 2 for span in box])
    step = max(1, voxels // _VALUES_PER_STRUCTURE)
    return StructureMeasures(
        radius_mm=0.75 * chord_mm,  # a ball's mean chord is 4/3 of its radius
        median_component_radius_mm=0.6
        * component_side_mm,  # of a ball or disc the size of that cube or square
        largest_component_share=component_voxels.max() / voxels,
        volume_mm3=voxels * spacing_mm.prod(),
        largest_component_zyx=np.transpose([(span.start, span.stop) for span in largest])
        + [span.start for span in box],
        offset_zyx=(centre - np.array(whole_region.shape) / 2) / region.shape,
        slants_zy=(_slant(region.sum(axis=1)), _slant(region.sum(axis=0))),
        values_by_channel=[to_zyx(volume)[box][region][::step].astype(np.float32) for volume in volumes],
    )


def _slant(voxel_counts: NDArray[np.intp]) -> float:
    """The correlation of row and column over a projection."""
    places = np.indices(voxel_counts.shape).reshape(2, -1)
    (rows, shared), (_, columns) = np.cov(places, fweights=voxel_counts.ravel(), ddof=0)
    return float(shared / np.sqrt(rows * columns + 1e-9))
