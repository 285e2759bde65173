"""Times every everyday command and screen on a cohort of phantoms, from import to report.

xvfb-run -a python -m tests.benchmarks.breadth COHORT... [--keep FOLDER]

A cohort is a number of small scans, such as 50 or 5000, or `ct`: six CT scans with small lesions.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from engine.demo.running import COHORTS
from tests.benchmarks.commands import DATA, measure, segladder
from tests.benchmarks.large_scans import lesion_ct_case, write_cohort

CT_CASES = 6
# Short, so that the study's row shows preparing and scoring rather than training.
STEPS = 50
# Fewer leave the model doubting every window, which no useful model does.
CT_STEPS = 400
# Quits once the first frame has been drawn and the project is on screen.
WINDOW = """
import os, sys, main
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
run = QApplication.exec
QApplication.exec = lambda *_: (QTimer.singleShot(1, lambda: os._exit(0)), run())
main.main(sys.argv[1:])
"""


def time_cohort(name, scratch):
    cohort, project, model = scratch / "cohort", scratch / "project", scratch / "model.onnx"
    make_case, count = (lesion_ct_case, CT_CASES) if name == "ct" else (COHORTS["organ"].make_case, int(name))
    write_cohort(cohort, make_case, count)
    pool = count - min(100, round(count / 5))
    sizes = f"{pool // 4},{pool // 2},{pool}"
    for command in (
        ("import", project, cohort),
        ("cases", project),
        ("check-cohort", project),
        ("study", project, "--sizes", sizes, "--steps", CT_STEPS if name == "ct" else STEPS),
        ("report", project, "--out", scratch / "report.html"),
        ("export", project, model),
        ("segment", model, cohort / "images", "--out", scratch / "predicted"),
        ("evaluate", scratch / "predicted", cohort / "labels"),
        ("export-masks", project, scratch / "masks"),
        ("export-nnunet", project, scratch / "nnunet"),
        ("check", project),
    ):
        print(f"{command[0]}: {segladder(*command)}", flush=True)
    print(f"window, start: {measure(sys.executable, '-c', WINDOW, project)}")
    print(measure(sys.executable, "-m", "tests.benchmarks.screens", project, cohort / "images").out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="+")
    parser.add_argument("--keep", type=Path, help="leave the projects here, for profiling")
    arguments = parser.parse_args()
    print(f"--help: {segladder('--help')}")
    print(f"fit: {segladder('fit', DATA / 'curves' / 'ms_brain.csv', '--target', 0.9)}")
    for cohort_name in arguments.cohorts:
        print(f"\n{cohort_name}")
        with tempfile.TemporaryDirectory() as temporary:
            time_cohort(cohort_name, (arguments.keep or Path(temporary)) / cohort_name)
