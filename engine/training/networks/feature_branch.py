"""The layers that bring pretrained features into the default network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.studies import Encoder
from engine.training.networks.encoder import feature_count


class FeatureBranch(nn.Module):
    """Reduces a frozen encoder's features to their principal components, and learns from those.

    `mean` and `projection` are not trained: a run sets them from its training cases.
    """

    mean: Tensor
    projection: Tensor

    def __init__(self, channels: int, encoder: Encoder, layers: nn.Module) -> None:
        super().__init__()
        self.stride_zyx, self.layers = encoder.stride_zyx, layers
        count = feature_count(channels, encoder)
        self.register_buffer("mean", torch.zeros(count))
        self.register_buffer("projection", torch.zeros(count, encoder.components))

    def components(self, features: Tensor) -> Tensor:
        """[slice, row, column, component]. A blank slice stays zero, like the space beyond a scan."""
        has_content = (features[:, :1, :1].float().abs().amax(dim=3, keepdim=True) > 0).float()
        return (features.float() - self.mean) @ self.projection * has_content

    def on_window(self, features: Tensor, window: Tensor) -> Tensor:
        """The features of a window's slices as the network takes them: [1, component, z, y, x]."""
        size = window.shape[3] // self.stride_zyx[1], window.shape[4] // self.stride_zyx[2]
        slices = self.components(features).permute(0, 3, 1, 2)
        return functional.interpolate(slices, size, mode="bilinear").transpose(0, 1)[None]

    def forward(self, components: Tensor, cells: Tensor) -> Tensor:
        """What is added to the network's first level, on the grid of its `cells`."""
        coarse = self.layers(components).permute(0, 2, 3, 4, 1)
        # As matrix products, whose gradients a GPU sums in a fixed order.
        batch, z, y, x, width = coarse.shape
        rows, columns = (_enlarging(coarse.shape[axis], cells.shape[axis + 1], coarse) for axis in (2, 3))
        taller = rows @ coarse.reshape(batch, z, y, x * width)
        return (columns @ taller.reshape(batch, z, -1, x, width)).permute(0, 4, 1, 2, 3)


def _enlarging(coarse: int, fine: int, like: Tensor) -> Tensor:
    """The matrix [fine, coarse] of linear interpolation."""
    known = torch.arange(coarse, device=like.device).float()
    wanted = (torch.arange(fine, device=like.device).float() + 0.5) * coarse / fine - 0.5
    weights = (1 - (wanted[:, None] - known).abs()).clamp(min=0)
    return (weights / weights.sum(dim=1, keepdim=True)).to(like.dtype)
