"""Measures the training pool once, for the plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core import Progress
from engine.imaging import Volume, connected_components
from engine.inference import TrainingRange
from engine.metrics import region_of
from engine.preprocessing import classes_on_grid, extent_zyx_mm, spacing_zyx_mm, to_zyx, used_box
from engine.project import Case, Label, Snapshot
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
    # How far its centre lies to the right of the scan's, in units of its own width.
    offset_right_widths: float
    volume_mm3: float
    # How it slants to the right along z and along y, as correlations. A mirror reverses both.
    slants_zy: tuple[float, float]
    values_by_channel: list[NDArray[np.float32]]


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """The geometry, structures and intensities of a training pool, from which a plan is derived."""

    spacings_zyx_mm: NDArray[np.float64]  # [case, axis]
    extents_zyx_mm: NDArray[np.float64]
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
    structures: list[list[StructureMeasures]] = [[] for _ in labels]
    measured, values = _representatives(pool, labels), [label.values for label in labels]
    for done, case in enumerate(measured):
        progress(done, len(measured), "Measuring the scans")
        volumes = snapshot.store.load_channels(case, channels, aligned=True)
        grid = volumes[0].grid
        classes = classes_on_grid(snapshot.store.load_mask(case), grid, values, snapshot.ignore_value)
        if case.versions[-1].unknown_voxels:
            _fill_unknown(classes, len(labels) + 1, spacing_zyx_mm(grid))
        for members, found in zip(label_classes(labels), structures, strict=True):
            if structure := _measure_structure(region_of(classes, members), volumes):
                found.append(structure)
    grids = [next(each.grid for each in case.channels if each.name == channels[0]) for case in pool]
    spacings = np.array([spacing_zyx_mm(grid) for grid in grids])
    extents = np.array([extent_zyx_mm(grid) for grid in grids])
    training_range = TrainingRange(
        spacing_zyx_mm=(tuple(spacings.min(axis=0)), tuple(spacings.max(axis=0))),
        extent_zyx_mm=(tuple(extents.min(axis=0)), tuple(extents.max(axis=0))),
        channels=tuple(snapshot.channel_profile(name, measured) for name in channels),
    )
    return Fingerprint(spacings, extents, labels, structures, training_range)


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
    whole_region: NDArray[np.bool_], volumes: Sequence[Volume]
) -> StructureMeasures | None:
    box = used_box(whole_region)
    if box is None:
        return None
    region = whole_region[box]
    spacing_mm = spacing_zyx_mm(volumes[0].grid)
    _, component_voxels = connected_components(region)
    padded = np.pad(region, 1)
    surface_per_voxel_volume = sum(np.diff(padded, axis=axis).sum() / spacing_mm[axis] for axis in range(3))
    step = max(1, int(component_voxels.sum()) // _VALUES_PER_STRUCTURE)
    centre_x = (box[2].start + box[2].stop) / 2
    return StructureMeasures(
        # A ball has r = 3 V / S, and voxel faces overstate S by a half.
        radius_mm=4.5 * component_voxels.sum() / surface_per_voxel_volume,
        median_component_radius_mm=float(np.median(component_voxels) * spacing_mm.prod() * 3 / (4 * np.pi))
        ** (1 / 3),
        largest_component_share=component_voxels.max() / component_voxels.sum(),
        offset_right_widths=(centre_x - whole_region.shape[2] / 2) / region.shape[2],
        volume_mm3=component_voxels.sum() * spacing_mm.prod(),
        slants_zy=(_slant(region.sum(axis=1)), _slant(region.sum(axis=0))),
        values_by_channel=[to_zyx(volume)[box][region][::step].astype(np.float32) for volume in volumes],
    )


def _slant(voxel_counts: NDArray[np.intp]) -> float:
    """The correlation of row and column over a projection."""
    places = np.indices(voxel_counts.shape).reshape(2, -1)
    (rows, shared), (_, columns) = np.cov(places, fweights=voxel_counts.ravel(), ddof=0)
    return float(shared / np.sqrt(rows * columns + 1e-9))
