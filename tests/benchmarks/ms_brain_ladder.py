"""The MS paper's network on the brain phantom, shortened to fit a CPU core.

    python tests/benchmarks/ms_brain_ladder.py PROJECT [--fast-steps N]

It trains for 10 epochs instead of 500, on crops instead of whole slices, and segments whole slices.
With --fast-steps, `fast` is trained on the largest size's cases instead. Both print their CPU time.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from engine.cli.study_output import print_study
from engine.core.progress import no_progress
from engine.demo.brain_phantom import BRAIN
from engine.demo.running import add_phantoms
from engine.project.project import Project
from engine.runner.coordinator import run_study
from engine.runner.local_workers import Hardware, LocalPool
from engine.studies.design import design_study
from engine.studies.preparing import prepare_cases
from engine.studies.request import StudyRequest
from engine.studies.study import Study
from engine.training.hardware import configure
from engine.training.trainer import Trainer

SIZES = (1, 2, 4)
EPOCHS = 10
CROP_ZYX = (1, 32, 32)


def train_on_crops(study):
    """The study then finds the weights there, and only scores them."""
    plan = study.record.plan
    cropped = plan.model_copy(update={"tiling": plan.tiling.model_copy(update={"patch_zyx": CROP_ZYX})})
    prepare_cases(study, study.record.cases, no_progress)
    for run in study.runs:
        if not run.weights_path.exists():
            Trainer(replace(study.job(run), plan=cropped), configure("cpu", 1)).train()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--fast-steps", type=int)
    arguments = parser.parse_args()
    project = Project.open_or_create(arguments.project)
    add_phantoms(project, BRAIN, 16)
    network = "fast" if arguments.fast_steps else "ms-brain"
    request = StudyRequest(
        name=network,
        protocol="ms-brain",
        network=network,
        sizes=SIZES[-1:] if arguments.fast_steps else SIZES,
        repeats=1,
        test_share=6 / 16,
        steps=arguments.fast_steps,
        target=0.85,
    )
    if not Study.exists(project, network):
        study = design_study(project, request)
        plan = study.record.plan
        if network == "ms-brain":
            plan = plan.model_copy(update={"training": plan.training.model_copy(update={"epochs": EPOCHS})})
        study.changed(plan=plan).with_length_reset().store()
    if network == "ms-brain":
        train_on_crops(Study.open(project, network))
    with LocalPool(Hardware(1, None)) as pool:
        print_study(run_study(Study.open(project, network), pool), False)
    print(f"CPU time: {sum(os.times()[:4]):.0f} s")


if __name__ == "__main__":
    main()
