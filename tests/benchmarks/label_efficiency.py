"""How many labels a pretrained start saves, and what unlabelled scans add.

    python -m tests.benchmarks.label_efficiency FOLDER [COHORT...] [--unlabelled]

The first table sets an eighth and a quarter of each pool, with its other scans unlabelled, beside one default
run from scratch on the whole pool. With --unlabelled, eight labelled cases train with and without the pool's
other scans. FOLDER keeps the projects, so a run that is done is not repeated.
"""

import argparse
from pathlib import Path

from tests.benchmarks.cohorts import GOALS, ladder
from tests.benchmarks.ladders import STEPS

# Named before self-training was tried.
UNLABELLED_COHORTS = ("polyps", "breast-us", "glioma")
PRETRAINED = "--start", "pretrained", "--steps", STEPS["pretrained"]


def dice(folder, cohort, size, *options):
    """Of one run; of the whole pool if `size` is None."""
    (run,) = ladder(folder, cohort, lambda pool: [size or pool], *options)[1].json["runs"]
    return run["dice"]


def pretrained_row(folder, cohort):
    scratch = dice(folder, cohort, None, "--start", "scratch")
    _, study = ladder(folder, cohort, lambda pool: [round(pool / 8), round(pool / 4)], *PRETRAINED)
    cells = (f"{run['dice']:.3f} ({run['size']})" for run in study.json["runs"])
    return f"{scratch:.3f}", *cells


def unlabelled_row(folder, cohort):
    without, with_them = (
        dice(folder, cohort, 8, *PRETRAINED, "--unlabelled", each) for each in ("no", "yes")
    )
    return f"{without:.3f}", f"{with_them:.3f}", f"{with_them - without:+.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cohorts", nargs="*")
    parser.add_argument("--unlabelled", action="store_true")
    options = parser.parse_args()
    if options.unlabelled:
        row, cohorts, titles = unlabelled_row, UNLABELLED_COHORTS, ["8 cases", "With unlabelled", "Gain"]
    else:
        row, cohorts, titles = (
            pretrained_row,
            GOALS,
            ["Scratch, all", "An eighth (cases)", "A quarter (cases)"],
        )
    print("| Cohort |", " | ".join(titles), "|\n" + "|---" * (1 + len(titles)) + "|")
    for cohort in options.cohorts or cohorts:
        print(f"| {cohort} |", " | ".join(map(str, row(options.folder, cohort))), "|", flush=True)


if __name__ == "__main__":
    main()
