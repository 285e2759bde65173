"""Each release's project, study and model still open, moved to a path with spaces and non-ASCII letters."""

import hashlib
import json
import re
import zipfile

import nibabel as nib
import numpy as np
import pytest

from engine.inference.model import Model
from engine.project.display import DisplaySettings
from engine.project.project import Project
from engine.storage.checksums import CHECKSUM_PLACEHOLDER, with_checksum
from engine.studies.study import Study
from tests.cohorts import blob_case
from tests.releases.stored import ARCHIVES, one, unpack

RELEASED_SHA256 = {
    "0.1.0": "b56b3595996dffc66197ea011a80393ef0c5542c68b3ddf4ed8620d16a93abf6",
    "0.2.0": "95b89d73dd1984506ef39c8298f3db9f47a460a30c566384292e55d98a241f54",
}


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def archive(request):
    return request.param


@pytest.fixture
def root(archive, tmp_path):
    return unpack(tmp_path / "Klinikum Süd 放射線科", archive)


def test_its_cases_masks_and_strokes_are_all_there(root, cli):
    assert cli("check", root, "--json").json["sound"]
    cases = cli("cases", root, "--json").json["cases"]
    assert [case["channels"] for case in cases] == [["T1", "T2"]] * 11
    assert (cases[0]["state"], cases[0]["version"], cases[1]["note"]) == (
        "approved",
        2,
        "Größe <b>prüfen</b>",
    )
    (recovered,) = cli("versions", root, "case10", "--json").json["versions"]
    assert recovered["voxels_by_label"] == {"1": 8}
    project = Project.open(root)
    scan, mask = blob_case(3)
    np.testing.assert_array_equal(project.load_channel(project.case("case03"), 1).voxels, 400 - scan)
    np.testing.assert_array_equal(project.load_mask(project.case("case03")).voxels, mask)
    assert DisplaySettings.load(project).opacity == 0.5


def test_its_study_answers_and_reports(root, cli, tmp_path):
    assert cli("report", root, "--out", tmp_path / "report.html").code == 0
    runs = cli("study", root, "--name", "First", "--target", "0.7", "--json").json["runs"]
    assert [run["dice"] for run in runs] == json.loads((root.parent / "dice.json").read_text())
    assert cli("check", root, "--json").json["sound"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 4, 8])
def test_each_of_its_sizes_is_exported_and_scores_as_it_did(root, cli, tmp_path, size):
    for cached in root.glob("studies/*/runs/*/*.onnx"):
        cached.unlink()
    assert cli("export", root, tmp_path / "model.onnx", "--size", size).code == 0
    project, model, scores = Project.open(root), Model.open(tmp_path / "model.onnx"), []
    for case in map(project.case, Study.open(project).record.split.test):
        masks = model.segment(project.load_scan(case)).voxels, project.load_mask(case).voxels
        pairs = [[mask == value for mask in masks] for value in (1, 5)]
        scores += [2 * (first & second).sum() / (first.sum() + second.sum()) for first, second in pairs]
    stored = json.loads((root.parent / "dice.json").read_text())[[2, 4, 8].index(size)]
    assert np.mean(scores) == pytest.approx(stored, abs=0.002)


@pytest.mark.slow
def test_its_study_grows_once_it_may_be_trained_again(root, cli):
    options = ("--name", "First", "--sizes", "3", "--retrain", "--workers", "1", "--json")
    runs = cli("study", root, *options).json["runs"]
    assert [(run["size"], run["steps"], run["dice"] > 0.6) for run in runs] == [
        (size, 80, True) for size in (2, 3, 4, 8)
    ]
    assert cli("check", root, "--json").json["sound"]


def test_the_archive_is_the_one_that_was_released(archive):
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == RELEASED_SHA256[archive.stem]


def test_its_model_segments(root, cli, tmp_path):
    scan, mask = blob_case(99)
    for name, voxels in (("T1", scan), ("T2", 400 - scan)):
        nib.save(nib.Nifti1Image(voxels, np.diag([1, 1, 1.5, 1])), tmp_path / f"new_{name}.nii.gz")
    sources = sorted(tmp_path.glob("new_*"))
    assert cli("segment", root.parent / "model.onnx", *sources, "--out", tmp_path / "out").code == 0
    predicted = np.asarray(nib.load(tmp_path / "out" / "new.nii.gz").dataobj)
    assert 2 * ((predicted > 0) & (mask > 0)).sum() / ((predicted > 0).sum() + (mask > 0).sum()) > 0.85


def test_it_is_small_and_names_no_user_or_folder(archive):
    assert archive.stat().st_size < 1_500_000
    with zipfile.ZipFile(archive) as stored:
        content = b"".join(map(stored.read, stored.namelist()))
    assert set(re.findall(rb'"(?:author|reviewer)": "(\w+)"', content)) == {b"reader"}
    assert not re.search(rb"/tmp/|/home/|site-packages", content)


@pytest.fixture(params=ARCHIVES[1:], ids=lambda path: path.stem)
def folded(request, tmp_path):
    return unpack(tmp_path, request.param).with_name("folded")


def test_its_folds_sites_and_regions_are_all_there_without_the_weights(folded, cli, tmp_path):
    assert cli("check", folded, "--json").json["sound"]
    project = Project.open(folded)
    assert (project.info.labels[0].includes, project.case("case04").drawn_labels) == ((5,), (1,))
    study = cli("study", folded, "--name", "Folded", "--json").json
    assert (study["start"], study["folds"], len(study["sites"])) == ("pretrained", 2, 2)
    assert [run["dice"] for run in study["runs"]] == json.loads(
        folded.with_name("folded-dice.json").read_text()
    )
    assert any(run["unlabelled_cases"] for run in study["runs"])
    assert cli("report", folded, "--out", tmp_path / "report.html").code == 0


@pytest.mark.slow
def test_its_pretrained_model_is_exported_and_segments(folded, real_weights, cli, tmp_path):
    assert cli("export", folded, tmp_path / "pretrained.onnx").code == 0
    project = Project.open(folded)
    predicted = Model.open(tmp_path / "pretrained.onnx").segment(project.load_scan(project.case("case10")))
    found, mask = predicted.voxels > 0, blob_case(10)[1] > 0
    assert 2 * (found & mask).sum() / (found.sum() + mask.sum()) > 0.85


def as_stored(path, change):
    """Rewrites a record of format 1 as that release would have written it, with other values."""
    stored = json.loads(path.read_text("utf-8"))
    change(stored)
    path.write_bytes(with_checksum(json.dumps(stored | CHECKSUM_PLACEHOLDER).encode()))


def test_a_cases_warnings_were_bare_text(tmp_path, cli):
    root = unpack(tmp_path, ARCHIVES[0])
    as_stored(
        one(root, "cases/case02*/case.json"), lambda case: case.update(warnings=["Slices are missing."])
    )
    assert cli("mark", root, "case02", "--note", "seen").code == 0
    assert cli("cases", root, "--json").json["cases"][2]["warnings"] == ["Slices are missing."]


def test_a_recipes_lengths_were_scaled_over_the_whole_ladder(tmp_path):
    root = unpack(tmp_path, ARCHIVES[0])

    def prescribe(study):
        study["plan"]["training"]["steps_smallest_to_largest"] = [100, 700]
        study["budget"] |= {"source": "recipe", "steps": 700}

    as_stored(one(root, "studies/*/study.json"), prescribe)
    assert {run.size: run.steps for run in Study.open(Project.open(root)).runs} == {2: 100, 4: 300, 8: 700}
