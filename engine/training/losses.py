"""The losses, over what a mask says: nothing is learned from a voxel or a structure that was not drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from engine.training.hardware import mixed_precision
from engine.training.networks.segmenter import Segmenter

# Keeps the Dice of a class that is absent from a batch defined, in voxels.
_SMOOTHING = 1.0


class TrainingBatch(NamedTuple):
    """The patches of one training step."""

    images: Tensor  # [patch, channel, z, y, x]
    # [patch, class, z, y, x]: each class's share of each voxel. What they lack of 1 was not drawn.
    targets: Tensor
    # [patch, class in the mask, true class]: 1 where a voxel of that true class may show so. A structure that
    # was not drawn shows as the region around it, or as background. None if every case has all drawn.
    shown_as: Tensor | None = None
    # [patch, component, z, y, x], coarser than the images: their pretrained features, if the plan has any.
    components: Tensor | None = None

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """What the network takes."""
        return (self.images,) if self.components is None else (self.images, self.components)


class Loss:
    """A recipe's loss. Its Dice term is over each label's whole region."""

    def __init__(self, kind: str, label_classes: Sequence[Sequence[int]], device: torch.device) -> None:
        self._kind = kind
        self._regions = None
        if any(len(members) > 1 for members in label_classes):
            self._regions = torch.eye(len(label_classes) + 1, device=device)
            for own, *inside in label_classes:
                self._regions[own, inside] = 1

    def of_batch(self, network: Segmenter, batch: TrainingBatch) -> tuple[Tensor, Tensor]:
        """Runs the network on a batch, and gives the loss and the soft Dice."""
        with mixed_precision(batch.images.device):
            logits = network.logits(*batch.inputs)
        return self(logits, network.arrange(batch.targets), batch.shown_as)

    def __call__(
        self, logits: Tensor, target: Tensor, shown_as: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The loss, and the batch's soft Dice over the foreground."""
        logits = logits.to(torch.float32, memory_format=torch.contiguous_format).flatten(2)
        target = target.flatten(2)
        log_probabilities = torch.log_softmax(logits, dim=1)
        probabilities = log_probabilities.exp()
        known = target.sum(dim=1, keepdim=True)
        dice = self._dice(probabilities, target, known, shown_as)
        foreground_dice = dice[1:].mean()
        if self._kind == "balanced_dice":
            return 1 - dice.mean(), foreground_dice.detach()
        if shown_as is not None:  # the marginal loss of Shi et al. (2021)
            log_probabilities = (shown_as @ probabilities).clamp(min=1e-20).log()
        cross_entropy = -torch.dot(log_probabilities.flatten(), target.flatten()) / known.sum().clamp(min=1)
        return cross_entropy + 1 - foreground_dice, foreground_dice.detach()

    def _dice(self, predicted: Tensor, target: Tensor, known: Tensor, shown_as: Tensor | None) -> Tensor:
        """The soft Dice of the background and each label, pooled over the batch."""
        if self._regions is not None:
            predicted, target = self._regions @ predicted, self._regions @ target
        shared = (predicted * target).sum(dim=2)
        total = (predicted @ known.mT)[..., 0] + target.sum(dim=2)
        if shown_as is not None:
            is_drawn = shown_as.sum(dim=1) == 1
            shared, total = shared * is_drawn, total * is_drawn
        return (2 * shared.sum(dim=0) + _SMOOTHING) / (total.sum(dim=0) + _SMOOTHING)
