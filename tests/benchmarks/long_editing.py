"""Edits in the real window for an hour, and exits 1 if its memory grows.

    xvfb-run -a python -m tests.benchmarks.long_editing [--minutes 60] [--hurried]

Each minute holds 20 brush strokes, 20 slice changes, 4 undos, 2 redos and a change of case, which saves a
version. `--hurried` leaves out the pauses between them.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QPointF
from PySide6.QtWidgets import QApplication

from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from gui.common.theme import apply_theme
from gui.common.workspace import CaseRequest
from gui.main_window import MainWindow
from gui.viewer.views.geometry import AXIAL
from tests.gui.viewer.driver import drag, wheel

SHAPE = (256, 256, 48)
CASES = tuple("abcdef")
STROKES_PER_MINUTE = 20
# The allocator's noise. One leaked case would be 9 MB a minute.
TOLERANCE_MB = 10


def make_project(folder):
    project = Project.open_or_create(folder)
    x, y, z = np.ix_(*(np.linspace(-1, 1, size) for size in SHAPE))
    mask = (x**2 + y**2 + z**2 < 0.1).astype(np.uint8)
    scan = (np.random.default_rng(0).normal(100, 20, SHAPE) + 80 * mask).astype(np.int16)
    for case_id in CASES:
        project.add_case(
            case_id, case_id, [(Channel(name="T2", grid=Grid.from_spacing(SHAPE, (1, 1, 3))), scan)], mask
        )
    return project


def wait(application, until):
    while True:
        application.processEvents()
        application.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # as the real event loop does
        if until():
            return
        time.sleep(0.01)


def edit_for_a_minute(application, viewer, random, pause_s):
    axial = viewer.views.planes[AXIAL]
    for stroke in range(STROKES_PER_MINUTE):
        due_s = time.monotonic() + pause_s
        start = random.uniform(-0.3, 0.3, 2) * axial.height()
        path = start + np.cumsum(random.uniform(-6, 6, (8, 2)), axis=0)
        drag(axial, *(QPointF(axial.rect().center()) + QPointF(*point) for point in path))
        for action in {4: ["undo"], 9: ["undo", "redo"]}.get(stroke % 10, []):
            viewer.bound[action].trigger()
        wheel(axial, 120 if stroke < STROKES_PER_MINUTE / 2 else -120)
        wait(application, lambda due_s=due_s: time.monotonic() >= due_s)


def main(minutes, hurried):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        project = make_project(Path(folder, "project"))
        application = QApplication([])
        apply_theme(application)
        window = MainWindow()
        window.show()
        view, random, used_mb = window.show_project(project), np.random.default_rng(0), []
        for minute in range(minutes):
            case_id, viewer = CASES[minute % len(CASES)], view.viewer
            view.workspace.case_requested.emit(CaseRequest(case_id, CASES))
            wait(application, lambda: viewer.editing.session and viewer.editing.session.case.id == case_id)  # noqa: B023
            viewer.commands.choose_tool("brush")
            edit_for_a_minute(application, viewer, random, 0 if hurried else 60 / STROKES_PER_MINUTE)
            viewer.store.wait()
            used_mb.append(psutil.Process().memory_info().rss / 1e6)
        window.close()
        assert sum(len(case.versions) - 1 for case in project.cases()) >= minutes
    sixths = [statistics.median(part) for part in np.array_split(used_mb, 6)]
    # The first sixth loads libraries and fills caches.
    growth_mb = sixths[-1] - sixths[1]
    print(f"MB by sixths: {', '.join(f'{each:.0f}' for each in sixths)}. Growth: {growth_mb:+.1f} MB.")
    return growth_mb > TOLERANCE_MB


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--hurried", action="store_true")
    sys.exit(int(main(**vars(parser.parse_args()))))
