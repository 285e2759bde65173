"""Whether the MS paper's network learns lesions, in a run that is shortened to fit a CPU core.

    python -m tests.benchmarks.ms_brain phantoms|glioma [--steps N] [--crop VOXELS]

It trains on square crops instead of whole slices, without the MS preprocessing, and is scored on whole scans.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from engine.core.progress import no_progress
from engine.demo.brain_phantom import BRAIN
from engine.demo.running import add_phantoms
from engine.project.project import Project
from engine.studies.design import design_study
from engine.studies.preparing import prepare_cases
from engine.studies.request import StudyRequest
from engine.training.hardware import configure
from engine.training.jobs import run_job
from engine.training.trainer import Trainer
from tests.benchmarks.commands import DATA, segladder

TEST_CASES = 6


def phantoms(root):
    add_phantoms(Project.open_or_create(root), BRAIN, 16 + TEST_CASES)
    return {"sizes": (16,), "test_share": TEST_CASES / (16 + TEST_CASES)}


def glioma(root):
    segladder("import", root, DATA / "glioma")
    test_cases = (DATA / "splits" / "glioma-test.txt").read_text().split()
    return {"sizes": (64,), "test_cases": test_cases[:: len(test_cases) // TEST_CASES][:TEST_CASES]}


def main(root, options):
    split = {"phantoms": phantoms, "glioma": glioma}[options.cohort](root)
    study = design_study(Project.open(root), StudyRequest(network="ms-brain", steps=options.steps, **split))
    (run,), plan = study.runs, study.record.plan
    prepare_cases(study, (*run.train_cases, *run.test_cases), no_progress)
    tiling = plan.tiling.model_copy(update={"patch_zyx": (1, options.crop, options.crop)})
    job, started_s = study.job(run), time.process_time()
    Trainer(replace(job, plan=plan.model_copy(update={"tiling": tiling})), configure("cpu", 1)).train()
    print(f"{run.steps} steps on {run.size} cases took {time.process_time() - started_s:.0f} s of CPU")
    run_job("cpu", job)  # it finds the weights there, and only scores them
    for index, label in enumerate(study.record.labels):
        print(f"{label.name}: Dice {run.result().dice(index):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", choices=["phantoms", "glioma"])
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--crop", type=int, default=32)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "project"), parser.parse_args())
