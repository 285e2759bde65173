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
from tests.benchmarks.cohorts import GOALS, ladder

TABLES = Path(__file__).with_suffix("")
# Short, so that each ladder takes well under an hour of one core.
STEPS = {"scratch": 1200, "pretrained": 2000}


def halvings(pool_size):
    """The pool, its half, its quarter and so on: up to seven sizes, of three cases or more."""
    return sorted(size for power in range(7) if (size := round(pool_size / 2**power)) >= 3)


def short_ladder(folder, cohort, start, steps=None):
    """A study of halvings from labelled cases alone."""
    options = "--start", start, "--steps", steps or STEPS[start], "--unlabelled", "no"
    root, study = ladder(folder, cohort, halvings, *options)
    return Study.open(Project.open(root), study.json["name"])


def write_table(study, series):
    TABLES.mkdir(exist_ok=True)
    with (TABLES / f"{series}.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["series", "size", "repeat", "case", "patient", "score", "train_score"])
        for run, result in study.results():
            for case, dice in result.case_dice().items():
                scores = f"{dice:.4f}", f"{result.train_dice():.4f}"
                table.writerow([series, run.size, run.repeat, case, study.groups[case], *scores])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cohorts", nargs="*", default=GOALS)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--start", choices=STEPS, default="scratch")
    options = parser.parse_args()
    for cohort in options.cohorts:
        study = short_ladder(options.folder, cohort, options.start, options.steps)
        write_table(study, f"{cohort}-{options.start}")


if __name__ == "__main__":
    main()
