"""Spoils a tenth of a cohort's masks, and counts how many of them the review puts near the top.

python tests/benchmarks/review_queue.py DATA WORK hippocampus|prostate [--seeds 0,1,2] [--workers N]

The projects stay in WORK, so a second run ranks them again without training.
"""

import argparse
import csv
import resource
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

from engine.imaging.io.reading import one_source, read_mask, read_scan
from engine.project.project import Project
from engine.project.records import Channel
from engine.runner.local_workers import Hardware

MOST_CASES = 100


def shifted(mask, random):
    return np.roll(mask, random.choice([-2, 2]), axis=random.integers(3))


def swapped(mask, random):
    return np.array([0, 2, 1], mask.dtype)[mask]


def skipped(mask, random):
    """Two neighbouring slices, anywhere but at the structure's ends."""
    first = random.choice(np.flatnonzero(mask.any(axis=(0, 1)))[1:-2])
    mask = mask.copy()
    mask[:, :, first : first + 2] = 0
    return mask


def grown(mask, random):
    """By one voxel."""
    return np.where(
        mask, mask, ndimage.grey_dilation(mask, footprint=ndimage.generate_binary_structure(3, 1))
    )


def missing(mask, random):
    return mask * (mask != random.integers(1, mask.max() + 1))


def case_ids(data, cohort):
    return sorted(path.name.removesuffix(".nii.gz") for path in (data / cohort).glob("labels*/*.nii.gz"))


def patients_of(data, cohort):
    table = data / "splits" / f"{cohort}-patients.csv"
    return dict(csv.reader(table.read_text().splitlines())) if table.exists() else {}


def read_case(data, cohort, case_id):
    image, labels = sorted((data / cohort).glob(f"*/{case_id}.nii.gz"))
    scan = read_scan(one_source(image)).volumes[0]
    mask = read_mask(one_source(labels), scan.grid).volume.voxels
    return [(Channel(name="image", grid=scan.grid), scan.voxels)], mask


def spoiled_project(data, folder, cohort, seed):
    """The project, and how each spoiled case was spoiled."""
    random = np.random.default_rng(seed)
    chosen = random.permutation(case_ids(data, cohort))[:MOST_CASES].tolist()
    # With one label there is nothing to swap.
    ways = [shifted, swapped if cohort == "hippocampus" else shifted, skipped, grown, missing]
    spoiled = {case: ways[number % 5] for number, case in enumerate(chosen[: len(chosen) // 10])}
    project, patients = Project.open_or_create(folder), patients_of(data, cohort)
    for case in chosen:
        if not project.has_case(case):
            images, mask = read_case(data, cohort, case)
            mask = spoiled[case](mask, random) if case in spoiled else mask
            project.add_case(case, patients.get(case, case), images, mask)
    return project, spoiled


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def main():
    from engine.assist.label_quality import review_masks

    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cohort")
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--workers", type=int)
    asked = parser.parse_args()
    for seed in map(int, asked.seeds.split(",")):
        project, spoiled = spoiled_project(
            asked.data, asked.work / f"{asked.cohort}-{seed}", asked.cohort, seed
        )
        started_s, started_cpu_s = time.monotonic(), cpu_seconds()
        entries = review_masks(project, Hardware(asked.workers)).entries
        top = -(-15 * len(entries) // 100)
        print(
            f"seed {seed}: {sum(entry.id in spoiled for entry in entries[:top])} of {len(spoiled)} spoiled "
            f"in the first {top} of {len(entries)}; {sum(entry.is_suspect for entry in entries)} suspects; "
            f"{time.monotonic() - started_s:.0f} s, {cpu_seconds() - started_cpu_s:.0f} s of CPU"
        )
        for rank, entry in enumerate(entries, start=1):
            if rank <= top or entry.id in spoiled:
                way = spoiled[entry.id].__name__ if entry.id in spoiled else "-"
                print(f"{rank:4} {entry.id:18} {way:8} {entry.score:5.1f}  {entry.reason}", flush=True)


if __name__ == "__main__":
    main()
