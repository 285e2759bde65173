import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from engine.studies.design import design_study
from engine.studies.network_layouts import CAPACITIES, CohortGeometry, plan_volume_network
from engine.studies.request import StudyRequest


def ball(shape, spacing_mm, centre_share, radius_mm):
    axes = np.ogrid[tuple(slice(size) for size in shape)]
    places = zip(axes, shape, spacing_mm, centre_share, strict=True)
    return (
        sum(((axis - share * size) * mm).astype("f4") ** 2 for axis, size, mm, share in places) < radius_mm**2
    )


def plan_for(folder, shape, spacing_mm, balls, outside=100, inside=300):
    project = Project.open_or_create(folder)
    mask = np.zeros(shape, np.uint8)
    for label, centre_share, radius_mm in balls:
        mask[ball(shape, spacing_mm, centre_share, radius_mm)] = label
    for number in range(2):
        scan = np.where(mask, np.int16(inside + number), np.int16(outside))
        channel = Channel(name="image", grid=Grid.from_spacing(shape, spacing_mm))
        project.add_case(f"c{number}", f"p{number}", [(channel, scan)], mask)
    return design_study(project, StudyRequest(sizes=(1,))).record.plan


MIDDLE = (0.5, 0.5, 0.5)


def test_a_small_crop_is_taken_whole_at_its_own_spacing(tmp_path):
    plan = plan_for(tmp_path, (32, 48, 32), (1, 1, 1), [(1, MIDDLE, 6)])
    assert plan.preprocessing.spacing_zyx_mm == (1, 1, 1)
    assert plan.tiling.patch_zyx == (32, 48, 32)
    assert plan.preprocessing.windows_hu == (None,)
    assert plan.rotation_axes_zyx == (0, 1, 2)
    assert plan.mirror_left_right
    assert plan.network.local_normalisation_cells and not plan.tiling.coarse_to_fine


def test_only_a_run_that_saw_mirrored_patches_looks_at_mirrored_scans(tmp_path):
    plan = plan_for(tmp_path, (32, 48, 32), (1, 1, 1), [(1, MIDDLE, 6)])
    assert not plan.tiling_after(200).test_time_augmentation.mirrored
    assert plan.tiling_after(2000).test_time_augmentation.mirrored


def test_a_structure_in_the_middle_that_slants_one_way_is_not_mirrored(tmp_path):
    chain = [(1, (share, share, 0.5), 5) for share in (0.4, 0.5, 0.6)]
    assert not plan_for(tmp_path, (48, 48, 32), (1, 1, 1), chain).mirror_left_right


def test_thick_slices_are_neither_merged_nor_rotated_through(tmp_path):
    plan = plan_for(tmp_path, (192, 192, 20), (0.6, 0.6, 5), [(1, MIDDLE, 15)])
    assert plan.preprocessing.spacing_zyx_mm[0] == 5
    assert plan.network.strides_zyx[0][0] == 1
    assert plan.rotation_axes_zyx == (0,)


def test_a_large_organ_in_ct_is_windowed_and_coarsened(tmp_path):
    plan = plan_for(tmp_path, (256, 256, 150), (1, 1, 1.5), [(1, (0.3, 0.5, 0.5), 45)], -1000, 60)
    low_hu, high_hu = plan.preprocessing.windows_hu[0]
    assert -300 < low_hu < 60 < high_hu < 400
    assert min(plan.preprocessing.spacing_zyx_mm[1:]) > 1.5
    assert math.prod(plan.tiling.patch_zyx) < 700_000
    assert not plan.mirror_left_right and not plan.tiling.test_time_augmentation.mirrored
    assert not plan.network.local_normalisation_cells


def test_small_lesions_keep_the_scans_resolution(tmp_path):
    lesions = [(1, (x, y, 0.5), 2.5) for x in (0.2, 0.5, 0.8) for y in (0.2, 0.8)]
    plan = plan_for(tmp_path, (128, 128, 96), (1, 1, 1), [(1, MIDDLE, 8), *lesions])
    assert plan.preprocessing.spacing_zyx_mm == (1, 1, 1)
    assert plan.network.strides_zyx[0] == (2, 2, 2)
    assert plan.preprocessing.single_component_classes == ()
    assert plan.tiling.coarse_to_fine


@pytest.mark.parametrize("shape", [(64, 64, 1), (5, 7, 3), (200, 20, 9)])
def test_odd_shapes_get_a_patch_that_the_network_divides(tmp_path, shape):
    tiling = plan_for(tmp_path, shape, (1, 1, 1), [(1, MIDDLE, 2)]).tiling
    assert all(size % step == 0 for size, step in zip(tiling.patch_zyx, tiling.multiple_zyx, strict=True))


@pytest.mark.parametrize("thickness_mm", [0.1, 12, 50])
def test_a_lone_slices_plan_does_not_hang_on_its_thickness(tmp_path, thickness_mm):
    usual, other = (
        plan_for(tmp_path / str(mm), (192, 160, 1), (1, 1, mm), [(1, (0.5, 0.5, 0), 20)])
        for mm in (1, thickness_mm)
    )
    assert (other.network, other.tiling, other.steps) == (usual.network, usual.tiling, usual.steps)
    assert other.preprocessing.spacing_zyx_mm[1:] == (1, 1)
    assert len(usual.network.widths) >= 4 and set(usual.network.kernels_zyx) == {((1, 3, 3),)}
    assert usual.preprocessing.shape_zyx(Grid.from_spacing((192, 160, 1), (1, 1, thickness_mm))) == (
        1,
        160,
        192,
    )


def test_a_patch_shows_a_thin_pair_of_structures_together(tmp_path):
    pair = [(1, (0.25, 0.5, 0.5), 7), (2, (0.75, 0.5, 0.5), 7)]
    plan = plan_for(tmp_path, (128, 128, 64), (2, 2, 3), pair)
    assert plan.tiling.patch_zyx[2] * plan.preprocessing.spacing_zyx_mm[2] > 128 + 2 * 7
    assert not plan.mirror_left_right


def test_pictures_of_any_size_are_shown_alike(tmp_path):
    project = Project.open_or_create(tmp_path)
    for number, side in enumerate((80, 160, 160, 160, 640)):
        shape = (side, side * 3 // 4, 1)
        mask = ball(shape, (1, 1, 1), (0.3 + number / 10, 0.5, 0), side / 8).astype(np.uint8)
        project.add_case(
            f"c{number}", f"p{number}", [(Channel(name="image", grid=Grid.of_picture(shape)), mask)], mask
        )
    settings = design_study(project, StudyRequest(sizes=(1,))).record.plan.preprocessing
    assert {settings.shape_zyx(case.grid) for case in project.cases()} == {(1, 120, 160)}


@pytest.mark.parametrize("thickness_mm", [1, 10])
def test_a_few_slices_do_not_keep_the_network_shallow(tmp_path, thickness_mm):
    plan = plan_for(tmp_path, (128, 128, 7), (1.5, 1.5, thickness_mm), [(1, MIDDLE, 20)])
    assert plan.tiling.multiple_zyx[1:] == (32, 32)


def test_scattered_lesions_are_not_coarsened_to_be_seen_together(tmp_path):
    lesions = [(1, (x, y, z), 5) for x in (0.1, 0.9) for y in (0.1, 0.9) for z in (0.2, 0.8)]
    plan = plan_for(tmp_path, (256, 256, 64), (0.8, 0.8, 1), lesions)
    assert plan.preprocessing.spacing_zyx_mm == pytest.approx((1, 0.8, 0.8))
    assert plan.network.strides_zyx[0] == (2, 2, 2)


@given(
    shape=st.tuples(*[st.sampled_from([1, 2, 5, 9, 40, 300, 3000])] * 3),
    spacing_mm=st.tuples(*[st.sampled_from([0.05, 1, 3, 50])] * 3),
    radius_mm=st.sampled_from([0.1, 3, 80]),
    filled_share=st.sampled_from([0.01, 0.3, 1]),
    device=st.sampled_from(["cpu", "gpu"]),
)
@settings(max_examples=200)
def test_any_cohort_gets_a_layout_within_the_devices_means(
    shape, spacing_mm, radius_mm, filled_share, device
):
    extent_mm, capacity = np.multiply(shape, spacing_mm, dtype=float), CAPACITIES[device]
    cohort = CohortGeometry(
        extent_mm,
        np.array(spacing_mm, float),
        False,
        filled_share * extent_mm,
        radius_mm,
        True,
        False,
        capacity,
    )
    layout = plan_volume_network(cohort)
    patch = np.array(layout.tiling.patch_zyx)
    assert not (patch % layout.tiling.multiple_zyx).any()
    assert layout.batch_size * (patch / layout.shape.strides_zyx[0]).prod() < 1.6 * capacity.cells_per_batch
