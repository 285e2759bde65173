import json

import nibabel as nib
import numpy as np
import pytest

from tests.engine.imaging.made_files import SERIES_AFFINE, noise, save_nifti, write_series

PIXELS = noise((8, 9, 10))
LABELS = np.zeros((10, 9, 8), np.uint8)
LABELS[2:8, 2:7, 1:6], LABELS[3:5, 3:5, 2] = 1, 4


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_series(tmp_path / "ct", PIXELS)
    save_nifti("mask.nii", LABELS)


def test_series_becomes_nifti_without_its_identity(cli, tmp_path):
    result = cli("convert", "ct", "out.nii", "--json").json
    assert (result["warnings"], "labels" in result) == ([], False)
    assert np.array_equal(nib.load("out.nii").dataobj, PIXELS.T)
    np.testing.assert_allclose(nib.load("out.nii").affine, SERIES_AFFINE, atol=1e-6)
    assert b"P-4711" not in (tmp_path / "out.nii").read_bytes()


def test_mask_is_recognised_and_named_by_the_label_file_beside_it(cli, tmp_path):
    assert cli("convert", "mask.nii", "out.nii.gz", "--json").json["labels"] == {
        "1": "Label 1",
        "4": "Label 4",
    }
    (tmp_path / "mask.label").write_text('4 255 0 0 1 1 1 "Lesion"')
    assert "4      Lesion" in cli("convert", "mask.nii", "out.nii.gz").out


def test_folder_of_structures_with_a_chosen_winner(cli, tmp_path):
    (tmp_path / "parts").mkdir()
    save_nifti("parts/liver.nii.gz", np.minimum(LABELS, 1))
    save_nifti("parts/lesion.nii.gz", LABELS // 4)
    result = cli("convert", "parts", "out.nii.gz", "--like", "ct", "--priority", "liver", "--json").json
    assert result["labels"] == {"1": "lesion", "2": "liver"}
    assert "overlap in 4 voxels" in result["warnings"][0]
    assert np.array_equal(nib.load("out.nii.gz").dataobj, 2 * (LABELS > 0))


@pytest.mark.parametrize("name", ["ct/mask.rtstruct.dcm", "ct/mask.seg.dcm", "mask.seg.nrrd"])
def test_the_ending_picks_the_format(cli, name):
    assert cli("convert", "mask.nii", name, "--like", "ct").code == 0
    labels = cli("convert", name, "out.nii", "--like", "ct", "--json").json["labels"]
    assert list(labels.values()) == ["Label 1", "Label 4"]
    assert np.array_equal(np.asarray(nib.load("out.nii").dataobj) > 0, LABELS > 0)


def test_4d_scan_says_which_volume_was_written(cli):
    save_nifti("4d.nii", voxels := noise((4, 5, 6, 3)))
    assert "3 volumes" in cli("convert", "4d.nii", "out.nii", "--volume", 2).err
    assert np.array_equal(nib.load("out.nii").dataobj, voxels[..., 1])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.nii out.nii", "gone.nii: could not be opened"),
        ("ct out.xyz", "names no format"),
        ("mask.nii mask.nii", "never changed"),
        ("ct out.nii --like ct", "looks like a scan"),
        ("mask.nii out.seg.dcm", "Choose that series"),
        ("mask.nii out.nii --priority livre", "no structure named 'livre'"),
        ("ct out.nii --volume 2", "no volume 2"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, tmp_path, arguments, cause):
    outcome = cli("convert", *arguments.split())
    assert outcome.code == 2
    assert cause in outcome.err
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    "name", ["rtstruct_ct_sts002", "rtstruct_pet_sts002", "rtstruct_mr_t1_sts025", "seg_liver"]
)
def test_published_masks_have_their_published_voxel_counts(cli, real_data, name):
    folder = real_data / "formats"
    (label,) = json.loads((folder / "expected.json").read_text())["cases"][name]["labels"]
    result = cli(
        "convert", folder / name / "mask", "out.nii", "--like", folder / name / "scan", "--json"
    ).json
    assert (list(result["labels"].values()), result["warnings"]) == ([label["name"]], [])
    assert np.count_nonzero(nib.load("out.nii").dataobj) == label["voxels"]
