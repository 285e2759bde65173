"""Times every command and each screen's main action on a cohort of phantoms, from import to report.

xvfb-run -a python -m tests.benchmarks.breadth COHORT... [--keep FOLDER]

A cohort is `volumes-N` (small scans), `pictures-N`, or `ct-N` (512 x 512 x 1,000, with small lesions).
N is 6 or more.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from engine.demo.running import COHORTS
from engine.imaging.grid import Grid
from tests.benchmarks.commands import DATA, measure, segladder
from tests.benchmarks.large_scans import lesion_ct_case, write_cohort, write_pictures

LONG_CT = Grid.from_spacing((512, 512, 1000), (0.8, 0.8, 1.0))
# For each kind: its writer, a point in the structure, one outside it, a box, and a threshold.
KINDS = {
    "volumes": (
        partial(write_cohort, make_case=COHORTS["organ"].make_case),
        "16,16,12",
        "2,2,12",
        "8,8,6,24,24,18",
        900,
    ),
    "pictures": (write_pictures, "160,120", "20,20", "100,60,220,180", 140),
    "ct": (
        partial(write_cohort, make_case=partial(lesion_ct_case, grid=LONG_CT)),
        "156,231,560",
        "270,231,560",
        "70,145,490,242,317,630",
        70,
    ),
}
CASE = "phantom0"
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
    kind, count = name.split("-")
    write, inside, outside, box, intensity = KINDS[kind]
    (scan, mask), *_ = write(cohort, count=int(count))
    mask.unlink()  # one case is left to draft
    pool = int(count) - 1 - max(1, min(100, round(int(count) / 5)))
    training = "--steps", CT_STEPS if kind == "ct" else STEPS
    study = "study", project, *training, "--test-share", 1 - pool / (int(count) - 1), "--start", "scratch"
    sizes = sorted({max(1, pool // 4), max(1, pool // 2), pool})
    for command in (
        ("import", project, cohort),
        ("cases", project),
        ("check-cohort", project),
        ("measure", project),
        (*study, "--name", "second", "--sizes", sizes[0]),
        (*study, "--name", "first", "--sizes", ",".join(map(str, sizes))),
        ("compare", project, "first", "second"),
        ("delete-study", project, "--name", "second"),
        ("report", project, "--out", scratch / "report.html"),
        ("export", project, model),
        ("segment", model, cohort / "images", "--out", scratch / "predicted"),
        ("evaluate", scratch / "predicted", cohort / "labels"),
        ("export-masks", project, scratch / "masks"),
        ("export-nnunet", project, scratch / "nnunet"),
        ("convert", scan, scratch / "converted.nii.gz"),
        ("review", project, *training),
        ("next", project, "--order", "model"),
        ("draft", project, CASE, "--accept", "--include-test"),
        ("click", project, CASE, "--box", box, "--include-test"),
        ("grow-region", project, CASE, "--seed", inside, "--tolerance", 25),
        ("grow-seeds", project, CASE, "--inside", inside, "--outside", outside),
        ("threshold", project, CASE, "--low", intensity),
        ("clean", project, "fill-holes", CASE),
        ("versions", project, CASE, "--restore", 1),
        ("mark", project, "--all", "--state", "approved"),
        ("labels", project, "--rename", f"{255 if kind == 'pictures' else 1}=Renamed"),
        ("second-reader", project, "--sample", 3),
        ("remove", project, CASE),
        ("check", project),
        ("clear", project, "--caches"),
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
    print(f"doctor: {segladder('doctor')}")
    print(f"weights: {segladder('weights', 'list')}")
    print(f"fit: {segladder('fit', DATA / 'curves' / 'ms_brain.csv', '--target', 0.9)}")
    for cohort_name in arguments.cohorts:
        print(f"\n{cohort_name}")
        with tempfile.TemporaryDirectory() as temporary:
            time_cohort(cohort_name, (arguments.keep or Path(temporary)) / cohort_name)
