"""Real ladders on the nine public cohorts, with every test case's score.

    python -m tests.benchmarks.ladders FOLDER [COHORT...] [--start scratch|pretrained] [--steps N]

The tables go to tests/benchmarks/ladders/, as `segladder fit` reads them. FOLDER keeps the projects, so a run
that is done is not repeated.
"""

import argparse
import csv
from pathlib import Path

from engine.project.project import Project
from engine.studies.study import Study
from tests.benchmarks.cohorts import GOALS, imported
from tests.benchmarks.commands import segladder

TABLES = Path(__file__).with_suffix("")
# Short, so that all the ladders take about three hours of one core.
STEPS = {"scratch": 1200, "pretrained": 800}


def halvings(pool_size):
    """The pool, its half, its quarter and so on, down to three cases or more."""
    return sorted(size for power in range(10) if (size := round(pool_size / 2**power)) >= 3)


def write_ladder(folder, cohort, start, steps):
    root, test_list, pool_size = imported(folder, cohort)
    sizes = ",".join(map(str, halvings(pool_size)))
    options = "--test-cases", test_list, "--sizes", sizes, "--steps", steps, "--start", start
    options += "--no-leave-sites-out", "--workers", 1
    name = segladder("study", root, *options, "--json").json["name"]
    study = Study.open(Project.open(root), name)
    TABLES.mkdir(exist_ok=True)
    with (TABLES / f"{cohort}-{start}.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["series", "size", "repeat", "case", "patient", "score", "train_score"])
        for run, result in study.results():
            train_score = result.train_dice()
            for case, dice in result.case_dice().items():
                row = run.size, run.repeat, case, study.groups[case], f"{dice:.4f}", f"{train_score:.4f}"
                table.writerow([f"{cohort}-{start}", *row])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cohorts", nargs="*", default=GOALS)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--start", choices=STEPS, default="scratch")
    options = parser.parse_args()
    for cohort in options.cohorts:
        write_ladder(options.folder, cohort, options.start, options.steps or STEPS[options.start])


if __name__ == "__main__":
    main()
