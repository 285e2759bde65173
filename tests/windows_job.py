"""The main job under the user's own name, with paths and case names that Windows finds hard.

`packaging/try-wine.sh` runs it. `make test` does not, since other tests cover the same job on Linux.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from engine.project.project import Project
from engine.runner.launch import launch_study, pause_study
from engine.runner.local_workers import Hardware
from engine.storage.windows import long_path
from engine.studies.design import design_study
from engine.studies.request import StudyRequest
from gui.main_window import MainWindow
from tests.cohorts import write_blob_files


def segladder(*arguments):
    """Runs a command with its output redirected."""
    done = subprocess.run([sys.executable, "-m", "main", *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.fixture(scope="module")
def folder():
    folder = Path(tempfile.mkdtemp(prefix="Klinikum Süd "))
    yield folder
    shutil.rmtree(long_path(folder, room=300))  # which fails on Windows if a file is still open


@pytest.fixture(scope="module")
def project(folder):
    """So deep that its runs' files lie past 260 characters."""
    source, project = write_blob_files(folder / "source", 10), folder / ("deep " * 20).strip()
    for path in list(source.glob("*/case00*")):
        path.rename(path.with_name("王00.nii.gz"))
    segladder("import", project, source, "--labels", "1=Outer,5=Inner")
    return project


@pytest.fixture(scope="module")
def study(project):
    options = ("--sizes", "2,4,8", "--test-share", 0.2, "--repeats", 1, "--steps", 40, "--workers", 1)
    return json.loads(segladder("study", project, "--name", "first", "--target", 0.5, *options, "--json"))


def test_doctor_finds_no_fault():
    assert segladder("doctor").count("where a trial ran") == 2


def test_a_study_learns(study):
    assert study["runs"][-1]["dice"] > 0.7


def test_its_model_segments(folder, project, study):
    segladder("export", project, folder / "modèle.onnx")
    segladder("segment", folder / "modèle.onnx", folder / "source" / "images", "--out", folder / "masks")
    predicted, truth = (
        nib.load(each / "王00.nii.gz").get_fdata()
        for each in (folder / "masks", folder / "source" / "labels")
    )
    assert np.mean(predicted == truth) > 0.95


def test_reports_and_exports_are_written(folder, project, study, cli):
    assert cli("report", project, "--out", folder / "王.pdf").code == 0
    assert (folder / "王.pdf").read_bytes().startswith(b"%PDF")
    assert cli("export-masks", project, folder / "drawn", "--format", "seg.nrrd").code == 0
    assert cli("export-nnunet", project, folder / "dataset").code == 0
    assert len(list(folder.glob("drawn/*.nrrd"))) == len(list(folder.glob("dataset/images*/*"))) == 10
    assert cli("check", project).code == 0
    assert "王00" in segladder("cases", project)


def test_the_window_opens_and_a_study_is_started_paused_and_deleted(qtbot, project, cli):
    qtbot.addWidget(window := MainWindow())
    window.show_project(opened := Project.open(project))
    long = design_study(opened, StudyRequest(name="long", sizes=(2,), steps=100_000)).store()
    launch_study(long, Hardware(workers=1))
    qtbot.waitUntil(lambda: any(run.steps_done() for run in long.runs), timeout=600_000)
    pause_study(long)
    assert cli("delete-study", project, "--name", "long").code == 0
    assert not long.folder.exists()
