"""The MS brain paper's 2D U-Net."""

from functools import partial

import torch
from torch import Tensor, nn

from engine.inference import Tiling
from engine.studies import NetworkShape
from engine.training.networks.segmenter import Segmenter


class MsBrainUNet(Segmenter):
    """A 2D U-Net that takes one slice: its z axis has length 1."""

    def __init__(self, channels: int, classes: int, shape: NetworkShape, tiling: Tiling) -> None:
        super().__init__()
        widths, block = shape.widths, partial(_block, batch_norm=shape.batch_norm)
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
        features = image[:, :, 0]
        skips: list[Tensor] = []
        for block in self.encoder:
            features = block(self.pool(features) if skips else features)
            skips.append(features)
        for block, skip in zip(self.decoder, skips[-2::-1], strict=True):
            features = block(torch.cat([self.upsample(features), skip], dim=1))
        return self.head(features)[:, :, None]


def _block(inputs: int, outputs: int, batch_norm: bool) -> nn.Sequential:
    block = nn.Sequential()
    for width in (inputs, outputs):
        block.append(nn.Conv2d(width, outputs, 3, padding=1))
        if batch_norm:
            block.append(nn.BatchNorm2d(outputs))
        block.append(nn.ReLU(inplace=True))
    return block
