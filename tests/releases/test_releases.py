"""Each release's project, study and model still open, moved to a path with spaces and non-ASCII letters."""

import json
import re
import zipfile

import nibabel as nib
import numpy as np
import pytest

from engine.project.display import DisplaySettings
from engine.project.project import Project
from tests.cohorts import blob_case
from tests.releases.stored import ARCHIVES, unpack

pytestmark = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)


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


def test_its_study_answers_reports_and_grows(root, cli, tmp_path):
    assert cli("report", root, "--out", tmp_path / "report.html").code == 0
    runs = cli("study", root, "--name", "First", "--sizes", "3", "--workers", "1", "--json").json["runs"]
    assert [run["dice"] for run in runs if run["size"] != 3] == json.loads(
        (root.parent / "dice.json").read_text()
    )
    assert runs[1]["dice"] > 0.6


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
