"""Times opening a project of 5,000 cases in the real window. Exits 1 if that takes 2 seconds or more.

    xvfb-run -a python -m tests.benchmarks.large_project

The time runs from choosing the folder until the whole list is drawn, with the files in the system's cache.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

from engine.project.project import CASE_FILE, Project
from gui.main_window import MainWindow
from gui.theme import apply_theme
from tests.cohorts import add_blob

CASES = 5000
LIMIT_S = 2


def make_project(folder):
    """Every case has its own record, with three mask versions; the voxels are links to the first's."""
    project = Project.open_or_create(folder)
    first = add_blob(project, 0)
    for parent in (1, 2):
        first = project.save_mask(first.id, project.load_mask(first).voxels, "edited", parent)
    record = first.model_dump_json(indent=1)
    files = list(project.case_folder(first.id).iterdir())
    for number in range(1, CASES):
        (case_folder := project.case_folder(f"case{number:04}")).mkdir()
        for path in files:
            if path.name == CASE_FILE:
                (case_folder / CASE_FILE).write_text(record.replace(first.id, f"case{number:04}"))
            else:
                os.link(path, case_folder / path.name)


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        make_project(root := Path(folder, "project"))
        application = QApplication([])
        apply_theme(application)
        window = MainWindow()
        window.show()
        application.sync()
        started_s, started_cpu_s = time.perf_counter(), time.process_time()
        window.open_folder(root)
        while len(window.view.cases.model.rows) < CASES:
            application.processEvents()
            time.sleep(0.01)
        application.sync()
        took_s, cpu_s = time.perf_counter() - started_s, time.process_time() - started_cpu_s
        window.close()
    print(f"{CASES:,} cases opened in {took_s:.2f} s ({cpu_s:.2f} s of CPU).")
    return took_s >= LIMIT_S


if __name__ == "__main__":
    sys.exit(main())
