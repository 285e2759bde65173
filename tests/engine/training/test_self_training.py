from dataclasses import replace

import numpy as np
import pytest
import torch

from engine.studies.planning import with_self_training
from engine.studies.training_settings import SelfTraining
from engine.training import self_training
from engine.training.jobs import run_job
from engine.training.sampling import Sampler
from engine.training.trainer import Trainer
from tests.engine.training.test_gpu import box_job


@pytest.mark.slow
def test_a_student_learns_from_the_teachers_masks_and_never_from_the_stored_ones(tmp_path, monkeypatch):
    job = box_job(tmp_path, steps=80)
    boxes = {scan.stem: scan.truth()[0] for scan in job.train[1:]}
    for scan in job.train[1:]:
        scan.write(np.array(scan.voxels()[:-1]), 1 - boxes[scan.stem], np.ones(3), unknown_class=2)
    seen = []

    class Watched(Trainer):
        def __init__(self, job, device):
            super().__init__(job, device)
            seen.append([(case.pseudo_labelled_from, case.truth()[0]) for case in job.train])

    monkeypatch.setattr(self_training, "Trainer", Watched)
    job = replace(job, plan=with_self_training(job.plan), train=job.train[:1], unlabelled=job.train[1:])
    run_job("cpu", job)
    assert list(map(len, seen)) == [1, 3, 3]
    for original, mask in seen[-1][1:]:
        assert 2 * (mask & boxes[original]).sum() / (mask.sum() + boxes[original].sum()) > 0.7
    assert job.run.result().dice() > 0.8
    assert not (job.run.folder / "teachers").exists()


def test_a_teacher_is_augmented_as_strongly_as_its_longer_run(tmp_path, monkeypatch):
    job, strengths = box_job(tmp_path, steps=2000), []

    def batch(sampler, step, strength, need):
        strengths.append(strength)
        raise KeyboardInterrupt

    monkeypatch.setattr(Sampler, "batch", batch)
    job = replace(job, plan=with_self_training(job.plan), train=job.train[:1], unlabelled=job.train[1:])
    with pytest.raises(KeyboardInterrupt):
        self_training.train(job, torch.device("cpu"))
    assert (job.run.folder / "teachers").exists()
    assert strengths == [1]


def test_a_third_of_the_patches_come_from_labelled_cases(tmp_path):
    job = box_job(tmp_path)
    copies = [replace(job.train[1], pseudo_labelled_from=job.train[1].stem)] * 40
    sampler = Sampler(
        [*job.train[:2], *copies], with_self_training(job.plan), ((1,),), 0, torch.device("cpu")
    )
    drawn = np.array([sampler._case_at(position) for position in range(600)])
    assert (drawn < 2).sum() == 200
    assert len(set(drawn)) == 42


def test_expected_dice_is_that_of_the_probabilities():
    foreground = np.array([255, 204, 51, 0], np.uint8).reshape(1, 1, 4)
    probabilities, classes = np.stack([255 - foreground, foreground]), (foreground > 127).astype(np.uint8)
    assert self_training.expected_dice(probabilities, classes) == pytest.approx(2 * 1.8 / (2 + 2))
    assert self_training.expected_dice(probabilities, 0 * classes) == 0


@pytest.mark.parametrize(("size", "available", "taken"), [(8, 100, 60), (8, 8, 8), (8, 7, 0), (61, 500, 0)])
def test_a_run_takes_unlabelled_scans_only_if_they_outnumber_its_cases(size, available, taken):
    assert SelfTraining(most_scans=60).scans_for(size, available) == taken
