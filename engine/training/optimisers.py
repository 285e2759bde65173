"""Muon, Adam and Nesterov SGD.

Written out because torch's Muon takes no convolution weights, the first `torch.optim` optimiser costs more
to import than torch itself, and a CUDA graph needs the rate and the step count to be tensors.
"""

import torch
from torch import Tensor, nn

from engine.studies import ARCHITECTURES, TrainingSettings
from engine.training.hardware import fast_dtype

_NEWTON_SCHULZ = ((3.4445, -4.7750, 2.0315),) * 3


class Optimiser:
    """The plan's optimiser. Under Muon, Adam trains the output layers and one-dimensional parameters."""

    def __init__(self, network: nn.Module, training: TrainingSettings) -> None:
        self._training = training
        self._parameters = dict(network.named_parameters())
        device = next(network.parameters()).device
        self.rate = torch.zeros((), device=device)
        self.state = {"count": torch.zeros((), device=device)}
        output_layers = ARCHITECTURES[training.network].output_layers
        uses_muon = training.optimiser == "muon"
        self._hidden = [
            name
            for name, each in self._parameters.items()
            if uses_muon and each.ndim > 1 and name.partition(".")[0] not in output_layers
        ]
        self._others = [name for name in self._parameters if name not in self._hidden]
        for name, parameter in self._parameters.items():
            self.state[f"mean.{name}"] = torch.zeros_like(parameter)
        if training.optimiser != "nesterov":
            self.state |= {
                f"square.{name}": torch.zeros_like(self._parameters[name]) for name in self._others
            }

    @torch.no_grad()
    def step(self) -> None:
        self.state["count"] += 1
        for name in self._hidden:
            self._muon(self._parameters[name], self.state[f"mean.{name}"])
        parameters: list[Tensor] = [self._parameters[name] for name in self._others]
        gradients = [_gradient(parameter) for parameter in parameters]
        means = [self.state[f"mean.{name}"] for name in self._others]
        rule = self._nesterov if self._training.optimiser == "nesterov" else self._adam
        updates = rule(gradients, means)
        torch._foreach_mul_(updates, self.rate)
        torch._foreach_sub_(parameters, updates)

    def _nesterov(self, gradients: list[Tensor], velocities: list[Tensor]) -> list[Tensor]:
        torch._foreach_mul_(velocities, self._training.momentum)
        torch._foreach_add_(velocities, gradients)
        return list(torch._foreach_add(gradients, velocities, alpha=self._training.momentum))

    def _adam(self, gradients: list[Tensor], means: list[Tensor]) -> list[Tensor]:
        first, second = self._training.adam_betas
        squares = [self.state[f"square.{name}"] for name in self._others]
        torch._foreach_lerp_(means, gradients, 1 - first)
        torch._foreach_mul_(squares, second)
        torch._foreach_addcmul_(squares, gradients, gradients, 1 - second)
        spreads = list(torch._foreach_div(squares, 1 - second ** self.state["count"]))
        torch._foreach_sqrt_(spreads)
        torch._foreach_add_(spreads, 1e-8)
        torch._foreach_mul_(spreads, 1 - first ** self.state["count"])
        return list(torch._foreach_div(means, spreads))

    def _muon(self, weight: Tensor, mean: Tensor) -> None:
        gradient = _gradient(weight)
        mean.lerp_(gradient, 1 - self._training.momentum)
        # In this order a channels-last weight is a matrix without being copied.
        ahead = gradient.lerp(mean, self._training.momentum).movedim(1, -1)
        update = _orthogonalised(ahead.reshape(len(ahead), -1)).reshape(ahead.shape).movedim(-1, 1)
        weight.mul_(1 - self._training.weight_decay * self.rate).addcmul_(update.float(), self.rate, value=-1)


def _gradient(parameter: Tensor) -> Tensor:
    assert parameter.grad is not None
    return parameter.grad


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Moves every singular value near 1, so that rare directions learn as fast as common ones."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T  # the same result from a smaller Gram matrix
    matrix = (matrix / (matrix.norm() + 1e-12)).to(fast_dtype(matrix.device))
    for linear, cubic, quintic in _NEWTON_SCHULZ:
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
