"""The losses. Each takes logits and target shares, both [batch, class, ...]."""

import torch
from torch import Tensor

# Keeps the Dice of a class that is absent from a batch defined, in voxels.
_SMOOTHING = 1.0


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
