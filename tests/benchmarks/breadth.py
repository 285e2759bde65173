"""Times the everyday commands, and the window's start, on a project with a finished study.

python -m tests.benchmarks.breadth PROJECT [PROJECT...]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.commands import DATA, measure, segladder

# Quits once the first frame has been drawn and the project is on screen.
WINDOW = """
import os, sys, main
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
run = QApplication.exec
QApplication.exec = lambda *_: (QTimer.singleShot(1, lambda: os._exit(0)), run())
main.main(sys.argv[1:])
"""


def time_project(original, scratch):
    project = shutil.copytree(
        original, scratch / "project", ignore=shutil.ignore_patterns("*.onnx", "analysis*")
    )
    print(f"window: {measure(sys.executable, '-c', WINDOW, project)}")
    for command in (
        ("cases", project),
        ("check-cohort", project),
        ("check", project),
        ("export", project, scratch / "model.onnx"),
        ("export-masks", project, scratch / "masks"),
        ("evaluate", scratch / "masks", scratch / "masks"),
        ("report", project, "--out", scratch / "first.html"),
        ("report", project, "--out", scratch / "again.pdf"),
    ):
        print(f"{command[0]}: {segladder(*command)}", flush=True)


if __name__ == "__main__":
    print(f"--help: {segladder('--help')}")
    print(f"fit: {segladder('fit', DATA / 'curves' / 'ms_brain.csv', '--target', 0.9)}")
    for folder in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as name:
            time_project(folder, Path(name))
