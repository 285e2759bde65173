import gzip
from importlib import resources

import numpy as np
import pydicom
import pytest
from pydicom import uid

from engine.core.errors import UserError
from tests.engine.imaging.made_files import (
    OBLIQUE,
    ct_image,
    edit_dicom,
    item,
    noise,
    save_dicom,
    scan_at,
    slice_positions,
    write_enhanced,
    write_series,
)

PIXELS = noise((8, 6, 7))
STEPS = 2.0 * np.arange(4)


def two_parts(folder, depths, first, second, **values):
    """The first four slices get the attributes `first`, and the others `second`."""
    files = write_series(folder, PIXELS, depths, **values)
    for number, file in enumerate(files):
        edit_dicom(file, **(first if number < 4 else second))
    return files


def slices_of(scan):
    return [volume.voxels.T.tolist() for volume in scan.volumes]


@pytest.mark.parametrize("offset_mm", [1, 0.6, -2])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}),
        ({"AcquisitionTime": "095950"}, {"AcquisitionTime": "100035.5"}),
        ({"EchoNumbers": 1}, {"EchoNumbers": 2}),
        ({}, {}),
    ],
)
def test_phases_at_offset_positions_are_volumes_on_their_own_grids(tmp_path, first, second, offset_mm):
    two_parts(tmp_path, [*STEPS, *STEPS + offset_mm], first, second)
    scan = scan_at(tmp_path)
    assert slices_of(scan) == [PIXELS[:4].tolist(), PIXELS[4:].tolist()]
    assert [volume.grid.affine[2, 2:].tolist() for volume in scan.volumes] == [
        pytest.approx([2, 30]),
        pytest.approx([2, 30 + offset_mm]),
    ]
    assert [warning.code for warning in scan.warnings] == ["several-acquisitions"]


def test_phase_whose_field_of_view_moved_keeps_its_place(tmp_path):
    files = two_parts(tmp_path, [*STEPS, *STEPS], {"AcquisitionNumber": 1}, {"AcquisitionNumber": 2})
    for file, depth in zip(files[4:], STEPS, strict=True):
        edit_dicom(file, ImagePositionPatient=[13, 20, 30 + depth])
    assert [volume.grid.affine[0, 3] for volume in scan_at(tmp_path).volumes] == [-10, -13]


@pytest.mark.parametrize("depths", [[0, 4, 8, 12, 2, 6, 10, 14], [0, 2, 4, 6, 8, 10, 12, 14]])
def test_passes_that_complete_each_other_are_one_volume(tmp_path, depths):
    two_parts(tmp_path, depths, {"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}, Modality="MR")
    scan = scan_at(tmp_path)
    assert (slices_of(scan), scan.warnings) == ([PIXELS[np.argsort(depths)].tolist()], ())


def test_weightings_that_each_take_two_passes_are_a_plain_4d_series(tmp_path):
    pixels, depths = noise((12, 6, 7)), [0, 4, 8, 2, 6, 10]
    for number, file in enumerate(write_series(tmp_path, pixels, depths * 2, Modality="MR")):
        edit_dicom(file, AcquisitionNumber=number // 3, DiffusionBValue=800.0 * (number // 6))
    scan, order = scan_at(tmp_path), np.argsort(depths)
    assert (slices_of(scan), scan.warnings) == ([pixels[order].tolist(), pixels[6 + order].tolist()], ())


def test_shorter_ct_phase_on_the_same_positions_is_a_volume_of_its_own(tmp_path):
    for number, file in enumerate(write_series(tmp_path, PIXELS, [0, 2, 4, 6, 8, 2, 4, 6])):
        edit_dicom(file, AcquisitionNumber=1 + number // 5)
    assert slices_of(scan_at(tmp_path)) == [PIXELS[:5].tolist(), PIXELS[5:].tolist()]


@pytest.mark.parametrize(
    ("keyword", "earlier", "later"),
    [
        ("FrameReferenceTime", 9000, 60000),
        ("ImageIndex", 3, 300),
        ("TriggerTime", 0, 37.5),
        ("AcquisitionTime", "095959", "100000"),
        ("AcquisitionDateTime", "20200131235959", "20200201000001"),
        ("NominalPercentageOfCardiacPhase", 5.0, 75.0),
        ("DiffusionBValue", 50.0, 800.0),
        ("EchoTime", 9, 80),
    ],
)
def test_volumes_follow_their_time_or_weighting_whatever_the_instance_numbers(
    tmp_path, keyword, earlier, later
):
    files = two_parts(tmp_path, [*STEPS, *STEPS], {keyword: later}, {keyword: earlier})
    for file, number in zip(files, [1, 7, 3, 8, 5, 2, 6, 4], strict=True):
        edit_dicom(file, InstanceNumber=number)
    scan = scan_at(tmp_path)
    assert (slices_of(scan), scan.warnings) == ([PIXELS[4:].tolist(), PIXELS[:4].tolist()], ())


@pytest.mark.parametrize(
    ("maker", "tag", "vr", "high"),
    [
        ("SIEMENS", 0x0019100C, "IS", 800),
        ("GE MEDICAL SYSTEMS", 0x00431039, "IS", [1000000800, 8, 0, 0]),
        ("Philips", 0x20011003, "FL", 800.0),
    ],
)
def test_makers_own_b_values_order_the_volumes(tmp_path, maker, tag, vr, high):
    for number, file in enumerate(write_series(tmp_path, PIXELS, [*STEPS, *STEPS], Manufacturer=maker)):
        dataset = pydicom.dcmread(file)
        dataset.add_new(tag, vr, high if number < 4 else 50)
        dataset.save_as(file)
    assert slices_of(scan_at(tmp_path)) == [PIXELS[4:].tolist(), PIXELS[:4].tolist()]


def test_time_points_with_nothing_to_order_them_are_refused(tmp_path):
    write_series(tmp_path, PIXELS, [*STEPS, *STEPS], InstanceNumber=None)
    with pytest.raises(UserError, match="no time or instance number"):
        scan_at(tmp_path)


@pytest.mark.parametrize(
    ("group", "keyword"),
    [
        ("MRDiffusionSequence", "DiffusionBValue"),
        ("MREchoSequence", "EffectiveEchoTime"),
        ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
        ("FrameContentSequence", "DimensionIndexValues"),
    ],
)
def test_frames_of_an_enhanced_file_are_sorted_likewise(tmp_path, group, keyword):
    dataset = pydicom.dcmread(write_enhanced(tmp_path / "a", PIXELS[:4], [0, 0, 2, 2]))
    for frame, value in zip(dataset.PerFrameFunctionalGroupsSequence, [9, 300, 300, 9], strict=True):
        setattr(frame, group, [item(**{keyword: value})])
    dataset.save_as(tmp_path / "a")
    assert slices_of(scan_at(tmp_path)) == [PIXELS[[0, 3]].tolist(), PIXELS[[1, 2]].tolist()]


def test_gated_nuclear_medicine_is_not_one_long_stack(tmp_path):
    detector = item(ImagePositionPatient=[10, 20, 30], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    values = {"NumberOfFrames": 8, "SpacingBetweenSlices": 2, "PixelSpacing": [1, 1]}
    dataset = ct_image(PIXELS, DetectorInformationSequence=[detector], SliceVector=[1, 2, 3, 4] * 2, **values)
    assert slices_of(scan_at(save_dicom(dataset, tmp_path / "nm"))) == [
        PIXELS[:4].tolist(),
        PIXELS[4:].tolist(),
    ]


def test_rounded_oblique_positions_and_cosines_make_no_shear(tmp_path):
    cosines = (0.9779, 0.0856, 0.1908, -0.1087, 0.9876, 0.1132)
    files = write_series(tmp_path, PIXELS, cosines=cosines)
    for file, position in zip(files, slice_positions(2 * np.arange(8), cosines), strict=True):
        edit_dicom(file, ImagePositionPatient=np.round(position, 1).tolist())
    grid = scan_at(tmp_path).volumes[0].grid
    assert not grid.is_sheared
    assert grid.affine[:3] @ (0, 0, 7, 1) * (-1, -1, 1) == pytest.approx(position, abs=0.1)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_modality_table_is_applied_from_its_signed_first_value(tmp_path, syntax):
    table = item()
    table.add_new("LUTDescriptor", "SS", [3, -1, 16])
    table.add_new("LUTData", "OW", np.array([7, 50000, 9], "<u2").tobytes())
    (file,) = write_series(tmp_path, np.array([[[-5, -1, 0, 1, 8]]], np.int16), ModalityLUTSequence=[table])
    dataset = pydicom.dcmread(file)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(file)
    assert slices_of(scan_at(tmp_path)) == [[[[7, 7, 50000, 9, 9]]]]


@pytest.mark.filterwarnings("ignore:The DICOM readers")
def test_siemens_mosaic_is_unpacked_as_nibabel_does(tmp_path):
    from nibabel.nicom import dicomwrappers

    path = tmp_path / "mosaic.dcm"
    path.write_bytes(
        gzip.decompress(
            (resources.files(dicomwrappers.__package__) / "tests/data/siemens_dwi_0.dcm.gz").read_bytes()
        )
    )
    edit_dicom(path, PixelData=noise((896, 896)).tobytes())
    other, (volume,) = dicomwrappers.wrapper_from_file(path), scan_at(path).volumes
    assert np.array_equal(volume.voxels, other.get_data().transpose(1, 0, 2))
    np.testing.assert_allclose(
        volume.grid.affine, np.diag([-1, -1, 1, 1]) @ other.affine[:, [1, 0, 2, 3]], atol=1e-3
    )


@pytest.mark.filterwarnings("ignore:The DICOM readers")
@pytest.mark.parametrize(
    ("values", "private"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, None),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "VFRAME"]}, None),
        ({"Manufacturer": "UIH"}, (0x00651050, "DS", 4)),
        ({"Manufacturer": "SIEMENS"}, (0x0019100A, "US", 4)),
        ({"Manufacturer": "SIEMENS", "ScanningSequence": "EP", "AcquisitionMatrix": [2, 0, 0, 2]}, None),
    ],
)
def test_mosaic_without_a_known_layout_is_refused(tmp_path, values, private):
    (file,) = write_series(tmp_path, PIXELS[:1], cosines=OBLIQUE, Modality="MR", **values)
    if private:
        dataset = pydicom.dcmread(file)
        dataset.add_new(*private)
        dataset.save_as(file)
    with pytest.raises(UserError, match="mosaic"):
        scan_at(tmp_path)
