import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes

from engine.core.errors import UserError
from engine.imaging.io.reading import one_source
from engine.imaging.io.writing import write_mask
from engine.imaging.volume import Mask, StructureOverlap, Volume
from tests.engine.imaging.made_files import OBLIQUE, edit_dicom, mask_at, noise, scan_at, write_series

# Indexed [slice, row, column]. Frames of 5 x 7 bits do not end on a byte.
LABELS = np.zeros((7, 5, 7), np.uint8)
LABELS[1, 1:4, 2:6], LABELS[5, 0, :3], LABELS[5, 4, 6] = 1, 1, 2


def write_seg(folder, pixels, kind="BINARY", depths_mm=None, **options):
    """Written by highdicom, which leaves out the empty frames."""
    files = write_series(folder / "ct", noise(LABELS.shape), depths_mm, **options)
    red = hd.color.CIELabColor(53.24, 80.09, 67.20)
    segments = [
        hd.seg.SegmentDescription(n, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL", display_color=red)
        for n, name in enumerate(["Liver", "Lesion"], 1)
    ]
    sources = [pydicom.dcmread(file) for file in files]
    seg = hd.seg.Segmentation(sources, pixels, kind, segments, "1.2.9", 9, "1.2.9.1", 1, "a", "b", "c", "d")
    seg.save_as(folder / "seg")
    return folder / "seg", scan_at(folder / "ct").volumes[0].grid


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("lean", [(0, 0, 0), (0, 0.3, 0)])
def test_frames_land_on_the_scan(tmp_path, kind, lean):
    path, grid = write_seg(tmp_path, LABELS, kind, lean=lean)
    mask = mask_at(path, grid)
    assert np.array_equal(mask.volume.voxels, LABELS.T)
    assert (mask.names, mask.colours[1], mask.warnings) == ({1: "Liver", 2: "Lesion"}, "#ff0000", ())
    assert one_source(path).referenced_series_uid == "1.2.3.1"


def test_file_that_gives_no_spacing_takes_the_scans(tmp_path):
    path, grid = write_seg(tmp_path, LABELS)
    dataset = pydicom.dcmread(path)
    measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.SpacingBetweenSlices, measures.SliceThickness = None, 1
    dataset.save_as(path)
    assert np.array_equal(mask_at(path, grid).volume.voxels, LABELS.T)


def test_frames_padded_to_whole_bytes(tmp_path):
    path, grid = write_seg(tmp_path, labels := np.maximum(LABELS, 1))
    dataset = pydicom.dcmread(path)
    dataset.PixelData = b"".join(
        np.packbits(frame, bitorder="little").tobytes() for frame in dataset.pixel_array
    )
    dataset.save_as(path)
    assert np.array_equal(mask_at(path, grid).volume.voxels, labels.T)


def test_fractions_are_cut_at_half_and_overlaps_reported(tmp_path):
    shares = np.stack([np.where(LABELS > 0, 0.6, 0.4), LABELS == 2], axis=3)
    path, grid = write_seg(tmp_path, shares, "FRACTIONAL")
    mask = mask_at(path, grid)
    assert np.array_equal(mask.volume.voxels, LABELS.T)
    assert mask.overlaps == (StructureOverlap("Lesion", "Liver", 1),)
    assert "fractions" in mask.warnings[0].text
    assert mask_at(path, grid, priority=["Liver"]).volume.voxels.max() == 1


def test_unevenly_spaced_frames_leave_no_stripes(tmp_path):
    path, grid = write_seg(tmp_path, np.ones_like(LABELS), depths_mm=[0, 2, 4, 6, 12, 18, 24])
    assert mask_at(path, grid).volume.voxels.all()


def test_seg_is_no_scan(tmp_path):
    with pytest.raises(UserError, match="is a mask"):
        scan_at(write_seg(tmp_path, LABELS)[0])


@pytest.mark.parametrize("is_padding", [True, False])
def test_label_map_whose_background_is_not_zero(tmp_path, is_padding):
    path, grid = write_seg(tmp_path, LABELS, "LABELMAP")
    dataset = pydicom.dcmread(path)
    new = np.array([255, 0, 2], np.uint8)
    dataset.PixelData = new[dataset.pixel_array].tobytes()
    for segment in dataset.SegmentSequence:
        segment.SegmentNumber = int(new[segment.SegmentNumber])
    if is_padding:
        dataset.SegmentSequence, dataset.PixelPaddingValue = dataset.SegmentSequence[1:], 255
    else:
        del dataset.PixelPaddingValue
    dataset.save_as(path)
    mask = mask_at(path, grid)
    assert mask.names == {1: "Liver", 2: "Lesion"}
    assert np.array_equal(mask.volume.voxels, LABELS.T)


def test_rounded_positions_raise_no_alarm(tmp_path):
    files = write_series(tmp_path / "ct", noise(LABELS.shape), 1.37 * np.arange(7), cosines=OBLIQUE)
    for file in files:
        edit_dicom(
            file, ImagePositionPatient=np.round(pydicom.dcmread(file).ImagePositionPatient, 1).tolist()
        )
    grid = scan_at(tmp_path / "ct").volumes[0].grid
    write_mask(Mask(Volume(LABELS.T, grid)), tmp_path / "a.dcm", "dicom-seg", one_source(tmp_path / "ct"))
    mask = mask_at(tmp_path / "a.dcm", grid)
    assert (mask.volume.voxels.T.tolist(), mask.warnings) == (LABELS.tolist(), ())


def test_creator_and_removed_identity_are_known_before_reading(tmp_path):
    path, _ = write_seg(tmp_path, LABELS, PatientIdentityRemoved="YES")
    edit_dicom(path, ContentCreatorName="Reader^Two")
    assert (one_source(path).creator, one_source(tmp_path / "ct").identity_removed) == ("Reader Two", True)
