"""Import, study, export and segment, through the command line, with real training."""

import json
import shutil
import subprocess
import sys
import time

import nibabel as nib
import numpy as np
import psutil
import pytest

from engine.project.project import Project
from engine.runner.launch import launch_study, pause_study
from engine.runner.local_workers import Hardware
from engine.studies.design import design_study
from engine.studies.request import StudyRequest
from engine.studies.study import Study
from tests.cohorts import add_blob, blob_project, write_blob_files

pytestmark = pytest.mark.slow

STUDY = (
    "--name",
    "first",
    "--sizes",
    "2,4,8",
    "--test-share",
    "0.2",
    "--steps",
    "40",
    "--target",
    "0.5",
    "--json",
)


def segladder(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "main", *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("main job é")
    write_blob_files(folder / "source", 12)
    segladder("import", folder / "project", folder / "source", "--labels", "1=Outer,5=Inner")
    shutil.copytree(folder / "project", folder / "twin")
    result = json.loads(segladder("study", folder / "project", *STUDY))
    segladder("export", folder / "project", folder / "model.onnx")
    return folder, result


def test_a_study_learns_and_answers(trained):
    _, result = trained
    assert [(run["size"], len(run["train_cases"])) for run in result["runs"]] == [(2, 2), (4, 4), (8, 8)]
    assert result["runs"][-1]["dice"] > 0.8
    assert not {case for run in result["runs"] for case in run["train_cases"]} & set(result["test_cases"])
    assert result["required"]["verdict"] == "reached"


def test_segmented_files_give_the_studys_own_dice(trained, cli, tmp_path):
    folder, result = trained
    assert cli("segment", folder / "model.onnx", folder / "source" / "images", "--out", tmp_path).code == 0
    scores = []
    for case in result["test_cases"]:
        truth, predicted = (
            nib.load(each / f"{case}.nii.gz") for each in (folder / "source" / "labels", tmp_path)
        )
        np.testing.assert_allclose(predicted.affine, truth.affine, atol=1e-5)
        pairs = [(truth.get_fdata() == value, predicted.get_fdata() == value) for value in (1, 5)]
        scores.append(np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs]))
    assert np.mean(scores) == pytest.approx(result["runs"][-1]["dice"], abs=0.002)


def test_starting_again_repeats_no_run(trained, cli):
    folder, result = trained
    written = {path: path.stat().st_mtime_ns for path in (folder / "project").rglob("*.safetensors")}
    assert cli("study", folder / "project", "--name", "first", "--json").json == result
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_the_same_seed_gives_the_same_numbers_with_any_number_of_workers(trained, cli):
    folder, result = trained
    again = cli("study", folder / "twin", *STUDY, "--workers", "1").json
    assert [run["cases"] for run in again["runs"]] == [run["cases"] for run in result["runs"]]


def test_segment_never_imports_torch_and_turns_telemetry_off(trained, tmp_path):
    folder, _ = trained
    script = (
        "import os, sys, main; main.main(sys.argv[1:]);"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    arguments = ["segment", folder / "model.onnx", folder / "source" / "images", "--out", tmp_path]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "False 1"


def test_a_model_names_no_case_or_folder(trained):
    folder, _ = trained
    content = (folder / "model.onnx").read_bytes()
    assert b"Inner" in content
    for private in (b"case0", folder.name.encode(), b"site-packages", b"fast.py"):
        assert private not in content


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--sizes", "4,50"), "Size 50 is larger than the training pool"),
        (("--sizes", "four"), "not a list of whole numbers"),
        (("--sizes", "0,2"), "at least 1"),
        (("--target", "1.5"), "between 0 and 1"),
        (("--repeats", "0"), "number of repeats"),
        (("--labels", "3"), "No training case has label 3"),
        (("--channels", "FLAIR"), "No labelled case has the channels FLAIR"),
        (("--cases", "nowhere.txt"), "nowhere.txt"),
        (("--devices", "tpu"), "no device 'tpu'"),
        (("--name", "first", "--steps", "41"), "another number of steps"),
    ],
)
def test_bad_options_are_refused_before_training(trained, cli, options, message):
    folder, _ = trained
    outcome = cli("study", folder / "project", *options)
    assert outcome.code == 2
    assert message in outcome.err
    assert [study.name for study in Study.all(Project.open(folder / "project"))] == ["first"]


@pytest.mark.parametrize(
    ("labelled", "message"), [(False, "no case has a mask"), (True, "a ladder needs at least")]
)
def test_a_cohort_that_cannot_carry_a_study_is_refused(cli, tmp_path, labelled, message):
    project = Project.open_or_create(tmp_path)
    for number in range(3):
        add_blob(project, number, labelled=labelled)
    outcome = cli("study", tmp_path)
    assert outcome.code == 2
    assert message in outcome.err


def test_pausing_leaves_no_process_behind(tmp_path):
    project = blob_project(tmp_path)
    study = design_study(project, StudyRequest(sizes=(2,), steps=100_000)).store()
    before = set(psutil.Process().children(recursive=True))
    launch_study(study, Hardware(workers=1))
    while not study.runs[0].steps_done():
        assert study.progress().state == "running"
        time.sleep(0.1)
    started = set(psutil.Process().children(recursive=True)) - before
    pause_study(study)
    assert len(started) >= 2
    _, alive = psutil.wait_procs(started, timeout=10)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    assert study.progress().state == "paused"
