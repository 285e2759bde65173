import csv

import nibabel as nib
import numpy as np
import pytest

from engine.imaging.grid import Grid
from engine.imaging.io.writing import write_mask
from engine.imaging.volume import Mask, Volume

AFFINE = np.array([[0.5, 0, 0, -7], [0, 1, 0, 3], [0, 0, 2, 11], [0, 0, 0, 1]])


def cube(start=4, value=1):
    """8 x 8 x 4 voxels of 1 µl; two that start 2 voxels apart share three quarters and lie 1 mm apart."""
    voxels = np.zeros((24, 20, 10), np.uint8)
    voxels[start : start + 8, 4:12, 2:6] = value
    return nib.Nifti1Image(voxels, AFFINE)


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, path)
    return path


def only_label(outcome):
    (case,) = outcome.json["cases"]
    return case["labels"]["1"]


@pytest.mark.parametrize(
    "stored",
    [
        lambda image: image,
        lambda image: image.as_reoriented([[2, -1], [0, 1], [1, -1]]),
        lambda image: image.slicer[3:20, 2:, 1:8],
    ],
    ids=["alike", "other axes", "cropped"],
)
def test_masks_are_compared_by_world_position(cli, tmp_path, stored):
    predicted, truth = save(stored(cube(6)), tmp_path / "a.nii.gz"), save(cube(), tmp_path / "b.nii")
    scores = only_label(cli("evaluate", predicted, truth, "--json"))
    assert [scores[key] for key in ("dice", "hd95_mm", "surface_dice", "truth_ml", "volume_error_ml")] == (
        pytest.approx([0.75, 1, 1, 0.256, 0])
    )


def test_a_prediction_beyond_a_cropped_truth_still_counts(cli, tmp_path):
    truth = save(cube().slicer[4:12, 4:12, 2:6], tmp_path / "b.nii.gz")
    outcome = cli("evaluate", save(cube(2), tmp_path / "a.nii.gz"), truth, "--json")
    assert only_label(outcome)["dice"] == 0.75
    assert "outside the true mask's grid" in outcome.err


def test_a_mask_of_0_and_255_is_label_1(cli, tmp_path):
    predicted, truth = save(cube(6), tmp_path / "a.nii.gz"), save(cube(value=255), tmp_path / "b.nii.gz")
    (case,) = cli("evaluate", predicted, truth, "--json").json["cases"]
    assert [each["dice"] for each in case["labels"].values()] == [0.75]


def test_named_structures_pair_by_name(cli, tmp_path):
    for name, values in (("a", (1, 2)), ("b", (2, 1))):
        voxels = np.asarray(cube(0, values[0]).dataobj) + np.asarray(cube(12, values[1]).dataobj)
        source = save(nib.Nifti1Image(voxels, AFFINE), tmp_path / f"{name}_seg.nii.gz")
        labels = tmp_path / f"{name}.txt"
        labels.write_text(f'{values[0]} 255 0 0 1 1 1 "Liver"\n{values[1]} 0 255 0 1 1 1 "Spleen"\n')
        assert cli("convert", source, tmp_path / f"{name}.seg.nrrd", "--label-file", labels).code == 0
    (case,) = cli("evaluate", tmp_path / "a.seg.nrrd", tmp_path / "b.seg.nrrd", "--json").json["cases"]
    assert {each["name"]: each["dice"] for each in case["labels"].values()} == {"Liver": 1, "Spleen": 1}


@pytest.mark.parametrize(
    ("predicted", "truth"),
    [
        ("case{}.nii.gz", "case{}.nii"),
        ("case{}.nii.gz", "Case{}_seg.nii.gz"),
        ("case{}_pred.nii.gz", "labels/case{}.nii.gz"),
        ("case{}.nii.gz", "case{}/segmentation.nii.gz"),
        ("case{}/prediction.nii.gz", "case{}/case{}_FLAIR_mask.nii.gz"),
    ],
)
def test_folders_pair_by_case_and_name_what_is_left(cli, tmp_path, predicted, truth):
    for number, start in ((1, 4), (2, 6), (3, 4)):
        save(cube(start), tmp_path / "said" / predicted.format(number))
    for number in (1, 2, 4):
        save(cube(), tmp_path / "true" / truth.format(number, number))
    outcome = cli("evaluate", tmp_path / "said", tmp_path / "true", "--json")
    result = outcome.json
    assert {case["id"]: case["labels"]["1"]["dice"] for case in result["cases"]} == {
        "case1": 1,
        "case2": 0.75,
    }
    assert result["mean"]["1"]["dice"] == 0.875
    assert len(result["problems"]) == 2
    assert predicted.format(3) in outcome.err and truth.format(4, 4) in outcome.err


def test_a_scan_beside_its_mask_is_passed_over(cli, tmp_path):
    save(cube(6), tmp_path / "said" / "case1.nii.gz")
    save(cube(0), tmp_path / "true" / "case1.nii.gz")
    save(cube(), tmp_path / "true" / "case1_seg.nii.gz")
    assert only_label(cli("evaluate", tmp_path / "said", tmp_path / "true", "--json"))["dice"] == 0.75


def test_tables_hold_the_scores_and_the_lesion_bins(cli, tmp_path):
    predicted, truth = save(cube(6), tmp_path / "a.nii.gz"), save(cube(), tmp_path / "b.nii.gz")
    outcome = cli("evaluate", predicted, truth, "--lesions", 1, "--csv", tmp_path / "scores.csv")
    lines = [line.split() for line in outcome.out.splitlines()]
    assert lines[1][:4] == ["a", "1", "0.750", "1.00"]
    assert ["1", "138–276", "µl", "1", "1", "0.750", "1.000", "0.000"] in lines
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert float(row["dice"]) == 0.75


def test_one_damaged_file_does_not_stop_the_others(cli, tmp_path):
    for side in ("said", "true"):
        for case in ("case1", "case2"):
            save(cube(), tmp_path / side / f"{case}.nii.gz")
    (tmp_path / "true" / "case2.nii.gz").write_bytes(b"not a mask")
    outcome = cli("evaluate", tmp_path / "said", tmp_path / "true", "--json")
    assert only_label(outcome)["dice"] == 1
    assert "case2.nii.gz" in outcome.err


def test_bad_input_is_named(cli, tmp_path):
    mask = save(cube(), tmp_path / "x" / "case1.nii.gz")
    save(cube(), tmp_path / "y" / "case2.nii.gz")
    (tmp_path / "empty").mkdir()
    for arguments, message in (
        ((mask, tmp_path / "absent"), "absent: does not exist"),
        ((tmp_path / "empty", mask), "empty: holds no mask"),
        ((tmp_path / "x", tmp_path / "y"), "none of its masks could be scored"),
        ((mask, mask, "--tolerance-mm", "nan"), "distance of 0 or more"),
    ):
        outcome = cli("evaluate", *arguments)
        assert outcome.code == 2 and message in outcome.err


def named(path, names, *images):
    voxels = sum(np.asarray(image.dataobj) for image in images)
    path.parent.mkdir(exist_ok=True)
    write_mask(Mask(Volume(voxels, Grid.from_affine(voxels.shape, AFFINE)), names), path, "nifti")
    return path


def dice_by_name(outcome):
    return {each["name"]: each["dice"] for each in outcome.json["mean"].values()}


def test_voxels_that_were_not_drawn_are_left_out(cli, tmp_path):
    sparse = np.asarray(cube().dataobj).copy()
    sparse[12:] = 7  # the prediction's two rows too many lie here
    predicted, image = save(cube(6), tmp_path / "a.nii.gz"), nib.Nifti1Image(sparse, AFFINE)
    (tmp_path / "set/labelsTs").mkdir(parents=True)
    (tmp_path / "set/dataset.json").write_text('{"labels": {"background": 0, "Organ": 1, "ignore": 7}}')
    for arguments in (
        [save(image, tmp_path / "bare.nii.gz"), "--ignore-value", 7],
        [named(tmp_path / "named.nii.gz", {7: "ignore"}, image)],
        [save(image, tmp_path / "set/labelsTs/a.nii.gz")],
    ):
        means = cli("evaluate", predicted, *arguments, "--json").json["mean"]
        assert {value: each["dice"] for value, each in means.items()} == {"1": pytest.approx(12 / 14)}


@pytest.mark.parametrize(
    ("said", "true", "expected", "warning"),
    [
        ("Tumor", "Tumour", {"Liver": 1, "Tumour": 1}, "two spellings"),
        ("Label 2", "Tumour", {"Liver": 1, "Tumour": 1}, ""),
        ("PSMA+", "PSMA-", {"Liver": 1, "PSMA+": 0, "PSMA-": 0}, "scored as two structures"),
    ],
)
def test_near_spellings_pair_and_other_names_do_not(cli, tmp_path, said, true, expected, warning):
    files = [
        named(tmp_path / f"{index}.nii.gz", {1: "Liver", 2: name}, cube(0), cube(12, 2))
        for index, name in enumerate((said, true))
    ]
    outcome = cli("evaluate", *files, "--json")
    assert dice_by_name(outcome) == expected
    assert warning in outcome.err


def test_means_follow_names_where_cases_number_them_differently(cli, tmp_path):
    for case, liver, spleen in (("case1", 1, 2), ("case2", 2, 1)):
        for side, start in (("said", 14), ("true", 12)):
            names = {liver: "Liver", spleen: "Spleen"}
            named(tmp_path / side / f"{case}.nii.gz", names, cube(0, liver), cube(start, spleen))
    outcome = cli("evaluate", tmp_path / "said", tmp_path / "true", "--lesions", 2, "--json")
    assert dice_by_name(outcome) == {"Liver": 1, "Spleen": 0.75}
    assert [(each["true"], each["dice"]) for each in outcome.json["lesions"]["2"] if each["true"]] == [
        (2, 0.75)
    ]


def test_false_positives_on_healthy_cases_are_counted(cli, tmp_path):
    for number, (said, true) in enumerate([(1, 255), (1, 0), (0, 0), (0, 0), (0, 255)]):
        save(cube(value=said), tmp_path / f"said/case{number}.nii.gz")
        save(cube(value=true), tmp_path / f"true/case{number}.nii.gz")
    result = cli("evaluate", tmp_path / "said", tmp_path / "true", "--json").json
    assert result["empty_references"] == {
        "1": {
            "cases": 3,
            "false_positives": 1,
            "false_positive_rate": pytest.approx(1 / 3),
            "false_positive_cases": ["case1"],
            "mean_size": pytest.approx(0.256),
            "unit": "ml",
        }
    }
    outcome = cli("evaluate", tmp_path / "said", tmp_path / "true", "--csv", tmp_path / "scores.csv")
    assert "False positives in 1 of 3 cases" in outcome.out
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 6


def test_the_table_replaces_no_mask_even_when_told_to(cli, tmp_path):
    truth = save(cube(), tmp_path / "true/a.nii.gz")
    save(cube(), tmp_path / "said/a.nii.gz")
    outcome = cli("evaluate", tmp_path / "said", tmp_path / "true", "--csv", truth, "--overwrite")
    assert "inputs are never changed" in outcome.err
