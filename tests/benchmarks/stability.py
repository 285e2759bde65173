"""Whether the answer hangs on the split: the same 60 hippocampus cases, renamed and reseeded five times.

    python -m tests.benchmarks.stability FOLDER [--steps N]

The target is the Dice that 24 cases give, read off the mean of the five curves. FOLDER keeps the projects, so
a run that is done is not repeated.
"""

import argparse
import csv
import random
from pathlib import Path
from statistics import median

import numpy as np

from tests.benchmarks.against_nnunet import SPLITS, link
from tests.benchmarks.commands import DATA, segladder

CASES, TARGET_SIZE, SEEDS = 60, 24, range(1, 6)


def renamed_project(folder, seed):
    project, source = folder / f"project{seed}", folder / f"cases{seed}"
    if project.exists():
        return project
    rows = list(csv.DictReader((SPLITS / "hippocampus-patients.csv").read_text().splitlines()))[:CASES]
    originals = sorted({row[column] for row in rows for column in ("case", "patient")})
    numbers = dict(zip(originals, random.Random(seed).sample(range(100, 1000), len(originals)), strict=True))
    lines = ["case,patient"]
    for row in rows:
        case = f"scan{numbers[row['case']]}"
        for kind in ("imagesTr", "labelsTr"):
            link(DATA / "hippocampus" / kind / f"{row['case']}.nii.gz", source / kind / f"{case}.nii.gz")
        lines.append(f"{case},subject{numbers[row['patient']]}")
    (table := folder / f"patients{seed}.csv").write_text("\n".join(lines))
    segladder("import", project, source, "--patients", table)
    return project


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, help="by default, pilot runs find them")
    options = parser.parse_args()
    projects, curves = [renamed_project(options.folder, seed) for seed in SEEDS], []
    for seed, project in zip(SEEDS, projects, strict=True):
        design = "--seed", seed, "--start", "scratch", *(("--steps", options.steps) if options.steps else ())
        study = segladder("study", project, "--name", "s", *design, "--workers", 1, "--json")
        curves.append({point["size"]: point["score"] for point in study.json["curve"]})
        print(
            f"Seed {seed}, {study.cpu_s:.0f} s of CPU:",
            *(f"{n}: {dice:.4f}" for n, dice in curves[-1].items()),
            flush=True,
        )
    target = np.mean(
        [np.interp(np.log(TARGET_SIZE), np.log(list(each)), list(each.values())) for each in curves]
    )
    answers = [
        segladder("study", each, "--name", "s", "--target", f"{target:.4f}", "--json").json["required"]
        for each in projects
    ]
    print(f"Target {target:.4f}:", *answers, sep="\n")
    sizes = [each["size"] or np.inf for each in answers]
    holding = sum((each["low"] or 0) <= median(sizes) <= (each["high"] or np.inf) for each in answers)
    print(
        f"Largest over smallest: {max(sizes) / min(sizes):.2f}. {holding} ranges hold the median, "
        f"{median(sizes)}."
    )


if __name__ == "__main__":
    main()
