"""Real processes, killed at random moments while they paint and save."""

import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from engine.project.session import EditSession, settle_journals
from tests.engine.editing.projects import dot, small_project, stored

pytestmark = pytest.mark.slow

KILLS = 50
SAVE_EVERY = 7


def paint_until_killed(project, report):
    """Stroke n gives voxel n, counted round and round, the label n. It is reported once finished."""
    session = EditSession(project, "a")
    for number in range(int(session.editor.voxels.max()) + 1, 60_000):
        dot(session, voxel_of(number, session.editor.voxels.shape), number)
        os.write(report, b"%d\n" % number)
        if number % SAVE_EVERY == 0:
            session.save()


def voxel_of(number, shape):
    return tuple(map(int, np.unravel_index(number % np.prod(shape), shape)))


def run_trial(folder):
    project = small_project(folder, masked=False)
    with EditSession(project, "a") as session:  # also imports what saving needs, once for all the forks
        dot(session, voxel_of(1, session.grid.shape_ijk), 1)
        session.save()
    chance = random.Random(0)
    for _ in range(KILLS):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                paint_until_killed(project, writing)
            finally:
                os._exit(1)
        os.close(writing)
        with os.fdopen(reading, "rb") as reports:
            first = reports.readline()
            time.sleep(chance.uniform(0, 0.03))
            os.kill(child, signal.SIGKILL)
            assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
            finished = int((first + reports.read()).split()[-1])
        if chance.random() < 0.3:
            settle_journals(project)
            recovered = stored(project)
        else:
            recovered = EditSession(project, "a").editor.voxels
        assert recovered.max() in (finished, finished + 1)  # the kill may fall just before a report
        expected = np.zeros(recovered.shape, np.uint16)
        for number in range(1, int(recovered.max()) + 1):
            expected[voxel_of(number, expected.shape)] = number
        np.testing.assert_array_equal(recovered, expected)
    print(f"{KILLS} kills, {finished} strokes, none lost")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fifty_kills_lose_no_finished_stroke(tmp_path, pytestconfig):
    # A process of its own, because forking one that has run Qt or other threads is unsafe.
    script = (
        "import sys, pathlib, tests.engine.project.test_kills as t; t.run_trial(pathlib.Path(sys.argv[1]))"
    )
    command = [sys.executable, "-c", script, tmp_path / "project"]
    trial = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False)
    assert trial.stdout.startswith("50 kills"), trial.stderr
