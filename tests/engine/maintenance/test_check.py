import json
import os
import shutil

import nibabel as nib
import numpy as np
import pytest

from engine.editing.edits import Edit
from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from engine.project.session import EditSession
from engine.studies.study import Study
from tests.cohorts import blob_case, is_ground_truth
from tests.releases.stored import as_if_trained_today, one


def flip(path, share=0.6):
    content = bytearray(path.read_bytes())
    content[int(share * len(content))] ^= 1
    path.write_bytes(content)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def problems(cli, root):
    outcome = cli("check", root, "--json")
    assert outcome.code == 2, outcome.out
    return json.loads(outcome.out)["problems"]


RESTORABLE = [
    "project.json",
    "cases/case02*/case.json",
    "cases/case00*/mask-0002.nii.gz",
    "studies/*/study.json",
    "studies/*/prepared/*.npy",
    "studies/*/runs/*/weights.safetensors",
    "studies/*/runs/*/result-*.json",
    "studies/*/runs/*/predictions-*.npz",
    "studies/*/runs/*/model-*.onnx",
]


@pytest.mark.parametrize("harm", [flip, halve])
@pytest.mark.parametrize("pattern", RESTORABLE)
def test_damage_is_named_and_restored(root, cli, pattern, harm):
    harm(path := one(root, pattern))
    harmed = path.read_bytes()
    assert [(root / each["path"], each["restorable"]) for each in problems(cli, root)] == [(path, True)]
    cli("check", root, "--restore")
    assert one(root, f"damaged/*/{path.relative_to(root)}").read_bytes() == harmed
    if "mask" not in pattern:
        assert cli("check", root).code == 0


@pytest.mark.parametrize("pattern", ["project.json", "cases/case00*/case.json", "studies/*/study.json"])
def test_a_deleted_record_comes_back_as_it_was(root, cli, pattern):
    before = (path := one(root, pattern)).read_bytes()
    path.unlink()
    assert cli("check", root, "--restore").code == 0
    assert path.read_bytes() == before


def test_a_lost_mask_falls_back_and_loses_its_approval(root, cli):
    shutil.rmtree(root / "studies")
    one(root, "cases/case00*/mask-0002.nii.gz").unlink()
    assert cli("check", root, "--restore").code == 0
    project = Project.open(root)
    assert project.case("case00").state == "flagged"
    np.testing.assert_array_equal(project.load_mask(project.case("case00")).voxels, blob_case(0)[1])
    assert "lost to damage" in cli("versions", root, "case00", "--restore", "2").err


def test_a_study_that_used_a_lost_mask_says_so(root, cli):
    one(root, "cases/case00*/mask-0002.nii.gz").unlink()
    cli("check", root, "--restore")
    (problem,) = problems(cli, root)
    assert "case00" in problem["message"] and "--refresh" in problem["remedy"]


def test_a_mask_is_copied_from_an_equal_version(root, cli):
    assert cli("versions", root, "case00", "--restore", "1").code == 0
    flip(one(root, "cases/case00*/mask-0001.nii.gz"))
    assert "Copies version 3" in cli("check", root, "--restore").out
    assert not any(version.lost for version in Project.open(root).case("case00").versions)


def test_the_only_drawn_mask_is_never_replaced_by_an_empty_truth(root, cli):
    cli("versions", root, "case10")
    halve(one(root, "cases/case10*/mask-0001.nii.gz"))
    assert cli("check", root, "--restore").code == 0
    assert not is_ground_truth(Project.open(root).case("case10"))


def test_importing_again_mends_scans_and_masks(root, cli, tmp_path):
    flip(one(root, "cases/case02*/scan-1.npy"))
    halve(one(root, "cases/case02*/mask-0001.nii.gz"))
    assert [each["restorable"] for each in problems(cli, root)] == [False, False]
    scan, mask = blob_case(2)
    (source := tmp_path / "source").mkdir()
    for name, voxels in (("T1", scan), ("T2", 400 - scan), ("mask", mask)):
        image = nib.Nifti1Image(voxels, np.diag([1, 1, 1.5, 1])).as_reoriented([[2, -1], [0, 1], [1, 1]])
        nib.save(image, source / f"case02_{name}.nii.gz")
    cli("import", root, source, "--labels", "1=Outer,5=Inner")
    assert cli("check", root).code == 0


def test_strokes_before_a_damaged_one_are_saved(root, cli):
    with EditSession(Project.open(root), "case10") as session:
        session.editor.apply(Edit((slice(0, 3),) * 3, np.ones((3, 3, 3), bool), 5))
        session.editor.finish()
    flip(one(root, "journals/*"), 0.98)
    assert "Saves the strokes" in cli("check", root, "--restore").out
    assert Project.open(root).case("case10").mask.voxels_by_label == {1: 8}


@pytest.mark.slow
def test_restored_runs_are_trained_again(root, cli):
    as_if_trained_today(root)
    flip(one(root, "studies/*/runs/size2*/weights.safetensors"))
    flip(one(root, "studies/*/runs/size4*/result-*.json"))
    flip(one(root, "studies/*/prepared/*.npy"))
    assert cli("check", root, "--restore").code == 0
    runs = cli("study", root, "--name", "First", "--workers", "1", "--json").json["runs"]
    # The stored numbers may come from another processor.
    assert [run["dice"] for run in runs] == pytest.approx(
        json.loads((root.parent / "dice.json").read_text()), abs=0.1
    )
    assert cli("check", root).code == 0


def test_one_damaged_case_or_study_leaves_the_rest_usable(root, cli, caplog):
    halve(one(root, "cases/case02*/case.json"))
    (broken := root / "studies" / "other-00000000").mkdir()
    (broken / "study.json").write_text("{")
    assert len(cli("cases", root, "--json").json["cases"]) == 10
    assert "case02" in caplog.text
    assert [study.name for study in Study.all(Project.open(root))] == ["First"]
    assert "perhaps the latest" in cli("export", root, root / "model.onnx").err
    assert cli("export", root, root / "model.onnx", "--name", "First").code == 0


def test_an_import_goes_on_past_a_damaged_case(root, cli, tmp_path):
    halve(one(root, "cases/case02*/case.json"))
    (source := tmp_path / "source").mkdir()
    for name in ("case02", "fresh"):
        for channel in ("T1", "T2"):
            nib.save(nib.Nifti1Image(blob_case(50)[0], np.eye(4)), source / f"{name}_{channel}.nii.gz")
    assert "is damaged" in cli("import", root, source).err
    assert Project.open(root).has_case("fresh")


def test_a_changed_digit_in_a_result_never_becomes_a_score(root, cli):
    path = one(root, "studies/*/runs/*/result-*.json")
    path.write_text(path.read_text().replace("448", "449", 1))
    assert "changed since segladder wrote it" in cli("export", root, root / "model.onnx").err


@pytest.mark.parametrize(
    "pattern",
    ["project.json", "cases/*/case.json", "studies/*/study.json", "studies/*/runs/*/result-*", "journals/*"],
)
def test_a_newer_format_is_refused_and_never_restored_over(root, cli, pattern):
    path = one(root, pattern)
    newer = path.read_bytes().replace(b'"format": 1', b'"format": 99').replace(b'"format":1', b'"format":99')
    path.write_bytes(newer)
    outcome = cli("check", root, "--restore")
    assert (outcome.code, path.read_bytes()) == (2, newer)
    assert "newer segladder" in outcome.err


@pytest.mark.parametrize(
    "pattern", ["cases/case01*/scan-0.npy", "cases/case01*", "studies", "journals", "display.json"]
)
def test_a_link_out_of_the_project_is_refused(root, cli, tmp_path, pattern):
    path = one(root, pattern)
    path.symlink_to(path.rename(tmp_path / "elsewhere"))
    for command in ("cases", "check"):
        assert f"{path}: is a link" in cli(command, root).err


def test_a_pipe_in_place_of_a_record_does_not_hang(root, cli):
    (path := one(root, "cases/*/case.json")).unlink()
    os.mkfifo(path)
    assert "special file" in cli("cases", root).err


def test_a_pickled_scan_is_never_unpickled(root, cli, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    for pattern in ("cases/*/scan-0.npy", "studies/*/prepared/*.npy"):
        np.save(one(root, pattern), np.array([Marker()], object))
    assert len(problems(cli, root)) == 2
    assert not (tmp_path / "unpickled").exists()


def test_a_case_id_cannot_lead_an_export_out_of_its_folder(tmp_path, cli):
    project = Project.open_or_create(tmp_path / "deep" / "project")
    scan, mask = blob_case(0)
    channel = Channel(name="image", grid=Grid.from_spacing(scan.shape, (1, 1, 1)))
    project.add_case("../../escape", "patient", [(channel, scan)], mask)
    for command in ("export-masks", "export-nnunet"):
        assert cli(command, project.root, tmp_path / "deep" / command).code == 0
    assert sorted(path.name for path in tmp_path.glob("deep/*")) == [
        "export-masks",
        "export-nnunet",
        "project",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["deep"]
