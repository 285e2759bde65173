"""What the training loop and the exporter need of any network."""

import torch
from torch import Tensor, nn


class Segmenter(nn.Module):
    """`forward` gives probabilities [batch, class, z, y, x], for scoring and export.

    Training uses `logits` and `arrange`, which may order the voxels in whichever way is cheapest.
    """

    def logits(self, image: Tensor) -> Tensor:
        raise NotImplementedError

    def arrange(self, target: Tensor) -> Tensor:
        """Orders a [batch, class, z, y, x] target like `logits`."""
        return target

    def forward(self, image: Tensor) -> Tensor:
        return torch.softmax(self.logits(image).float(), dim=1)
