"""Cohorts of pictures, as people and public data sets store them."""

import zlib

import numpy as np
import pydicom
import pytest
from PIL import Image

from engine.importing.discovery import propose
from tests.engine.importing.cohorts import imported, write_cohort, write_dicom
from tests.engine.importing.test_layouts import pairing

SPOT = np.s_[4:12, 8:16]  # 64 pixels


def picture(path, colour=False):
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rng.integers(0, 256, (24, 32, 3) if colour else (24, 32), np.uint8)).save(path)


def outline(path, spot=SPOT):
    pixels = np.zeros((24, 32), np.uint8)
    pixels[spot] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write(root, pictures, outlines):
    for number in (1, 2):
        for name in pictures:
            picture(root / name.format(number))
        for name in outlines:
            outline(root / name.format(number))
    return root


PUBLISHED = {
    "ISIC 2018": (
        ["ISIC2018_Task1-2_Training_Input/ISIC_000000{}.jpg"],
        ["ISIC2018_Task1_Training_GroundTruth/ISIC_000000{}_segmentation.png"],
        "ISIC_0000001: image + ISIC_0000001_segmentation",
    ),
    "ISIC 2017": (
        [
            "ISIC-2017_Training_Data/ISIC_000000{}.jpg",
            "ISIC-2017_Training_Data/ISIC_000000{}_superpixels.png",
        ],
        ["ISIC-2017_Training_Part1_GroundTruth/ISIC_000000{}_segmentation.png"],
        "ISIC_0000001: image + ISIC_0000001_segmentation",
    ),
    "DRIVE": (
        ["training/images/2{}_training.tif"],
        ["training/1st_manual/2{}_manual1.gif", "training/mask/2{}_training_mask.gif"],
        "21_training: image + 21_manual1",
    ),
    "DRIVE's test set": (
        ["test/images/0{}_test.tif"],
        ["test/1st_manual/0{}_manual1.gif", "test/2nd_manual/0{}_manual2.gif", "test/mask/0{}_test_mask.gif"],
        "01_test: image + 01_manual1 + 01_manual2",
    ),
    "Kvasir": (["images/cju0qk{}wl3.jpg"], ["masks/cju0qk{}wl3.jpg"], "cju0qk1wl3: image + cju0qk1wl3"),
    "CVC-ClinicDB": (["Original/{}.tif"], ["Ground Truth/{}.tif"], "1: image + 1"),
    "Montgomery": (
        ["CXR_png/MCUCXR_000{}_0.png"],
        ["ManualMask/leftMask/MCUCXR_000{}_0.png", "ManualMask/rightMask/MCUCXR_000{}_0.png"],
        "MCUCXR_0001_0: image + left + right",
    ),
    "CHASE": (
        ["Image_0{}L.jpg"],
        ["Image_0{}L_1stHO.png", "Image_0{}L_2ndHO.png"],
        "Image_01L: image + Image_01L_1stHO + Image_01L_2ndHO",
    ),
    "PH2": (
        ["IMD00{0}/IMD00{0}_Dermoscopic_Image/IMD00{0}.bmp"],
        ["IMD00{0}/IMD00{0}_lesion/IMD00{0}_lesion.bmp"],
        "IMD001: image + lesion",
    ),
    "GlaS": (["train_{}.bmp"], ["train_{}_anno.bmp"], "train_1: image + train_1_anno"),
    "HC18": (["00{}_HC.png"], ["00{}_HC_Annotation.png"], "001_HC: image + 001_HC_Annotation"),
    "nnU-Net": (["imagesTr/a_{}_0000.png"], ["labelsTr/a_{}.png"], "a_1: image + a_1"),
}


@pytest.mark.parametrize(("pictures", "outlines", "first"), PUBLISHED.values(), ids=PUBLISHED)
def test_pictures_pair_up_with_no_question(tmp_path, pictures, outlines, first):
    proposal = propose([write(tmp_path / "in", pictures, outlines)])
    assert (pairing(proposal)[0], len(pairing(proposal)), proposal.questions) == (first, 2, [])


def test_a_pictures_further_masks_are_more_of_one_structure(tmp_path):
    source = write(tmp_path / "in", ["benign/benign ({}).png"], ["benign/benign ({})_mask.png"])
    outline(source / "benign/benign (1)_mask_1.png", np.s_[18:22, 20:24])
    project, result = imported(tmp_path / "project", source)
    sizes = {case.id: list(case.mask.voxels_by_label.values()) for case in project.cases()}
    assert (sizes, len(project.info.labels), result.problems) == (
        {"benign (1)": [80], "benign (2)": [64]},
        1,
        [],
    )


@pytest.mark.parametrize(
    ("in_colour", "count", "channels"), [(2, 4, ["Red", "Green", "Blue"]), (1, 30, ["image"])]
)
def test_grey_and_colour_pictures_get_one_set_of_channels(tmp_path, in_colour, count, channels):
    for number in range(count):
        picture(tmp_path / f"in/x{number}.png", number < in_colour)
    for number in range(3):
        picture(tmp_path / f"later/y_000{number}.png", number == 1)
    imported(tmp_path / "project", tmp_path / "in")
    cases = imported(tmp_path / "project", tmp_path / "later")[0].cases()
    assert [list(case.channel_names) for case in cases] == [channels] * (count + 3)


def test_previews_beside_volumes_are_named_and_become_no_cases(tmp_path):
    source = write(
        write_cohort(tmp_path / "in", 2), ["images/case{}.png", "Screenshot {}.jpg"], ["case{}_mask.png"]
    )
    proposal = propose([source])
    assert pairing(proposal) == ["case0: image + case0", "case1: image + case1"]
    assert {problem.code for problem in proposal.cases()[1]} == {"other-kind"}


def test_the_slices_of_a_mask_beside_a_series_are_named(tmp_path):
    write_dicom(tmp_path / "CT/1/DICOM_anon")
    for number in range(8):
        outline(tmp_path / f"CT/1/Ground/liver_GT_00{number}.png")
    cases, (problem,) = propose([tmp_path]).cases()
    assert [(len(case.scans), len(case.masks)) for case in cases] == [(1, 0)]
    assert "7 more pictures" in problem.text
    assert "slices of masks" in problem.text


def test_dicom_pictures_of_one_series_keep_their_masks_and_their_ids(tmp_path):
    series = write_dicom(tmp_path / "in/images")
    for number, file in enumerate(sorted(series.iterdir())):
        header = pydicom.dcmread(file)
        del header.ImagePositionPatient, header.ImageOrientationPatient
        header.Modality, header.SOPClassUID = "CR", pydicom.uid.ComputedRadiographyImageStorage
        file.unlink()
        header.save_as(series / f"frontal_view_{number}.dcm")
        (tmp_path / "in/masks").mkdir(exist_ok=True)
        pixels = np.zeros((header.Rows, header.Columns), np.uint8)
        pixels[0, : number + 1] = 1
        Image.fromarray(pixels).save(tmp_path / f"in/masks/frontal_view_{number}.png")
    project, first = imported(tmp_path / "project", tmp_path / "in")
    assert sorted(case.mask.voxels_by_label[1] for case in project.cases()) == list(range(1, 9))
    _, again = imported(project.root, tmp_path / "in")
    assert (again.unchanged, again.problems) == (sorted(first.added), [])


@pytest.mark.parametrize(
    ("folder", "count", "channels"),
    [("chest-xray", 246, 1), ("breast-us", 646, 1), ("polyps", 1000, 3), ("blood-cells", 399, 3)],
)
def test_the_real_pictures_raise_no_question(real_data, folder, count, channels):
    proposal = propose([real_data / folder])
    cases, problems = proposal.cases()
    assert [(len(case.scans), len(case.masks), case.patient) for case in cases] == [(1, 1, "")] * count
    assert (len(proposal.channels), problems, proposal.questions) == (channels, [], [])
