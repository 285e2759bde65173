"""GPU benchmarks. After `prepare`, each needs only what a training worker needs.

python -m tests.benchmarks.gpu prepare FOLDER            (on a full installation, with the hippocampus data)
python -m tests.benchmarks.gpu hippocampus|prostate-ladder|recipes|against-nnunet FOLDER [--devices D]
"""

import argparse
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.core.progress import no_progress
from engine.demo.running import COHORTS, add_phantoms
from engine.preprocessing.pipeline import prepare_image, spacing_zyx_mm, to_zyx
from engine.project.project import Project
from engine.runner.coordinator import run_study
from engine.runner.local_workers import Hardware, LocalPool
from engine.studies.design import design_study
from engine.studies.fingerprint import measure_pool
from engine.studies.plan import Plan
from engine.studies.planning import make_plan
from engine.studies.prepared import PreparedCase
from engine.studies.preparing import prepare_cases
from engine.studies.recipes import load_recipe
from engine.studies.request import StudyRequest
from engine.studies.runs import Job, Run
from engine.studies.study import Study
from engine.studies.subsets import Subset
from engine.studies.training_settings import TRAINING_REVISION
from tests.benchmarks.commands import DATA, segladder

# Each plan's name: its phantoms and its recipe.
PHANTOM_PLANS = {
    "fast": ("prostate", "fast"),
    "prostate": ("prostate", "prostate"),
    "ms-brain": ("brain", "ms-brain"),
}


def prepare(options):
    """Leaves the hippocampus study with its prepared arrays, and the plans for the phantoms."""
    splits, folder = DATA / "splits", options.folder
    segladder("import", folder, DATA / "hippocampus", "--patients", splits / "hippocampus-patients.csv")
    project = Project.open(folder)
    test = tuple((splits / "hippocampus-test.txt").read_text().split())
    study = design_study(
        project, StudyRequest(test_cases=test, repeats=3, steps=options.steps, plan_for=options.plan_for)
    ).store()
    prepare_cases(study, study.record.cases, no_progress)
    shutil.rmtree(folder / "cases")
    for name, (cohort, recipe) in PHANTOM_PLANS.items():
        with tempfile.TemporaryDirectory() as scratch:
            add_phantoms(phantoms := Project.open_or_create(Path(scratch)), COHORTS[cohort], 16)
            record = design_study(phantoms, StudyRequest(network=recipe, sizes=(2,))).record
            pool = list(map(phantoms.case, record.split.pool))
            fingerprint = measure_pool(phantoms.snapshot(), pool, record.channels, record.labels, no_progress)
            plan = make_plan(fingerprint, record.recipe, 320, options.plan_for)
            plan = plan.model_copy(update={"steps": options.steps or plan.steps})
            (folder / f"{name}.json").write_text(plan.model_dump_json())


def hippocampus(options, scratch):
    """Seven sizes three times, with the pilot run."""
    study = Study.open(Project.open(Path(shutil.copytree(options.folder, scratch / "project"))))
    started_s = time.perf_counter()
    with LocalPool(Hardware(options.workers, options.devices)) as pool:
        study = run_study(study, pool)
        print(
            f"{time.perf_counter() - started_s:.0f} s with {pool.description}; {study.record.training_length}"
        )
    for run, result in study.results():
        print(run.size, run.repeat, result.dice(), result.device)


def prostate_ladder(options, scratch):
    """The prostate paper's twelve sizes with the fast recipe, on 400 phantoms. Making them is not timed."""
    plan, cases = phantom_cases(options, "fast", 400, scratch)
    jobs = [
        job_for(plan, cases[:size], cases[320:], 1, scratch)
        for size in load_recipe("prostate").protocol.sizes
    ]
    started_s = time.perf_counter()
    with LocalPool(Hardware(options.workers, options.devices)) as pool:
        pool.open(1)
        for future in [pool.submit("run_job", job) for job in jobs]:
            future.result()
        print(f"{time.perf_counter() - started_s:.0f} s with {pool.description}; {plan.steps} steps a run")
    for job in jobs:
        print(job.run.size, job.run.result().dice())


def recipes(options, scratch):
    """Steps a second for each recipe, one run on the device."""
    with LocalPool(Hardware(1, options.devices)) as pool:
        pool.open(1)
        for name, (cohort, _) in PHANTOM_PLANS.items():
            plan, cases = phantom_cases(options, name, 4, scratch / name)
            job = job_for(plan, cases, cases[:1], len(COHORTS[cohort].label_names), scratch)
            timing = pool.submit("time_job", job).result()
            print(f"{name}: {1 / timing.step_s:.2f} steps a second on {timing.device}")


def against_nnunet(options, scratch):
    from tests.benchmarks.nnunet_network import time_to_equal_dice

    study = Study.open(Project.open(options.folder))
    record = study.record
    job = study.job(study.make_run(Subset(1, record.orders[0][:32], record.split.scored), 1))
    time_to_equal_dice(job, options.devices, scratch, options.nnunet_updates)


def phantom_cases(options, name, count, scratch):
    plan = Plan.model_validate_json((options.folder / f"{name}.json").read_text())

    def make(number):
        channels, mask = COHORTS[PHANTOM_PLANS[name][0]].make_case(np.random.default_rng(number))
        case, grid = PreparedCase(scratch / str(number)), channels[0].grid
        truth = to_zyx(replace(channels[0], voxels=mask))
        case.write(prepare_image(channels, plan.preprocessing), truth, spacing_zyx_mm(grid), 255)
        return case

    with ThreadPoolExecutor() as threads:
        return plan, tuple(threads.map(make, range(count)))


def job_for(plan, train, test, label_count, scratch):
    train_ids, test_ids = (tuple(case.stem.name for case in cases) for cases in (train, test))
    run = Run(len(train), 1, plan.steps, 0, train_ids, test_ids, scratch / f"run{len(train)}", "phantoms")
    return Job(
        run, plan, TRAINING_REVISION, tuple((own,) for own in range(1, label_count + 1)), 1, train, (), test
    )


BENCHMARKS = {
    "hippocampus": hippocampus,
    "prostate-ladder": prostate_ladder,
    "recipes": recipes,
    "against-nnunet": against_nnunet,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["prepare", *BENCHMARKS])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--devices", default="cuda:0")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--steps", type=int, help="for prepare: shortens every run, to try the scripts out")
    parser.add_argument("--plan-for", default="gpu", help="for prepare: cpu or gpu")
    parser.add_argument("--nnunet-updates", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.benchmark == "prepare":
        prepare(arguments)
    else:
        with tempfile.TemporaryDirectory() as name:
            BENCHMARKS[arguments.benchmark](arguments, Path(name))
