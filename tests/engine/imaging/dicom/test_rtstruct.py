import contextlib

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.volume import StructureOverlap
from tests.engine.imaging.made_files import mask_at, noise, scan_at, write_rtstruct, write_series

# Voxel (i, j, k) lies at LPS (i, j, 2k).
SCAN = Grid.from_affine((20, 20, 10), np.diag([-1, -1, 2, 1]))


def square(low, high, z):
    return [(low, low, z), (high, low, z), (high, high, z), (low, high, z)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("rt") / "rs.dcm"
    return lambda contours, like=SCAN, **options: mask_at(write_rtstruct(path, contours, **options), like)


def test_centres_inside_with_holes_and_several_rois(read):
    ring = [square(1.4, 12.4, 4), square(4.6, 8.4, 4), square(1.4, 12.4, 4)]
    mask = read({"Wall": ring, "Node": [square(11.5, 13.5, 4), square(11.5, 13.5, 6)], "Undrawn": []})
    expected = np.zeros(SCAN.shape_ijk)
    expected[2:13, 2:13, 2], expected[5:9, 5:9, 2], expected[12:14, 12:14, 2:4] = 1, 0, 2
    assert np.array_equal(mask.volume.voxels, expected)
    assert (mask.names, mask.colours[1]) == ({1: "Wall", 2: "Node", 3: "Undrawn"}, "#ff8000")
    assert mask.overlaps == (StructureOverlap("Node", "Wall", 1),)


def test_scan_in_any_axis_order_gives_the_same_mask_in_the_world(read):
    contours = {"On centres": [[(2, 2, 4), (12.5, 2, 4), (2, 12.5, 4)]]}
    upright = nib.Nifti1Image(read(contours).volume.voxels, SCAN.affine)
    turned = upright.as_reoriented([[2, -1], [0, -1], [1, 1]])
    assert np.array_equal(
        read(contours, Grid.from_affine(turned.shape, turned.affine)).volume.voxels, turned.dataobj
    )


def test_contours_from_thicker_slices_leave_no_stripes(read):
    mask = read({"GTV": [square(1.5, 4.5, z) for z in (2, 8, 14)]})
    assert mask.volume.voxels[3, 3].tolist() == [1] * 9 + [0]
    assert "6.00 mm apart" in mask.warnings[0].text


def test_contours_from_another_orientation_keep_volume_and_place(read):
    turn = nib.eulerangles.euler2mat(0, 0, 0.5)
    mask = read({"Cube": [np.array(square(-5, 5, z)) @ turn.T + (9.5, 9.5, 9) for z in (-4, -2, 0, 2, 4)]})
    assert SCAN.volume_ml(mask.volume.voxels.sum()) == pytest.approx(1, rel=0.06)
    assert np.argwhere(mask.volume.voxels).mean(axis=0) == pytest.approx((9.5, 9.5, 4.5), abs=0.3)


def test_contours_traced_through_voxel_centres_include_their_border(read):
    expected = np.zeros(SCAN.shape_ijk)
    expected[2:9, 2:9, 2], expected[5, 5, 2] = 1, 0
    hole = [(4, 5, 4), (5, 4, 4), (6, 5, 4), (5, 6, 4)]
    assert np.array_equal(read({"Traced": [square(2, 8, 4), hole]}).volume.voxels, expected)


def test_slice_missing_from_the_scan_leaves_no_stripe(read, tmp_path):
    write_series(tmp_path, noise((6, 9, 9)))[2].unlink()
    contours = [np.add(square(0.2, 2.2, z), (10, 20, 30)) for z in (0, 2, 6)]
    mask = read({"GTV": contours}, scan_at(tmp_path).volumes[0].grid)
    assert mask.volume.voxels[1, 1].tolist() == [1, 1, 1, 1, 0, 0]


def test_points_are_reported(read):
    mask = read({"Isocentre": [[(1, 2, 4)]]}, kind="POINT")
    assert mask.names == {}
    assert "'Isocentre' holds points" in mask.warnings[0].text


@pytest.mark.parametrize(("z", "like", "cause"), [(304, SCAN, "off its scan"), (4, None, "Give the scan")])
def test_needs_its_own_scan(read, z, like, cause):
    with pytest.raises(UserError, match=cause):
        read({"GTV": [square(1, 5, z)]}, like)


def test_half_copied_file_is_refused(tmp_path):
    path = write_rtstruct(tmp_path / "rs.dcm", {"GTV": [square(1.5, 5.5, z) for z in (2, 4, 6)]})
    whole = path.read_bytes()
    for lost in range(1, 260, 7):
        path.write_bytes(whole[:-lost])
        with pytest.raises(UserError):
            mask_at(path, SCAN)


COORDINATES = st.floats(-30, 30) | st.sampled_from([4.0, 1e4, 1e300, float("nan"), float("inf")])
CONTOURS = (
    st.lists(st.tuples(COORDINATES, COORDINATES, st.sampled_from([4.0, 4.01, 7.0, -9e4])), max_size=6)
    | st.lists(COORDINATES, max_size=13)
    | st.text("01.-e\\ ", max_size=30).map(str.encode)
)


@given(st.lists(CONTOURS, max_size=3))
def test_damaged_contours_give_a_mask_or_a_message(read, contours):
    with contextlib.suppress(UserError):
        voxels = read({"GTV": contours}).volume.voxels
        assert (voxels.shape, voxels.max() <= 1) == (SCAN.shape_ijk, True)


@pytest.mark.parametrize("kind", ["CLOSED_PLANAR", "CLOSEDPLANAR_XOR"])
def test_crossing_contours_are_joined_unless_they_are_exclusive(read, kind):
    first, second, hole = square(0.5, 9.5, 4), square(6.5, 14.5, 4), square(1.5, 5.5, 4)
    mask = read({"GTV": [hole, second, square(2.5, 3.5, 4), first, first[::-1]]}, kind=kind)
    expected = np.zeros((20, 20))
    expected[1:10, 1:10] = expected[7:15, 7:15] = 1
    expected[2:6, 2:6], expected[3, 3], expected[7:10, 7:10] = 0, 1, kind == "CLOSED_PLANAR"
    assert np.array_equal(mask.volume.voxels[:, :, 2], expected)
    assert [warning.code for warning in mask.warnings] == (
        ["contours-cross"] if kind == "CLOSED_PLANAR" else []
    )


def test_holes_that_cross_are_one_hole(read):
    mask = read({"Wall": [square(0.5, 15.5, 4), square(2.5, 7.5, 4), square(5.5, 10.5, 4)]})
    assert mask.volume.voxels.sum() == 15 * 15 - (25 + 25 - 4)
