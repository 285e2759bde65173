"""Near copies: how many altered copies of real scans are found, who else is joined, and what it costs.

python -m tests.benchmarks.near_copies [--cohorts NAME...] [--sizes N...]
"""

import argparse
import csv
import itertools
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from engine.imaging.io.nifti import read_nifti
from engine.project.project import Project
from tests.altered_copies import ALTERATIONS, add_scan, altered, person, volume
from tests.conftest import SHARED_DATA

COHORTS = {
    "hippocampus": "imagesTr/*.nii.gz",
    "prostate": "images/*.nii.gz",
    "glioma": "images/*.nii.gz",
    "infarct": "images/*.nii.gz",
    "head-neck-ct": "images/*.nii.gz",
    "ms-lesions": "*/FLAIR*.nii.gz",
    "chest-xray": "images/*.png",
    "breast-us": "*[0-9].png",
    "polyps": "images/*.jpg",
    "blood-cells": "images/*.jpg",
}
COPIES_OF_EACH_KIND = 5


def read(path):
    if path.suffix == ".gz":
        return read_nifti(path).volumes[0]
    return volume(np.asarray(Image.open(path).convert("RGB"))[..., :1].transpose(1, 0, 2))


def joined_pairs(groups):
    return {
        (one, other)
        for one, other in itertools.combinations(sorted(groups), 2)
        if groups[one] == groups[other]
    }


def real_cohort(name, folder):
    project, random = Project.open_or_create(folder), np.random.default_rng(1)
    paths = sorted((SHARED_DATA / name).glob(COHORTS[name]))
    scans = {path.parent.name if name == "ms-lesions" else path.name.split(".")[0]: path for path in paths}
    for case, path in scans.items():
        add_scan(project, case, read(path))
    as_published = project.snapshot().groups
    copies = {}
    originals = itertools.cycle(random.permutation(list(scans)).tolist())
    for number, steps in enumerate(ALTERATIONS * COPIES_OF_EACH_KIND):
        original = next(originals)
        copies[f"zz{number}"] = original, steps
        add_scan(project, f"zz{number}", altered(read(scans[original]), steps, random))
    groups = project.snapshot().groups
    missed = Counter(steps for copy, (original, steps) in copies.items() if groups[copy] != groups[original])
    pairs = joined_pairs(as_published)
    by_copies = joined_pairs({case: groups[case] for case in scans}) - pairs
    print(f"{name}: {len(copies) - missed.total()} of {len(copies)} copies found; missed {dict(missed)}")
    print(
        f"  {len(pairs)} pairs among its {len(scans)} own scans {sorted(pairs)[:3]}; {len(by_copies)} more "
        f"through copies"
    )
    if name == "breast-us":
        with (SHARED_DATA / "splits/breast-us-patients.csv").open() as file:
            listed = joined_pairs({row["case"]: row["patient"] for row in csv.DictReader(file)})
        print(f"  {len(listed & pairs)} of the {len(listed)} pairs in its table of look-alikes")


def scaling(size, folder):
    """One scan in 50 is a copy."""
    project, random = Project.open_or_create(folder), np.random.default_rng(0)
    for number in range(size):
        scan = person(number) if number % 50 != 49 else altered(person(number - 1), ALTERATIONS[-1], random)
        add_scan(project, f"c{number:05}", scan)
    seconds = []
    for call in ("first", "again", "after one import"):
        if call == "after one import":
            add_scan(project, "late", person(size))
        snapshot, start_s = project.snapshot(), time.process_time()
        groups = snapshot.groups
        seconds.append(f"{call} {time.process_time() - start_s:.2f} s")
    joins = [(case, group) for case, group in groups.items() if case != group]
    right = sum(int(case[1:]) % 50 == 49 and int(case[1:]) - 1 == int(group[1:]) for case, group in joins)
    print(
        f"{size} phantoms: {right} of {size // 50} found, {len(joins) - right} false; CPU "
        f"{', '.join(seconds)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", nargs="*", default=list(COHORTS))
    parser.add_argument("--sizes", nargs="*", type=int, default=[500, 5000])
    options = parser.parse_args()
    for job, subjects in ((real_cohort, options.cohorts), (scaling, options.sizes)):
        for subject in subjects:
            with tempfile.TemporaryDirectory() as scratch:
                job(subject, Path(scratch))
