import itertools

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from engine.core.errors import UserError
from engine.core.notices import texts
from engine.imaging.grid import Grid
from engine.imaging.resampling import resample_mask
from engine.imaging.structures import combine_structures
from engine.imaging.volume import Mask, StructureOverlap, Volume
from tests.engine.imaging.made_files import SERIES_AFFINE, mask_at, noise, save_nifti, scan_at, write_series

SCAN = Grid.from_affine((20, 22, 12), SERIES_AFFINE)
LABELS = np.zeros(SCAN.shape_ijk, np.uint8)
LABELS[3:15, 4:16, 2:9], LABELS[5:8, 6:9, 3:5], LABELS[12:18, 15:19, 8] = 1, 2, 3
BINARY = (LABELS > 0).astype(np.float32)


@pytest.fixture
def placed(tmp_path):
    return lambda voxels, affine=SERIES_AFFINE: mask_at(save_nifti(tmp_path / "m.nii", voxels, affine), SCAN)


def moved(mm):
    return nib.affines.from_matvec(np.eye(3), mm) @ SERIES_AFFINE


@pytest.mark.parametrize("dtype", [np.int16, np.uint8])
def test_scaled_labels_are_rounded_not_truncated(tmp_path, dtype):
    nib.Nifti1Image(LABELS * 1.0 + (LABELS == 3) * 4, SERIES_AFFINE, dtype=dtype).to_filename(
        tmp_path / "m.nii"
    )
    assert nib.load(tmp_path / "m.nii").dataobj.slope != 1
    mask = mask_at(tmp_path, SCAN)
    assert np.array_equal(mask.volume.voxels, np.where(LABELS == 3, 7, LABELS))
    assert (mask.volume.voxels.dtype, mask.warnings) == (np.uint8, ())


def test_nan_is_background(placed):
    assert np.array_equal(placed(np.where(BINARY, BINARY, np.nan)).volume.voxels, BINARY)


@pytest.mark.parametrize(("full", "dtype"), [(1, np.float32), (255, np.uint8)])
def test_interpolated_binary_mask_is_cut_at_half(placed, full, dtype):
    mask = placed((ndimage.gaussian_filter(BINARY, 0.5) * full + 0.01 * (full > 1)).astype(dtype))
    assert np.array_equal(mask.volume.voxels, BINARY)
    assert "fractions" in mask.warnings[0].text


@pytest.mark.parametrize(
    "voxels",
    [
        ndimage.shift(LABELS.astype(np.float32), 0.4, order=1),
        noise(SCAN.shape_ijk),
        noise(SCAN.shape_ijk, np.uint8),
        noise(SCAN.shape_ijk) - 500,
        noise(SCAN.shape_ijk, np.float32) / 1000,
        noise(SCAN.shape_ijk, np.float32) / 1e6,
    ],
    ids=["interpolated labels", "scan", "8-bit scan", "CT", "scan from 0 to 1", "diffusion map"],
)
def test_scan_or_interpolated_labels_are_refused(placed, voxels):
    with pytest.raises(UserError, match=r"m\.nii: looks like a scan"):
        placed(voxels)


def test_values_are_kept_for_the_cohort_check_to_model(placed):
    assert np.array_equal(placed(BINARY.astype(np.uint8) * 255).volume.voxels, BINARY * 255)


def test_atlas_with_hundreds_of_labels_is_a_mask(placed):
    atlas = np.kron(np.arange(220).reshape(5, 11, 4) * 9, np.ones((4, 2, 3))).astype(np.int32)
    assert np.array_equal(placed(atlas).volume.voxels, atlas)


@pytest.mark.parametrize("first", [0, 1])
def test_one_hot_layers_with_or_without_a_background(placed, first):
    assert np.array_equal(placed(np.eye(4, dtype=np.uint8)[LABELS][..., first:]).volume.voxels, LABELS)


def test_any_axis_order_and_crop_give_the_same_mask(tmp_path):
    cropped = nib.Nifti1Image(LABELS, SERIES_AFFINE).slicer[2:19, 4:20, 1:10]
    for axes, flips in itertools.product(
        itertools.permutations(range(3)), [(1, 1, 1), (-1, 1, -1), (1, -1, 1)]
    ):
        cropped.as_reoriented(np.transpose([axes, flips])).to_filename(tmp_path / "m.nii")
        mask = mask_at(tmp_path, SCAN)
        assert np.array_equal(mask.volume.voxels, LABELS)
        assert mask.warnings == ()


def test_finer_mask_is_resampled(placed):
    finer = SERIES_AFFINE @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
    mask = placed(np.kron(LABELS, np.ones((2, 2, 2), np.uint8)), finer)
    assert np.array_equal(mask.volume.voxels, LABELS)
    assert "resampled" in mask.warnings[0].text


def test_oblique_resampling_agrees_with_scipy():
    turned = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.3, 0.2, 0.1), (1.3, -2.1, 0.4))
    target = Grid.from_affine((21, 20, 13), SERIES_AFFINE @ turned)
    expected = ndimage.affine_transform(
        LABELS, turned, output_shape=(21, 20, 13), order=0, mode="grid-constant"
    )
    differing = resample_mask(Volume(LABELS, SCAN), target).voxels != expected
    assert np.count_nonzero(expected) > 500
    assert np.count_nonzero(differing) <= 3  # centres within a thousandth of a voxel of a border


@pytest.mark.parametrize(
    ("affine", "cause"), [(moved((300, 0, 0)), "off its scan"), (np.eye(4), "without its scan's")]
)
def test_mask_off_its_scan_is_refused(placed, affine, cause):
    with pytest.raises(UserError, match=cause):
        placed(LABELS, affine)


def test_shifted_mask_says_what_was_cut_off(placed):
    warnings = " ".join(texts(placed(LABELS, moved((0, 0, 8))).warnings))
    # The topmost of seven slices leaves the scan, and with it all of label 3.
    assert "16% of the mask lies outside" in warnings
    assert "8.0 mm apart" in warnings
    assert "'Label 3' covers no voxel" in warnings


def test_mask_without_a_position_is_paired_by_index_with_a_warning(placed):
    mask = placed(LABELS, None)
    assert np.array_equal(mask.volume.voxels, LABELS)
    assert "voxel by voxel" in mask.warnings[-1].text


def test_mask_drawn_on_an_uneven_series_stacked_evenly_follows_its_slices(tmp_path):
    write_series(tmp_path / "ct", noise((6, 4, 4)), [0, 2, 4, 6, 12, 18])
    stacked = SERIES_AFFINE @ np.diag([1, 1, 1.8, 1])
    path = save_nifti(tmp_path / "m.nii", np.broadcast_to(np.arange(6, dtype=np.uint8), (4, 4, 6)), stacked)
    mask = mask_at(path, scan_at(tmp_path / "ct").volumes[0].grid)
    assert mask.volume.voxels[0, 0].tolist() == [0, 1, 2, 3, 3, 4, 4, 4, 5, 5]


def structures():
    regions = {"organ": (LABELS == 1) | (LABELS == 2), "absent": LABELS > 9, "lesion": LABELS == 2}
    return {name: Mask(Volume(region.astype(np.uint8) * 255, SCAN)) for name, region in regions.items()}


def test_smaller_structure_wins_an_overlap():
    mask = combine_structures(structures())
    assert mask.names == {1: "organ", 2: "absent", 3: "lesion"}
    assert np.array_equal(mask.volume.voxels, np.array([0, 1, 3, 0])[LABELS])
    assert mask.overlaps == (StructureOverlap("lesion", "organ", 18),)
    assert tuple(texts(mask.warnings)) == (
        "'lesion' and 'organ' overlap in 18 voxels. These went to 'lesion', the smaller structure.",
    )


def test_priority_decides_and_a_vanished_structure_is_named():
    mask = combine_structures(structures(), ["Organ"])
    assert mask.volume.voxels.max() == 1
    assert mask.overlaps == (StructureOverlap("organ", "lesion", 18),)
    assert "Nothing is left of 'lesion'" in mask.warnings[1].text
