"""Self-training (Yang et al. 2022): a teacher's surest masks of unlabelled scans join a run's cases."""

import math
import shutil
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from engine.preprocessing import finish_classes
from engine.studies import TEACHERS_FOLDER, Job, Plan, PreparedCase
from engine.training.features import VIEWS
from engine.training.networks.segmenter import place
from engine.training.scoring import case_probabilities
from engine.training.trainer import Trainer
from engine.training.weights import load_network


def train(job: Job, device: torch.device) -> float:
    """Trains a job's network, after its teachers if it has unlabelled scans. Gives the time spent earlier."""
    teachers_folder, cases = job.run.folder / TEACHERS_FOLDER, job.train
    if (settings := job.plan.self_training) and job.unlabelled:
        share = settings.teacher_share / len(settings.kept_shares)
        steps, plan = math.ceil(job.run.steps * share), _teacher_plan(job.plan, share)
        for number, kept_share in enumerate(settings.kept_shares):
            run = replace(job.run, folder=teachers_folder / str(number), steps=steps)
            teacher = replace(job, run=run, plan=plan, train=cases, test=job.unlabelled)
            cases = (*job.train, *_pseudo_labelled(teacher, kept_share, device))
    trainer = Trainer(replace(job, train=cases), device)
    trainer.train()
    shutil.rmtree(teachers_folder, ignore_errors=True)
    return trainer.earlier_s


def _teacher_plan(plan: Plan, steps_share: float) -> Plan:
    """The plan for a teacher that has this share of a run's steps."""
    if plan.network.encoder:  # the views of each scan stand in for test-time augmentation
        plan = plan.model_copy(
            update={"tiling": plan.tiling.model_copy(update={"test_time_augmentation": None})}
        )
    if (augmentation := plan.training.augmentation) is None:
        return plan
    # As strong as the run's own: a teacher has so few cases that even its short training overfits.
    steps = math.ceil(augmentation.full_strength_steps * steps_share)
    augmentation = augmentation.model_copy(update={"full_strength_steps": steps})
    return plan.model_copy(
        update={"training": plan.training.model_copy(update={"augmentation": augmentation})}
    )


def _pseudo_labelled(teacher: Job, kept_share: float, device: torch.device) -> list[PreparedCase]:
    """Copies of the scans that the teacher is surest of, with its masks, in their own order."""
    run, plan = teacher.run, teacher.plan
    if not run.weights_path.exists():
        Trainer(teacher, device).train()
    network = place(load_network(plan, teacher.label_count, run.weights_path), device)
    copies, certainties = [], []
    encoder = plan.network.encoder
    view_counts = encoder.view_counts(len(teacher.test)) if encoder else [1] * len(teacher.test)
    for number, (scan, view_count) in enumerate(zip(teacher.test, view_counts, strict=True)):
        # One prediction is sure even of its mistakes. Where views disagree, their mean is not.
        total = sum(
            case_probabilities(network, scan, teacher, view).astype(np.uint16) for view in VIEWS[:view_count]
        )
        probabilities = np.rint(total / view_count).astype(np.uint8)
        _, z, y, x = probabilities.shape
        classes = finish_classes(probabilities, (z, y, x), plan.preprocessing)
        copy = PreparedCase(run.folder / str(number), pseudo_labelled_from=scan.stem)
        spacing_zyx_mm = np.array(plan.preprocessing.spacing_zyx_mm)
        copy.write(scan.voxels()[:-1], classes, spacing_zyx_mm, teacher.label_count + 1)
        copies.append(copy)
        certainties.append(expected_dice(probabilities, classes))
    surest = np.argsort(certainties, kind="stable")[::-1][: math.ceil(kept_share * len(copies))]
    return [copies[index] for index in sorted(surest) if certainties[index] > 0]


def expected_dice(probabilities: NDArray[np.uint8], classes: NDArray[np.uint8]) -> float:
    """The Dice that a mask would have if its probabilities were true, all structures pooled; 0 if empty."""
    found = classes > 0
    shared = np.take_along_axis(probabilities, classes[None], axis=0)[0][found].sum(dtype=np.int64)
    total = 255 * np.count_nonzero(found) + (255 - probabilities[0]).sum(dtype=np.int64)
    return float(2 * shared / total) if shared else 0
