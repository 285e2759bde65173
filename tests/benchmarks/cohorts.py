"""The default study's Dice on nine public cohorts: one run on the whole pool, scored on fixed test cases.

    python -m tests.benchmarks.cohorts FOLDER [COHORT...] [--start auto|scratch|pretrained] [--sparse]

With --sparse, three axial slices in four of each training mask are marked as not drawn. The test masks stay
whole. FOLDER keeps the projects, so a run that is done is not repeated.
"""

import argparse
from pathlib import Path

import nibabel as nib
import numpy as np

from engine.project.project import Project
from engine.studies.split import apart_from
from tests.benchmarks.commands import DATA, segladder

GOALS = {
    "hippocampus": 0.892,
    "prostate": 0.89,
    "glioma": 0.84,
    "infarct": 0.80,
    "head-neck-ct": 0.78,
    "chest-xray": 0.96,
    "breast-us": 0.80,
    "polyps": 0.86,
    "blood-cells": 0.97,
}
# No rule or number of the plan was chosen by a score on these.
HELD_OUT = ("infarct", "chest-xray", "blood-cells")
IGNORE_VALUE = 99


def sparse_copy(cohort, test_cases, folder):
    """The cohort with each training mask drawn on every fourth slice, starting on a slice of its own."""
    for number, path in enumerate(sorted((DATA / cohort).glob("labels*/*.nii.gz"))):
        image = nib.as_closest_canonical(nib.load(path))
        mask = np.asarray(image.dataobj).astype(np.uint8)
        if path.name.removesuffix(".nii.gz") not in test_cases:
            mask[:, :, np.arange(mask.shape[2]) % 4 != number % 4] = IGNORE_VALUE
        (folder / "labels").mkdir(parents=True, exist_ok=True)
        nib.save(nib.Nifti1Image(mask, image.affine), folder / "labels" / path.name)
    return next((DATA / cohort).glob("images*")), folder / "labels", "--ignore-value", IGNORE_VALUE


def imported(folder, cohort, sparse=False):
    """The cohort's project, its list of test cases and the size of its pool."""
    root = folder / (f"{cohort}-sparse" if sparse else cohort)
    test_list, patients = DATA / "splits" / f"{cohort}-test.txt", DATA / "splits" / f"{cohort}-patients.csv"
    test_cases = test_list.read_text().split()
    if not root.exists():
        sources = (
            sparse_copy(cohort, test_cases, folder / f"{root.name}-masks") if sparse else [DATA / cohort]
        )
        segladder("import", root, *sources, *(["--patients", patients] if patients.exists() else []))
    snapshot = Project.open(root).snapshot()
    return root, test_list, len(apart_from(test_cases, snapshot.labelled(), snapshot.groups))


def ladder(folder, cohort, sizes_of, *options, sparse=False):
    """The project, and the measured `study` on its fixed test cases. `sizes_of` takes the pool's size."""
    root, test_list, pool_size = imported(folder, cohort, sparse)
    sizes = ",".join(map(str, sizes_of(pool_size)))
    fixed = "--test-cases", test_list, "--sizes", sizes, "--no-leave-sites-out", "--workers", 1, "--json"
    return root, segladder("study", root, *fixed, *options)


def row(folder, cohort, start, sparse):
    root, study = ladder(folder, cohort, lambda pool: [pool], "--start", start, sparse=sparse)
    (run,) = study.json["runs"]
    name = f"{root.name} (held out)" if cohort in HELD_OUT else root.name
    by_label = ", ".join(f"{dice:.3f}" for dice in run["labels"].values())
    scores = f"{run['dice']:.3f}", GOALS[cohort], by_label
    counts = run["size"], len(run["test_cases"]), study.json["start"], f"{run['steps']:,}"
    return name, *counts, *scores, f"{study.cpu_s / 60:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cohorts", nargs="*", default=GOALS)
    parser.add_argument("--start", default="auto")
    parser.add_argument("--sparse", action="store_true")
    options = parser.parse_args()
    print(
        "| Cohort | Pool | Test | Start | Steps | Dice | Goal | By label | CPU minutes |\n" + "|---" * 9 + "|"
    )
    for cohort in options.cohorts:
        print(
            "|",
            " | ".join(map(str, row(options.folder, cohort, options.start, options.sparse))),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
