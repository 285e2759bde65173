"""Times Pause, until the study's last process has gone. Exits 1 if that takes 2 seconds or more.

python -m tests.benchmarks.pausing
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from engine.runner.launch import launch_study, pause_study
from engine.runner.local_workers import Hardware
from engine.studies.design import design_study
from engine.studies.request import StudyRequest
from tests.cohorts import blob_case

LIMIT_S = 2


def make_study(folder):
    """Scans of 384 x 384 x 120 voxels, so that preparing takes a while."""
    project = Project.open_or_create(folder)
    for number in range(6):
        scan, mask = (np.kron(each, np.ones((24, 24, 10), each.dtype)) for each in blob_case(number))
        channel = Channel(name="image", grid=Grid.from_spacing(scan.shape, (1, 1, 1)))
        project.add_case(str(number), str(number), [(channel, scan)], mask)
    return design_study(project, StudyRequest(sizes=(4,), steps=100_000)).store()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def time_pause(study, is_due):
    launch_study(study, Hardware(workers=1))
    while not is_due():
        assert study.progress().state == "running"
        time.sleep(0.05)
    processes, started_s = psutil.Process().children(recursive=True), time.perf_counter()
    pause_study(study)
    while any(map(is_alive, processes)):
        time.sleep(0.01)
    return time.perf_counter() - started_s


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        study = make_study(Path(folder, "project"))
        moments = {"preparing": lambda: True, "training": study.runs[0].steps_done}
        took_s = {name: time_pause(study, is_due) for name, is_due in moments.items()}
    for name, seconds in took_s.items():
        print(f"While {name}: {seconds:.2f} s")
    return max(took_s.values()) >= LIMIT_S


if __name__ == "__main__":
    sys.exit(main())
