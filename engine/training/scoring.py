"""Scores a network through the same windows and postprocessing that `segment` uses."""

import numpy as np
import torch
from numpy.typing import NDArray

from engine.inference.tiling import predict_probabilities
from engine.metrics.overlap import Overlap, count_overlaps
from engine.preprocessing.pipeline import finish_classes
from engine.studies.prepared import PreparedCase
from engine.studies.runs import Job
from engine.training.hardware import mixed_precision
from engine.training.networks.base import Segmenter


def score_case(network: Segmenter, case: PreparedCase, job: Job) -> tuple[NDArray[np.uint8], list[Overlap]]:
    """The predicted classes on the scan's own grid, and how they overlap the truth."""
    device = next(network.parameters()).device

    def run(window: NDArray[np.float32]) -> NDArray[np.float32]:
        with torch.inference_mode(), mixed_precision(device):
            return network(torch.from_numpy(window).to(device)).cpu().numpy()

    truth, _ = case.truth()
    probabilities = predict_probabilities(run, case.voxels()[:-1], job.plan.tiling)
    classes = finish_classes(probabilities, truth.shape, job.plan.preprocessing)
    return classes, count_overlaps(classes, truth, range(1, job.label_count + 1))
