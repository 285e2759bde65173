"""What a worker can be asked to do. Each function takes the name of its device first."""

import time
from typing import Any

import numpy as np
import torch

from engine.core import UserError
from engine.storage import replacing
from engine.studies import TRAINING_REVISION, Job, RunResult, Timing, pack_classes, scored_training_count
from engine.training.features import encoding_cost
from engine.training.hardware import available_devices, configure, describe, device_failures, memory_errors
from engine.training.networks.segmenter import place
from engine.training.scoring import score_case, scoring_seconds
from engine.training.self_training import train
from engine.training.trainer import Diverged, Trainer
from engine.training.weights import load_network

_TRIAL_WARM_UP_STEPS = 4
_TRIAL_S = 1.5


def list_devices(device_name: str) -> list[str]:
    return available_devices()


def try_devices(device_name: str) -> dict[str, str]:
    return device_failures()


@memory_errors()
def run_job(device_name: str, job: Job) -> None:
    """Trains unless the weights are there already, scores, and writes the result last."""
    if job.training_revision != TRAINING_REVISION:
        raise UserError("The worker has other training code than the study. Install one segladder for both.")
    started_s = time.monotonic()
    device, run = configure(device_name, job.threads), job.run
    try:
        if not run.weights_path.exists():
            started_s -= train(job, device)
        (overlaps, training_overlaps), failure = _score(job, device), None
    except Diverged as error:
        overlaps, training_overlaps, failure = {}, {}, str(error)
    seconds = time.monotonic() - started_s
    result = RunResult(
        overlaps=overlaps,
        training_overlaps=training_overlaps,
        seconds=seconds,
        device=describe(device),
        failure=failure,
        training_revision=TRAINING_REVISION,
    )
    result.write(run.result_path)


@memory_errors()
def time_job(device_name: str, job: Job) -> Timing:
    """Trains for a few seconds and estimates the time to score a case, storing nothing."""
    trainer = Trainer(job, device := configure(device_name, job.threads))
    trainer.step(0)  # it loads libraries, which alone can outlast the trial
    trainer.wait()
    started_s, steps, timed_from = time.monotonic(), 0, 0
    while steps == timed_from or time.monotonic() - started_s < _TRIAL_S:
        trainer.step(steps % job.run.steps)
        steps += 1
        # The first steps are slow, unless a step is so long that it hardly matters.
        if steps == _TRIAL_WARM_UP_STEPS and not timed_from:
            trainer.wait()
            started_s, timed_from = time.monotonic(), steps
    trainer.wait()
    step_s = (time.monotonic() - started_s) / (steps - timed_from)
    # Only the last counts: the first also loads libraries.
    *_, scoring_s = (scoring_seconds(trainer.network.eval(), case, job) for case in job.test)
    weights_bytes = sum(tensor.nbytes for tensor in trainer.network.state_dict().values())
    return Timing(step_s, scoring_s, weights_bytes, describe(device))


@memory_errors()
def time_encoding(device_name: str, job: Job) -> tuple[float, int]:
    """The seconds and bytes that the pretrained features of one view of a case take."""
    return encoding_cost(job.train[0], job.plan, configure(device_name, job.threads))


def export_onnx(device_name: str, *arguments: Any) -> None:
    """Runs `write_model`, importing onnx only then."""
    from engine.training.onnx_export import write_model

    write_model(*arguments)


def export_prompt_network(device_name: str, *arguments: Any) -> None:
    """Runs `write_prompt_network`, importing transformers only then."""
    from engine.training.prompt_export import write_prompt_network

    write_prompt_network(*arguments)


def _score(job: Job, device: torch.device) -> tuple[dict[str, Any], dict[str, Any]]:
    run = job.run
    network = place(load_network(job.plan, job.label_count, run.weights_path), device)
    overlaps, predictions = {}, dict[str, Any]()
    for index, (case_id, case) in enumerate(zip(run.test_cases, job.test, strict=True)):
        classes, overlaps[case_id] = score_case(network, case, job)
        predictions |= pack_classes(classes, prefix=f"{index}_")
    with replacing(run.predictions_path) as temporary:
        np.savez_compressed(temporary, **predictions)
    count = scored_training_count(run.size, len(job.test)) if run.repeat else 0
    own = zip(run.train_cases[:count], job.train, strict=False)
    return overlaps, {case_id: score_case(network, case, job)[1] for case_id, case in own}
