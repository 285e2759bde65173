"""A quick, seeded part of tests/benchmarks/survival.py, and the smaller mishaps."""

import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.core.errors import Cancelled, UserError
from engine.project.project import Project
from engine.runner.coordinator import run_study
from engine.runner.launch import last_hardware, launch_study, pause_study
from engine.runner.local_workers import Hardware, LocalPool
from engine.storage.atomic import temporary_prefix
from engine.studies import preparing
from tests.cohorts import write_blob_files
from tests.engine.runner.disturbing import STAGES, Job
from tests.releases.stored import as_if_trained_today, one, unpack

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survival")
    made = Job(folder, folder / "disk", 8, ["--sizes", "4", "--steps", "40"])
    made.run_undisturbed()
    return made


@pytest.fixture
def unfinished(tmp_path):
    study = as_if_trained_today(unpack(tmp_path))
    one(study.folder, "runs/size2*/result-*").unlink()
    return study


@pytest.mark.parametrize("stage", STAGES)
def test_kills_change_nothing_in_the_end(job, stage):
    job.kill_repeatedly(stage, 3 if stage == "import" else 1, random.Random(5))


@pytest.mark.parametrize("stage", STAGES[:2])
def test_nor_does_a_disk_that_refuses_writes(job, stage):
    assert "could not be written" in job.run_out_of_space(stage, "refuse writes", random.Random(5))


def test_a_stale_pause_file_does_not_stop_the_next_start(unfinished):
    unfinished.pause_path.touch()
    with LocalPool(Hardware(workers=1)) as pool:
        assert run_study(unfinished, pool).progress().state == "finished"


def test_a_pause_does_not_wait_for_a_scan_that_is_being_prepared(unfinished, monkeypatch):
    for path in unfinished.folder.glob("prepared/*"):
        path.unlink()
    began, released = threading.Event(), threading.Event()
    monkeypatch.setattr(preparing, "prepare_case", lambda *_: (began.set(), released.wait()))
    with LocalPool(Hardware(workers=1)) as pool, ThreadPoolExecutor() as threads:
        running = threads.submit(run_study, unfinished, pool)
        try:
            assert began.wait(30)
            with pytest.raises(UserError, match="already running"):
                run_study(unfinished, pool)
            pause_study(unfinished)
        finally:
            released.set()
        assert isinstance(running.exception(), Cancelled)
    assert unfinished.progress().state == "paused"


def test_a_failure_is_shown_with_its_case_but_logged_without(unfinished, cli):
    root, case = unfinished.project.root, unfinished.record.split.test[0]
    cli("clear", root, "--caches")
    one(root, f"cases/{case}*/scan-0.npy").unlink()
    assert cli("study", root, "--name", "First", "--workers", "1").code == 2
    assert (unfinished.progress().state, case in unfinished.progress().activity) == ("failed", True)
    log = unfinished.progress_path.read_text()
    assert case not in log and str(root) not in log


def test_the_window_resumes_a_study_where_it_last_ran(unfinished, cli):
    assert (
        cli("study", unfinished.project.root, "--name", "First", "--devices", "cpu", "--workers", "1").code
        == 0
    )
    assert last_hardware(unfinished) == Hardware(1, "cpu")
    with pytest.raises(UserError, match="'no address' is not a scheduler's address"):
        launch_study(unfinished, Hardware(scheduler="no address"))


def test_leftovers_go_only_once_their_process_has(tmp_path):
    root = unpack(tmp_path)
    script = "from engine.storage.atomic import temporary_prefix as p; print(p('partial'), p('trial'))"
    dead_file, dead_folder = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    case = one(root, "cases/*")
    (root / dead_folder).mkdir()
    gone = [root / dead_folder / "0.npy", case / f"{dead_file}case.json", case / ".partial-old"]
    kept = [case / f"{temporary_prefix('partial')}case.json", case / ".partial-00000000.1-on-another-machine"]
    for path in (*gone, *kept):
        path.touch()
    os.utime(gone[-1], (0, 0))
    Project.open(root)
    assert [path for path in (*gone, root / dead_folder, *kept) if path.exists()] == kept


def test_two_imports_at_once_keep_their_structures_apart(tmp_path, cli):
    commands = []
    for name in ("Liver", "Spleen"):
        source = write_blob_files(tmp_path / name, 6)
        for path in list(source.glob("*/*")):
            path.rename(path.with_name(f"{name[0]}{path.name}"))
        arguments = ["import", tmp_path / "project", source, "--labels", f"1={name},5={name} core"]
        commands.append([sys.executable, "-m", "main", *arguments])
    assert [process.wait() for process in [*map(subprocess.Popen, commands)]] == [0, 0]
    project = Project.open(tmp_path / "project")
    names = {label.value: label.name for label in project.info.labels}
    initials = [{names[value][0] for value in case.versions[0].voxels_by_label} for case in project.cases()]
    assert initials == [{"L"}] * 6 + [{"S"}] * 6
    assert cli("check", project.root).code == 0
