import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate

from engine.core.errors import UserError
from tests.engine.imaging.made_files import (
    CORONAL,
    OBLIQUE,
    SERIES_AFFINE,
    ct_image,
    edit_dicom,
    noise,
    save_dicom,
    scan_at,
    write_enhanced,
    write_series,
)

PIXELS = noise()


def assert_is_plain_series(scan, expected=PIXELS):
    (volume,) = scan.volumes
    np.testing.assert_allclose(volume.voxels, expected.T, rtol=1e-6)
    np.testing.assert_allclose(volume.grid.affine, SERIES_AFFINE, atol=1e-4)


def test_slices_are_ordered_by_position_not_by_name_or_number(tmp_path):
    order = [3, 0, 4, 1, 2]
    write_series(tmp_path, PIXELS[order], 2.0 * np.array(order), WindowWidth=[400, 9], WindowCenter=[40, 9])
    scan = scan_at(tmp_path)
    assert_is_plain_series(scan)
    assert (scan.modality, scan.window_width_level, scan.warnings) == ("CT", (400, 40), ())


def test_oblique_series_lies_where_simpleitk_puts_it(tmp_path):
    files = write_series(tmp_path, PIXELS, cosines=OBLIQUE)
    x, y, z = sitk.ReadImage([str(file) for file in files]).TransformIndexToPhysicalPoint((6, 5, 4))
    assert scan_at(tmp_path).volumes[0].grid.affine @ (6, 5, 4, 1) == pytest.approx((-x, -y, z, 1), abs=1e-3)


def test_gantry_tilt_without_a_tilt_tag_is_kept_as_a_shear(tmp_path):
    write_series(tmp_path, PIXELS, lean=(0, 0.25, 0))
    grid = scan_at(tmp_path).volumes[0].grid
    assert grid.affine @ (0, 0, 4, 1) == pytest.approx((-10, -22, 38, 1))
    assert grid.volume_ml(1000) == pytest.approx(0.5 * 0.8 * 2)


def test_rounded_positions_are_still_even(tmp_path):
    write_series(tmp_path, PIXELS, np.round(0.625 * np.arange(5), 1))
    scan = scan_at(tmp_path)
    assert (scan.volumes[0].grid.spacing_ijk_mm[2], scan.warnings) == (pytest.approx(0.625), ())


def test_one_missing_slice_is_interpolated_and_reported(tmp_path):
    write_series(tmp_path, PIXELS)[2].unlink()
    expected = PIXELS.astype(float)
    expected[2] = (expected[1] + expected[3]) / 2
    scan = scan_at(tmp_path)
    assert_is_plain_series(scan, expected)
    assert "missing" in scan.warnings[0].text


def test_thin_then_thick_slices_keep_their_places(tmp_path):
    depths = np.array([0, 2, 4, 6, 12, 18])
    write_series(tmp_path, np.broadcast_to(10 * depths[:, None, None], (6, 4, 4)).astype(np.int16), depths)
    assert scan_at(tmp_path).volumes[0].voxels[0, 0] == pytest.approx(range(0, 181, 20))


@pytest.mark.parametrize(
    ("depths", "cause"), [([0, 2, 4, 20, 22], "gap of 16.0 mm"), ([0, 0, 2, 2, 4], "1 to 2 images at each")]
)
def test_incomplete_series_is_refused(tmp_path, depths, cause):
    write_series(tmp_path, PIXELS, depths)
    with pytest.raises(UserError, match=cause):
        scan_at(tmp_path)


@pytest.mark.parametrize("changes", [{}, {"SOPInstanceUID": "1.9", "InstanceNumber": 9}])
def test_repeated_slice_is_used_once(tmp_path, changes):
    edit_dicom(shutil.copy(write_series(tmp_path, PIXELS)[1], tmp_path / "copy"), **changes)
    scan = scan_at(tmp_path)
    assert_is_plain_series(scan)
    assert "repeat" in scan.warnings[0].text


def test_mixed_orientations_are_refused(tmp_path):
    for file in write_series(tmp_path, PIXELS)[:2]:
        edit_dicom(file, ImageOrientationPatient=list(CORONAL))
    with pytest.raises(UserError, match="differ in orientation"):
        scan_at(tmp_path)


def test_planning_image_inside_a_series_is_left_out(tmp_path):
    planning = shutil.copy(write_series(tmp_path, PIXELS)[0], tmp_path / "A")
    edit_dicom(planning, SOPInstanceUID="1.9", ImageOrientationPatient=list(CORONAL))
    scan = scan_at(tmp_path)
    assert_is_plain_series(scan)
    assert "left out" in scan.warnings[0].text


def test_4d_series_gives_a_volume_for_each_time_point(tmp_path):
    pixels = noise((6, 6, 7))
    files = write_series(tmp_path, pixels, [0, 0, 2, 2, 4, 4])
    for file, time_point in zip(files, [1, 2, 2, 1, 1, 2], strict=True):
        edit_dicom(file, TemporalPositionIdentifier=time_point)
    first, second = scan_at(tmp_path).volumes
    assert np.array_equal(first.voxels.T, pixels[[0, 3, 4]])
    assert np.array_equal(second.voxels.T, pixels[[1, 2, 5]])


def test_4d_multi_frame_gives_volumes_with_each_frames_slope(tmp_path):
    pixels = noise((4, 6, 7))
    write_enhanced(tmp_path / "a.dcm", pixels, [2, 2, 0, 0], [2, 1, 1, 2], slopes=[1, 0.5, 1, 1])
    first, second = scan_at(tmp_path).volumes
    assert np.array_equal(first.voxels.T, [pixels[2], pixels[1] / 2])
    assert np.array_equal(second.voxels.T, pixels[[3, 0]])
    np.testing.assert_allclose(first.grid.affine, SERIES_AFFINE)


def test_nuclear_medicine_frames_follow_the_first(tmp_path):
    detector = pydicom.Dataset()
    detector.ImagePositionPatient, detector.ImageOrientationPatient = [10, 20, 38], [1, 0, 0, 0, 1, 0]
    values = {"NumberOfFrames": 5, "SpacingBetweenSlices": -2, "PixelSpacing": [0.8, 0.5]}
    save_dicom(ct_image(PIXELS[::-1], DetectorInformationSequence=[detector], **values), tmp_path / "nm")
    assert_is_plain_series(scan_at(tmp_path))


def test_whole_first_slope_does_not_truncate_the_others(tmp_path):
    files = write_series(tmp_path, PIXELS, RescaleSlope=0.25, RescaleIntercept=0)
    edit_dicom(files[0], RescaleSlope=1)
    assert_is_plain_series(scan_at(tmp_path), PIXELS * np.array([1, 0.25, 0.25, 0.25, 0.25])[:, None, None])


@pytest.mark.parametrize(("intercept", "dtype"), [(-32768, np.int16), (-1024, np.float32)])
def test_shifted_values_never_wrap(tmp_path, intercept, dtype):
    pixels = PIXELS.astype(np.uint16) * 60
    write_series(tmp_path, pixels, RescaleSlope=1, RescaleIntercept=intercept)
    scan = scan_at(tmp_path)
    assert_is_plain_series(scan, pixels.astype(int) + intercept)
    assert scan.volumes[0].voxels.dtype == dtype


def test_bits_above_those_stored_are_ignored(tmp_path):
    write_series(tmp_path, -PIXELS & 0x0FFF | 0x2000, BitsStored=12, HighBit=11)
    assert_is_plain_series(scan_at(tmp_path), -PIXELS)


def test_decimal_commas_and_a_garbled_window_do_no_harm(tmp_path):
    for file in write_series(tmp_path, PIXELS, WindowWidth="12345"):
        file.write_bytes(file.read_bytes().replace(b"12345", b"n/a  ").replace(b"0.8\\0.5", b"0,8\\0,5"))
    assert_is_plain_series(scan_at(tmp_path))


def test_series_without_frame_of_reference_is_read(tmp_path):
    for file in write_series(tmp_path, PIXELS):
        edit_dicom(file, FrameOfReferenceUID=None)
    assert_is_plain_series(scan_at(tmp_path))


def compress(file, syntax):
    dataset = pydicom.dcmread(file)
    if syntax == uid.RLELossless:
        dataset.compress(syntax, generate_instance_uid=False)
    else:
        scratch = file.with_suffix(".dcm")
        image = sitk.GetImageFromArray(dataset.pixel_array)
        sitk.WriteImage(
            image, str(scratch), True, compressor="JPEG" if "SV1" in syntax.keyword else "JPEG2000"
        )
        packed = pydicom.dcmread(scratch)
        scratch.unlink()
        assert packed.file_meta.TransferSyntaxUID == syntax
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset["PixelData"] = packed["PixelData"]
    dataset.save_as(file)


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
def test_monochrome1_keeps_its_values_under_any_compression(tmp_path, syntax):
    pixels = noise((10, 64, 64)) // 16 - 20
    files = write_series(tmp_path, pixels, PhotometricInterpretation="MONOCHROME1", RescaleSlope=1.5)
    for file in files if syntax else []:
        compress(file, syntax)
    scan = scan_at(tmp_path)
    assert_is_plain_series(scan, pixels * 1.5)
    assert scan.shown_inverted


def test_compressed_multi_frame(tmp_path):
    compress(write_enhanced(tmp_path / "a", PIXELS, [0, 2, 4, 6, 8]), uid.RLELossless)
    assert_is_plain_series(scan_at(tmp_path))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian, None])
def test_rare_encodings(tmp_path, syntax):
    is_big_endian = syntax == uid.ExplicitVRBigEndian
    for file in write_series(tmp_path, PIXELS.astype(">i2") if is_big_endian else PIXELS):
        dataset = pydicom.Dataset({element.tag: element for element in pydicom.dcmread(file)})
        if syntax:
            dataset.file_meta = pydicom.FileMetaDataset()
            dataset.file_meta.TransferSyntaxUID = syntax
        pydicom.dcmwrite(file, dataset, implicit_vr=not syntax, enforce_file_format=bool(syntax))
    assert_is_plain_series(scan_at(tmp_path))


@pytest.mark.parametrize("syntax", [None, uid.RLELossless])
def test_half_copied_slice_is_refused(tmp_path, syntax):
    file = write_series(tmp_path, PIXELS)[-1]
    if syntax:
        compress(file, syntax)
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(UserError, match=f"{file.name}: is cut short"):
        scan_at(tmp_path)


def test_slice_cut_within_its_header_is_reported(tmp_path):
    file = write_series(tmp_path, PIXELS)[-1]
    file.write_bytes(file.read_bytes()[:500])
    assert "Slices may be missing" in scan_at(tmp_path).warnings[0].text


@pytest.mark.parametrize(
    "syntax", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.RLELossless]
)
def test_undecodable_pixels_are_refused(tmp_path, syntax):
    (file,) = write_series(tmp_path, PIXELS[:1])
    dataset = pydicom.dcmread(file)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.add_new("PixelData", "OB", encapsulate([bytes(range(200))]))
    dataset.save_as(file)
    with pytest.raises(UserError, match="could not be decoded"):
        scan_at(tmp_path)
