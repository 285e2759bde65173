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

REVISION = 1
# Of the first steps on four blobs, in float32, as release 0.1.0 gives them.
LOSSES = {
    "fast": [1.5132, 1.5516, 1.3215, 1.184, 1.1962, 0.9125, 0.7205, 0.7386, 0.9403, 0.6239],
    "ms-brain": [0.6561, 0.6935, 0.6433],
    "prostate": [1.2068, 1.163, 1.1728, 1.1428, 1.1091],
}


@pytest.mark.parametrize("network", LOSSES)
def test_the_first_losses_are_those_of_this_revision(tmp_path, monkeypatch, network):
    for module in (hardware, optimisers):
        monkeypatch.setattr(module, "fast_dtype", lambda device: torch.float32)
    study = design_study(blob_project(tmp_path), StudyRequest(network=network, sizes=(4,), steps=2000))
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
