"""What the trainer and the exporter need of any network, and how the plan's network is built."""

from collections.abc import Callable
from pkgutil import resolve_name

import torch
from torch import Tensor, nn

from engine.studies import Plan
from engine.training.networks.encoder import encoded_slices
from engine.training.networks.feature_branch import FeatureBranch


class Segmenter(nn.Module):
    """A segmentation network, made from its numbers of channels and classes, its shape and its tiling.

    `forward` gives probabilities [batch, class, z, y, x], for scoring and export. Training
    uses `logits` and `arrange`, which may order the voxels in whichever way is cheapest.
    """

    # Takes the image and, if the plan has an encoder, the principal components of its features.
    logits: Callable[..., Tensor]
    feature_branch: FeatureBranch  # only if the plan has an encoder

    def arrange(self, target: Tensor) -> Tensor:
        """Orders a [batch, class, z, y, x] target like `logits`."""
        return target

    def forward(self, image: Tensor, *components: Tensor) -> Tensor:
        # A softmax written out: onnxruntime's own is slow along any axis but the last.
        logits = self.logits(image, *components).float()
        odds = (logits - logits.amax(dim=1, keepdim=True)).exp()
        return odds / odds.sum(dim=1, keepdim=True)


class WithEncoder(nn.Module):
    """A network behind its pretrained encoder, or a stand-in for that: an image in, probabilities out."""

    def __init__(self, network: Segmenter, encode: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self.encode = network, encode

    def forward(self, image: Tensor) -> Tensor:
        branch = self.network.feature_branch
        features = self.encode(encoded_slices(image, branch.stride_zyx[0]))
        return self.network(image, branch.on_window(features.to(image.device), image))


def build_network(plan: Plan, label_count: int) -> Segmenter:
    """The plan's network, with fresh weights."""
    builder = resolve_name(plan.architecture.builder)
    return builder(len(plan.preprocessing.windows_hu), label_count + 1, plan.network, plan.tiling)


def place(network: Segmenter, device: torch.device) -> Segmenter:
    """Moves a network to the device, channels last, which is what fast convolutions want."""
    network.to(device)
    if device.type != "mps":
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.ConvTranspose2d | nn.ConvTranspose3d):
                layout = torch.channels_last if layer.weight.ndim == 4 else torch.channels_last_3d
                layer.weight.data = layer.weight.data.contiguous(memory_format=layout)
    return network
