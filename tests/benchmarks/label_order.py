"""Labels a real cohort in the model's order and at random, and scores both on the same test cases.

python -m tests.benchmarks.label_order DATA WORK [--seeds 0,1,2] [--sizes 6,12,24] [--steps 200]

Both orders begin with the same random cases. The published masks stand in for the reader.
"""

import argparse
import shutil
import statistics
from pathlib import Path

import numpy as np

from engine.assist.active_learning import choose_batch
from engine.project.project import Project
from engine.runner.coordinator import run_study
from engine.runner.local_workers import Hardware, LocalPool
from engine.studies.request import StudyRequest
from engine.studies.study import Study, delete_study
from engine.workflows.studies import study_for
from tests.benchmarks.review_queue import case_ids, patients_of, read_case

COHORT = "hippocampus"


def first_project(data, folder, test_cases, size, seed):
    patients = patients_of(data, COHORT)
    tested = {patients[case] for case in test_cases}
    pool = [case for case in case_ids(data, COHORT) if patients[case] not in tested]
    labelled = {*test_cases, *np.random.default_rng(seed).permutation(pool)[:size]}
    project = Project.open_or_create(folder)
    for case in (*pool, *test_cases):
        images, mask = read_case(data, COHORT, case)
        # Random batches follow the patients' codes, so each seed gets its own.
        project.add_case(case, f"{seed}-{patients[case]}", images, mask if case in labelled else None)
    return project


def dice_of(project, pool, size, **asked):
    for earlier in Study.all(project):  # so that the next batch is chosen by the newest model
        delete_study(earlier)
    study = study_for(project, StudyRequest(sizes=(size,), **asked), pool)
    return run_study(study.store(), pool).results()[0][1].dice()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--sizes", default="6,12,24")
    parser.add_argument("--steps", type=int, default=200)
    asked = parser.parse_args()
    first, *sizes = map(int, asked.sizes.split(","))
    test_cases = tuple((asked.data / "splits" / f"{COHORT}-test.txt").read_text().split())
    gains = {size: [] for size in sizes}
    with LocalPool(Hardware(workers=1)) as pool:
        for seed in map(int, asked.seeds.split(",")):
            design = {"test_cases": test_cases, "steps": asked.steps, "seed": seed}
            start = first_project(asked.data, asked.work / f"start-{seed}", test_cases, first, seed)
            print(f"seed {seed}, {first} cases: {dice_of(start, pool, first, **design):.4f}", flush=True)
            scores = {}
            for order in ("random", "model"):
                project = Project.open(shutil.copytree(start.root, asked.work / f"{order}-{seed}"))
                for labelled, size in zip([first, *sizes], sizes, strict=False):
                    for case in choose_batch(project, order, size - labelled).cases:
                        project.save_mask(case, read_case(asked.data, COHORT, case)[1], "imported", None)
                    scores[order, size] = dice_of(project, pool, size, **design)
                    print(f"seed {seed}, {size} cases, {order}: {scores[order, size]:.4f}", flush=True)
            for size in sizes:
                gains[size].append(scores["model", size] - scores["random", size])
    for size, found in gains.items():
        print(f"{size} cases: the model's order gains {statistics.fmean(found):+.4f} on average")


if __name__ == "__main__":
    main()
