"""What the training loop and the exporter need of any network."""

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
        # A softmax written out: onnxruntime's own is slow along any axis but the last.
        logits = self.logits(image).float()
        odds = (logits - logits.amax(dim=1, keepdim=True)).exp()
        return odds / odds.sum(dim=1, keepdim=True)
