from importlib import resources

import highdicom as hd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import uid
from pydicom.sr.codedict import codes

from engine.core.errors import UserError
from engine.imaging.io.finding import find_sources
from tests.engine.imaging.made_files import ct_image, item, mask_at, noise, save_dicom, scan_at, write_series

PIXELS = noise((6, 9), np.uint16)
SAMPLES = resources.files("pydicom.data") / "test_files"


def radiograph(path, number=1, **values):
    kind = {
        "Modality": "DX",
        "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
        "PatientOrientation": ["L", "F"],
    }
    return save_dicom(ct_image(PIXELS + number, number=number, **kind | values), path)


def region(cm_across, cm_down, units=3):
    return item(
        PhysicalUnitsXDirection=units,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=cm_across,
        PhysicalDeltaY=cm_down,
    )


@pytest.mark.parametrize(
    ("values", "size"),
    [
        ({}, "no pixel size"),
        ({"PixelSpacing": [1, 1]}, "no pixel size"),
        ({"PixelSpacing": [0, 0]}, "no pixel size"),
        ({"ImagerPixelSpacing": [0.2, 0.1]}, "0.1 × 0.2 mm"),
        ({"ImagerPixelSpacing": [0.2, 0.2], "EstimatedRadiographicMagnificationFactor": 2}, "0.1 × 0.1 mm"),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.18, 0.18]}, "0.18 × 0.18 mm"),
        ({"SequenceOfUltrasoundRegions": [region(0.5, 0.1, units=4), region(0.02, 0.03)]}, "0.2 × 0.3 mm"),
        ({"SequenceOfUltrasoundRegions": [region(0.02, 0.02), region(0.04, 0.04)]}, "no pixel size"),
    ],
)
def test_pixel_size_is_the_files_or_none(tmp_path, values, size):
    scan = scan_at(radiograph(tmp_path / "a", **values))
    (volume,) = scan.volumes
    assert np.array_equal(volume.to_ras().voxels[::-1, ::-1, 0].T, PIXELS + 1)
    assert (volume.grid.spacing_text, scan.warnings) == (size, ())


def test_monochrome1_picture_is_read_with_high_as_white(tmp_path):
    values = {"BitsStored": 12, "HighBit": 11, "WindowWidth": 500, "WindowCenter": 95}
    scan = scan_at(radiograph(tmp_path / "a", PhotometricInterpretation="MONOCHROME1", **values))
    assert np.array_equal(scan.volumes[0].voxels[:, :, 0].T, 4095 - (PIXELS + 1))
    assert (scan.window_width_level, scan.shown_inverted) == ((500, 4000), False)


def test_each_picture_of_a_series_stands_alone(tmp_path):
    files = [radiograph(tmp_path / f"view{number}.dcm", number) for number in (1, 2)]
    sources, problems = find_sources(tmp_path)
    assert ([(each.name, each.is_picture) for each in sources], problems) == (
        [("view1", True), ("view2", True)],
        [],
    )
    assert np.array_equal(scan_at(files[1]).volumes[0].voxels[:, :, 0].T, PIXELS + 2)


def test_screenshot_beside_a_series_is_not_taken_for_it(tmp_path):
    write_series(tmp_path, noise(), series=2)
    radiograph(tmp_path / "dose", SOPClassUID=uid.SecondaryCaptureImageStorage)
    assert scan_at(tmp_path).volumes[0].grid.shape_ijk == (7, 6, 5)


def test_slices_that_lost_their_position_are_no_pictures(tmp_path):
    write_series(tmp_path, noise(), ImagePositionPatient=None)
    with pytest.raises(UserError, match="cannot be stacked"):
        scan_at(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        *("SC_rgb_rle", "SC_rgb_jpeg_gdcm", "SC_rgb_jpeg_dcmtk", "SC_rgb_gdcm_KY", "SC_rgb_jls_lossy_line"),
        *("SC_ybr_full_422_uncompressed", "SC_rgb_dcmtk_+eb+cy+n1"),
    ],
)
def test_colour_in_any_encoding_becomes_red_green_and_blue(name):
    scan = scan_at(SAMPLES / f"{name}.dcm")
    # pydicom's test card: bands of ten rows, each colour followed by its pale form.
    bands = np.transpose([volume.voxels[50, 5:60:20, 0] for volume in scan.volumes])
    assert scan.is_colour
    assert bands == pytest.approx(255 * np.eye(3), abs=6)


def test_palette_is_applied_as_itk_does():
    path = SAMPLES / "examples_palette.dcm"
    found = np.stack([volume.voxels.T for volume in scan_at(path).as_colour().volumes], axis=-1)
    assert np.array_equal(found, sitk.GetArrayFromImage(sitk.ReadImage(str(path))))


def test_video_is_refused():
    with pytest.raises(UserError, match="video"):
        scan_at(SAMPLES / "examples_ybr_color.dcm")


def test_png_and_seg_masks_land_on_a_radiograph(tmp_path):
    path, labels = radiograph(tmp_path / "a", ImagerPixelSpacing=[0.2, 0.2]), (PIXELS % 2).astype(np.uint8)
    Image.fromarray(labels).save(tmp_path / "mask.png")
    source = pydicom.dcmread(path)
    del source.FrameOfReferenceUID
    segment = hd.seg.SegmentDescription(1, "Lung", codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
    seg = hd.seg.Segmentation(
        [source], labels, "BINARY", [segment], "1.2.9", 9, "1.2.9.1", 1, "a", "b", "c", "d"
    )
    seg.save_as(tmp_path / "mask.dcm")
    for name in ("mask.png", "mask.dcm"):
        mask = mask_at(tmp_path / name, scan_at(path).volumes[0].grid)
        assert (mask.volume.voxels[:, :, 0].T.tolist(), mask.warnings) == (labels.tolist(), ())
