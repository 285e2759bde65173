import subprocess

import highdicom as hd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from matplotlib.path import Path as Outline

from engine.core.errors import UserError
from engine.core.notices import texts
from engine.imaging.io.formats import FORMATS, mask_formats
from engine.imaging.io.notes import read_note
from engine.imaging.io.reading import one_source, read_scan
from engine.imaging.io.writing import write_mask
from engine.imaging.volume import Mask, Volume
from tests.engine.imaging.made_files import OBLIQUE, edit_dicom, mask_at, noise, write_enhanced, write_series
from tests.tools import needs_tool

# Indexed [slice, row, column]: speckle, so holes and islands abound, and a label on every other slice only.
LABELS = np.array([0, 1, 1, 1, 300], np.uint16)[noise((6, 9, 11)) % 5]
LABELS[1::2] = 0
NAMES, COLOURS = {1: "Leber & Milz", 7: "absent", 300: "Läsion <1>"}, {1: "#dd8265", 300: "#0000ff"}
VOLUME_FORMATS = [name for name, each in mask_formats().items() if not each.holds_one_slice]
NOTE = '{"by": "a model\\u00e9, 100% <Label "}'


def classic(folder):
    write_series(folder, noise(LABELS.shape), cosines=OBLIQUE)


def tilted_and_anonymised(folder):
    marks = {"PatientIdentityRemoved": "YES", "LossyImageCompression": "01", "PatientID": "A  1"}
    for file in write_series(folder, noise(LABELS.shape), lean=(0, 0.3, 0), **marks):
        edit_dicom(file, FrameOfReferenceUID=None, StudyInstanceUID="", PatientSex=None, AccessionNumber=None)


def enhanced(folder):
    write_enhanced(folder / "a", noise(LABELS.shape), 2 * np.arange(6))


def export(folder, format, make_series=classic, labels=LABELS):
    make_series(folder / "ct")
    series = one_source(folder / "ct")
    grid = read_scan(series).volumes[0].grid
    path = folder / f"mask{FORMATS[format].suffixes[0]}"
    write_mask(
        Mask(Volume(labels.T, grid).to_ras(), NAMES, COLOURS, note=NOTE), path, format, series, automatic=True
    )
    return path, grid


@pytest.mark.parametrize("format", VOLUME_FORMATS)
@pytest.mark.parametrize("make_series", [classic, tilted_and_anonymised, enhanced])
def test_every_format_comes_back_the_same(tmp_path, format, make_series):
    path, grid = export(tmp_path, format, make_series)
    mask = mask_at(path, grid)
    assert read_note(path) == NOTE
    value_of = {name: value for value, name in mask.names.items()}
    for value, name in NAMES.items():
        assert np.array_equal(value_of[name] == mask.volume.voxels.T, value == LABELS)
    assert [mask.colours[value_of[NAMES[value]]] for value in COLOURS] == list(COLOURS.values())
    assert all("skips slices" in warning for warning in texts(mask.warnings))


@pytest.mark.parametrize("format", VOLUME_FORMATS)
def test_empty_mask_comes_back_empty(tmp_path, format):
    assert not mask_at(*export(tmp_path, format, labels=LABELS * 0)).volume.voxels.any()


@needs_tool("dciodvfy")
@pytest.mark.parametrize("format", ["dicom-seg", "rtstruct"])
@pytest.mark.parametrize("make_series", [classic, tilted_and_anonymised, enhanced])
def test_dicom_validator_finds_no_error(tmp_path, format, make_series):
    report = subprocess.run(
        ["dciodvfy", export(tmp_path, format, make_series)[0]], capture_output=True, text=True
    )
    assert [line for line in report.stderr.splitlines() if "Error" in line] == []
    assert report.returncode == 0


def test_highdicom_reads_the_seg_voxel_for_voxel(tmp_path):
    seg = hd.seg.segread(export(tmp_path, "dicom-seg")[0])
    sources = [f"1.2.3.1.{number}" for number in range(1, 7)]
    numbers = seg.get_pixels_by_source_instance(
        sources, combine_segments=True, assert_missing_frames_are_empty=True
    )
    assert np.array_equal(np.array([0, 1, 7, 300])[numbers], LABELS)
    volume = seg.get_volume(combine_segments=True)
    on_series = volume.match_geometry(
        hd.get_volume_from_series([pydicom.dcmread(f) for f in tmp_path.glob("ct/*")])
    )
    assert np.array_equal(on_series.array, numbers[::-1])  # highdicom counts slices against the normal
    assert [(s.SegmentLabel, s.SegmentAlgorithmType) for s in seg.SegmentSequence] == [
        (name, "AUTOMATIC") for name in NAMES.values()
    ]


def test_other_libraries_read_the_rtstruct_voxel_for_voxel(tmp_path):
    dataset = pydicom.dcmread(export(tmp_path, "rtstruct")[0])
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "ct")))
    centres = np.argwhere(np.ones(LABELS.shape[1:]))
    found = np.zeros_like(LABELS)
    for roi in dataset.ROIContourSequence:
        for contour in roi.get("ContourSequence", []):
            points = np.reshape(contour.ContourData, (-1, 3)).tolist()
            columns, rows, slices = np.transpose(
                [image.TransformPhysicalPointToContinuousIndex(p) for p in points]
            )
            k = round(slices[0])
            assert contour.ContourImageSequence[0].ReferencedSOPInstanceUID == f"1.2.3.1.{k + 1}"
            found[k].flat[Outline(np.transpose([rows, columns])).contains_points(centres)] = (
                roi.ReferencedROINumber
            )
    assert np.array_equal(found, LABELS)


@pytest.mark.parametrize("format", ["dicom-seg", "rtstruct"])
def test_identity_is_the_source_series(tmp_path, format):
    path, _ = export(tmp_path, format)
    dataset = pydicom.dcmread(path)
    assert (dataset.PatientName, dataset.PatientID, dataset.PatientBirthDate) == (
        "Müller^Erika",
        "P-4711",
        "19640812",
    )
    assert (dataset.StudyInstanceUID, dataset.FrameOfReferenceUID) == ("1.2.3", "1.2.4")
    assert one_source(path).referenced_series_uid == "1.2.3.1"


@pytest.mark.parametrize("format", ["dicom-seg", "rtstruct"])
def test_dicom_needs_its_series(tmp_path, format):
    mask, series = mask_at(*export(tmp_path, "nifti")), one_source(tmp_path / "ct")
    with pytest.raises(UserError, match="Choose that series"):
        write_mask(mask, tmp_path / "out.dcm", format)
    series.files[2].unlink()
    with pytest.raises(UserError, match="has moved"):
        write_mask(mask, tmp_path / "out.dcm", format, series)
    assert not (tmp_path / "out.dcm").exists()


def test_seg_keeps_the_marks_of_its_source(tmp_path):
    dataset = pydicom.dcmread(export(tmp_path, "dicom-seg", tilted_and_anonymised)[0])
    assert (dataset.PatientIdentityRemoved, dataset.LossyImageCompression, dataset.PatientID) == (
        "YES",
        "01",
        "A  1",
    )


@pytest.mark.parametrize("format", ["nifti", "seg.nrrd"])
def test_itk_opens_a_tilted_mask_and_what_it_saves_comes_back_in_place(tmp_path, format):
    path, grid = export(tmp_path, format, tilted_and_anonymised)
    image = sitk.ReadImage(path)
    assert np.prod(image.GetSpacing()) * abs(
        np.linalg.det(np.reshape(image.GetDirection(), (3, 3)))
    ) == pytest.approx(0.8)
    sitk.WriteImage(image, tmp_path / "saved.nrrd")
    assert np.array_equal(mask_at(tmp_path / "saved.nrrd", grid).volume.voxels.T, LABELS)


@pytest.mark.parametrize("format", VOLUME_FORMATS)
def test_undrawn_slices_stay_undrawn(tmp_path, format):
    classic(tmp_path / "ct")
    series, path = one_source(tmp_path / "ct"), tmp_path / f"mask{FORMATS[format].suffixes[0]}"
    grid = read_scan(series).volumes[0].grid
    voxels = np.full(grid.shape_ijk, 255, np.uint8)
    voxels[:, :, ::4] = LABELS.T[:, :, ::4] == 1
    write_mask(Mask(Volume(voxels, grid), {1: "Liver", 255: "ignore"}), path, format, series)
    mask = mask_at(path, grid)
    names = np.vectorize(lambda value: mask.names.get(value, ""))(mask.volume.voxels)
    assert np.array_equal(names == "ignore", voxels == 255)
    assert np.array_equal(names == "Liver", voxels == 1)
