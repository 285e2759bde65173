"""The MS brain paper's 2D U-Net."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.inference import Tiling
from engine.studies import NetworkShape
from engine.training.networks.segmenter import Segmenter

# A drawn mask may reach a little beyond the stripped brain.
_BRAIN_MARGIN_VOXELS = 4
# How far a block's two convolutions see.
_BLOCK_REACH = 2


class MsBrainUNet(Segmenter):
    """A 2D U-Net that takes one slice: its z axis has length 1."""

    def __init__(self, channels: int, classes: int, shape: NetworkShape, tiling: Tiling) -> None:
        super().__init__()
        widths, block = shape.widths, partial(_block, batch_norm=shape.batch_norm)
        self.decodes_brain_only = shape.decodes_brain_only
        self.encoder = nn.ModuleList(map(block, (channels, *widths), widths))
        rising = list(zip(widths[:0:-1], widths[-2::-1], strict=True))
        self.pool = nn.MaxPool2d(2)
        self.upsample = nn.Upsample(scale_factor=2)
        self.decoder = nn.ModuleList(block(coarse + fine, fine) for coarse, fine in rising)
        self.head = nn.Conv2d(widths[0], classes, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def logits(self, image: Tensor) -> Tensor:
        *skips, features = self._encoded(image)
        for block, skip in zip(self.decoder, skips[::-1], strict=True):
            features = block(torch.cat([self.upsample(features), skip], dim=1))
        return self.head(features)[:, :, None]

    def forward(self, image: Tensor, *_: Tensor) -> Tensor:
        """With `decodes_brain_only`, all around the brain's box is background, and inside it nothing changes.

        The decoder is two thirds of the work. Cropping the input instead would change what the network sees.
        """
        if not self.decodes_brain_only:
            return super().forward(image)
        start, stop = _brain_box(image)
        logits = self.head(self._decoded(self._encoded(image), start, stop))
        probabilities = logits.float().softmax(dim=1)
        _, _, height, width = probabilities.shape
        after_y, after_x = image.shape[3] - start[0] - height, image.shape[4] - start[1] - width
        pad = partial(functional.pad, pad=(start[1], after_x, start[0], after_y))  # type: ignore[arg-type]
        return torch.cat([pad(probabilities[:, :1], value=1), pad(probabilities[:, 1:])], dim=1)[:, :, None]

    def _encoded(self, image: Tensor) -> list[Tensor]:
        """The features at each level, finest first."""
        levels: list[Tensor] = []
        for block in self.encoder:
            levels.append(block(self.pool(levels[-1]) if levels else image[:, :, 0]))
        return levels

    def _decoded(self, levels: list[Tensor], start: Tensor, stop: Tensor) -> Tensor:
        """The decoder's features in one box of the first of these levels."""
        skip, *coarser = levels
        if not coarser:
            return _cut(skip, start, stop)
        coarse_start, coarse_stop = (start - _BLOCK_REACH).clamp(min=0) // 2, (stop + _BLOCK_REACH + 1) // 2
        rising = self.upsample(self._decoded(coarser, coarse_start, coarse_stop))
        joined = torch.cat([rising, _cut(skip, 2 * coarse_start, 2 * coarse_stop)], dim=1)
        features = self.decoder[len(coarser) - 1](joined)
        return _cut(features, start - 2 * coarse_start, stop - 2 * coarse_start)


def _brain_box(image: Tensor) -> tuple[Tensor, Tensor]:
    """Where the brain starts and stops along y and x. They stay tensors, so that an export finds them anew.

    What was stripped has each channel's lowest value, and a window's padding is zero.
    """
    lowest = image.amin(dim=(3, 4), keepdim=True)
    brain = ((image != lowest) & (image != 0)).float().amax(dim=(0, 1, 2))
    lines = [brain.amax(dim=1), brain.amax(dim=0)]
    start = torch.stack([line.argmax() for line in lines])
    stop = torch.stack([line.cumsum(dim=0).argmax() for line in lines]) + 1
    return (start - _BRAIN_MARGIN_VOXELS).clamp(min=0), stop + _BRAIN_MARGIN_VOXELS


def _cut(features: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    return features[:, :, start[0] : stop[0], start[1] : stop[1]]


def _block(inputs: int, outputs: int, batch_norm: bool) -> nn.Sequential:
    block = nn.Sequential()
    for width in (inputs, outputs):
        block.append(nn.Conv2d(width, outputs, 3, padding=1))
        if batch_norm:
            block.append(nn.BatchNorm2d(outputs))
        block.append(nn.ReLU(inplace=True))
    return block
