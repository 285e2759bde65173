"""One training step. It never waits for the device, so a GPU can replay it as a CUDA graph."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from engine.training.losses import Loss, TrainingBatch
from engine.training.networks.segmenter import Segmenter
from engine.training.optimisers import Optimiser

# Gives the tensor [loss, soft Dice].
TrainingStep = Callable[[TrainingBatch], Tensor]
_EAGER_STEPS = 3


def make_training_step(
    network: Segmenter, optimiser: Optimiser, loss: Loss, device: torch.device
) -> TrainingStep:
    """The function that takes one step on a batch; on CUDA, it is replayed as a graph."""

    def step(batch: TrainingBatch) -> Tensor:
        network.zero_grad()
        value, dice = loss.of_batch(network, batch)
        value.backward()
        optimiser.step()
        return torch.stack([value.detach(), dice])

    return _Graphed(step) if device.type == "cuda" else step


class _Graphed:
    """A training step as a CUDA graph.

    A small network spends a GPU's time on launching kernels; a graph launches them all at once.
    """

    def __init__(self, step: TrainingStep) -> None:
        self._step = step
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: TrainingBatch) -> Tensor:
        self._calls += 1
        if self._calls <= _EAGER_STEPS:
            return self._warm_up(batch)
        if self._graph is None:
            self._batch = copy.deepcopy(batch)
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._figures = self._step(self._batch)
        for captured, new in zip(self._batch, batch, strict=True):
            if captured is not None and new is not None:
                captured.copy_(new)
        self._graph.replay()
        return self._figures

    def _warm_up(self, batch: TrainingBatch) -> Tensor:
        """A step outside the graph: libraries must set themselves up on the capturing stream beforehand."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            figures = self._step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return figures
