"""One training step and its losses. It never waits for the device, so a GPU can replay it as a CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

from engine.training.hardware import mixed_precision
from engine.training.networks.segmenter import Segmenter
from engine.training.optimisers import Optimiser

# Takes images and targets; gives the tensor [loss, soft Dice].
TrainingStep = Callable[[Tensor, Tensor], Tensor]
_EAGER_STEPS = 3
# Keeps the Dice of a class that is absent from a batch defined, in voxels.
_SMOOTHING = 1.0


def batch_loss(network: Segmenter, kind: str, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Runs the network on a batch, and gives `loss_and_dice`."""
    with mixed_precision(images.device):
        logits = network.logits(images)
    return loss_and_dice(kind, logits, network.arrange(targets))


def make_training_step(
    network: Segmenter, optimiser: Optimiser, loss_kind: str, device: torch.device
) -> TrainingStep:
    """The function that takes one step on a batch; on CUDA, it is replayed as a graph."""

    def step(images: Tensor, targets: Tensor) -> Tensor:
        network.zero_grad()
        loss, dice = batch_loss(network, loss_kind, images, targets)
        loss.backward()
        optimiser.step()
        return torch.stack([loss.detach(), dice])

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

    def __call__(self, images: Tensor, targets: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= _EAGER_STEPS:
            return self._warm_up(images, targets)
        if self._graph is None:
            self._images, self._targets = images.clone(), targets.clone()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._figures = self._step(self._images, self._targets)
        self._images.copy_(images)
        self._targets.copy_(targets)
        self._graph.replay()
        return self._figures

    def _warm_up(self, images: Tensor, targets: Tensor) -> Tensor:
        """A step outside the graph: libraries must set themselves up on the capturing stream beforehand."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            figures = self._step(images, targets)
        torch.cuda.current_stream().wait_stream(self._stream)
        return figures


def loss_and_dice(kind: str, logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and the batch's soft Dice over the foreground classes."""
    logits = logits.to(torch.float32, memory_format=torch.contiguous_format).flatten(2)
    target = target.flatten(2)
    log_probabilities = torch.log_softmax(logits, dim=1)
    probabilities = log_probabilities.exp()
    shared = (probabilities * target).sum(dim=(0, 2))
    total = probabilities.sum(dim=(0, 2)) + target.sum(dim=(0, 2))
    dice = (2 * shared + _SMOOTHING) / (total + _SMOOTHING)
    foreground_dice = dice[1:].mean()
    if kind == "balanced_dice":
        # Unsquared, a rare class is pushed to zero everywhere early on, and its gradient never recovers.
        squares = probabilities.square().sum(dim=(0, 2)) + target.sum(dim=(0, 2))
        return 1 - ((2 * shared + _SMOOTHING) / (squares + _SMOOTHING)).mean(), foreground_dice.detach()
    cross_entropy = -torch.dot(log_probabilities.flatten(), target.flatten()) / target[:, 0].numel()
    return cross_entropy + 1 - foreground_dice, foreground_dice.detach()
