"""The training code gives the numbers that it gave when `TRAINING_REVISION` was last raised.

If this fails, runs from before and after the change do not belong on one curve. Raise the revision, and
put the new losses here.
"""

from dataclasses import replace

import pytest
import torch

from engine.core.errors import UserError
from engine.core.progress import no_progress
from engine.studies.design import design_study
from engine.studies.preparing import prepare_cases
from engine.studies.request import StudyRequest
from engine.studies.training_settings import TRAINING_REVISION
from engine.training import hardware, optimisers
from engine.training.jobs import run_job
from engine.training.trainer import Trainer
from tests.cohorts import blob_project

REVISION = 3
# Of the first steps on four blobs, in float32.
LOSSES = {
    "fast": [1.6383, 1.3787, 1.2656, 1.088, 1.0064, 0.7823, 0.6572, 0.6355, 0.553, 0.4702],
    "ms-brain": [0.7018, 0.6828, 0.6339],
    "prostate": [1.2068, 1.163, 1.1728, 1.1428, 1.1091],
}


@pytest.mark.parametrize("network", LOSSES)
def test_the_first_losses_are_those_of_this_revision(tmp_path, monkeypatch, network):
    for module in (hardware, optimisers):
        monkeypatch.setattr(module, "fast_dtype", lambda device: torch.float32)
    study = design_study(
        blob_project(tmp_path), StudyRequest(network=network, sizes=(4,), steps=2000, test_share=0.2)
    )
    prepare_cases(study, study.record.cases, no_progress)
    trainer = Trainer(study.job(study.runs[0]), hardware.configure("cpu", 1))
    for step in range(len(LOSSES[network])):
        trainer.step(step)
    losses = trainer._history[: len(LOSSES[network]), 0].tolist()
    # Processors round differently, which moves the fourth decimal.
    assert (TRAINING_REVISION, losses) == (REVISION, pytest.approx(LOSSES[network], abs=0.003))


def test_a_worker_refuses_a_job_for_other_training_code(tmp_path):
    study = design_study(blob_project(tmp_path), StudyRequest(sizes=(4,), steps=1))
    with pytest.raises(UserError, match="other training code"):
        run_job("cpu", replace(study.job(study.runs[0]), training_revision=TRAINING_REVISION + 1))
