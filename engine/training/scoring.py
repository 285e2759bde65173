"""Scores a network through the same windows and postprocessing that `segment` uses."""

import time

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from engine.inference import Network, predict_probabilities
from engine.metrics import Overlap, count_overlaps
from engine.preprocessing import finish_classes
from engine.studies import Job, PreparedCase
from engine.training.features import FeatureStore, KnownSlices, View, scored_views
from engine.training.hardware import OneDnnConvolutions
from engine.training.networks.segmenter import Segmenter, WithEncoder

Scored = tuple[NDArray[np.uint8], list[Overlap]]
_TIMED_WINDOWS = 3


def score_case(network: Segmenter, case: PreparedCase, job: Job) -> Scored:
    """The predicted classes on the scan's own grid, and how they overlap the reference."""
    return _score(case_probabilities(network, case, job), case, job)


def case_probabilities(
    network: Segmenter, case: PreparedCase, job: Job, view: View | None = None
) -> NDArray[np.uint8]:
    """The probabilities [class, z, y, x] from 0 to 255 on the plan's grid; with `view`, from its features."""
    tiling = job.plan.tiling_after(job.run.steps)
    return predict_probabilities(_on_arrays(network, case, job, view), case.voxels()[:-1], tiling)


def scoring_seconds(network: Segmenter, case: PreparedCase, job: Job) -> float:
    """How long `score_case` will take once the network is trained.

    A large scan has thousands of windows, and an untrained network sees something in each. So it runs on
    only a few, and the reference classes stand in for its predictions.
    """
    run, context = _on_arrays(network, case, job), job.plan.tiling.context_slices
    classes = np.arange(job.label_count + 1).reshape(1, -1, 1, 1, 1)
    timed_s: list[float] = []
    window_count = 0

    def stand_in(window: NDArray[np.float32]) -> NDArray[np.float32]:
        nonlocal window_count
        window_count += 1
        if window_count <= _TIMED_WINDOWS:
            window_started_s = time.monotonic()
            run(window[:, :-1])
            timed_s.append(time.monotonic() - window_started_s)
        return (window[:, -1:, context : window.shape[2] - context] == classes).astype(np.float32)

    started_s = time.monotonic()
    _score(predict_probabilities(stand_in, case.voxels(), job.plan.tiling_after(job.run.steps)), case, job)
    return time.monotonic() - started_s + (window_count - len(timed_s)) * min(timed_s)


def _on_arrays(segmenter: Segmenter, case: PreparedCase, job: Job, view: View | None = None) -> Network:
    device = next(segmenter.parameters()).device
    network: nn.Module = segmenter
    if job.plan.network.encoder:
        network = WithEncoder(
            segmenter, KnownSlices(FeatureStore(job.plan, device), case, scored_views(job), view)
        )

    def run(window: NDArray[np.float32]) -> NDArray[np.float32]:
        # In float32, as the exported model runs: a score from bfloat16 would not be that model's.
        with torch.inference_mode(), OneDnnConvolutions():
            return network(torch.from_numpy(window).to(device)).cpu().numpy()

    return run


def _score(probabilities: NDArray[np.uint8], case: PreparedCase, job: Job) -> Scored:
    reference, _ = case.truth()
    classes = finish_classes(probabilities, reference.shape, job.plan.preprocessing)
    overlaps = count_overlaps(classes, reference, job.label_classes, ignore_value=job.label_count + 1)
    return classes, [
        Overlap(0, 0, 0) if own in case.undrawn_classes else each
        for own, each in enumerate(overlaps, start=1)
    ]
