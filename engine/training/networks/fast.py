"""The default network: a small residual U-Net in which no wide layer runs at full resolution."""

import math

import torch
from torch import Tensor, nn

from engine.inference.tiling import Sizes
from engine.studies.plan import NetworkShape
from engine.training.networks.base import Segmenter

# Starting out sure of the background saves the first updates from learning that.
_BACKGROUND_LOGIT = 3.0


class FastUNet(Segmenter):
    def __init__(self, channels: int, classes: int, shape: NetworkShape) -> None:
        super().__init__()
        widths, (self.cell_zyx, *strides) = shape.widths, shape.strides_zyx
        self.classes = classes
        cell_voxels = math.prod(self.cell_zyx)
        self.stem = _convolution(channels * cell_voxels, widths[0])
        steps = list(zip(widths, widths[1:], strides, strict=False))
        self.top = _Residual(widths[0], depth=1)
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(fine, coarse, stride), _Residual(coarse, depth=2))
            for fine, coarse, stride in steps
        )
        self.up = nn.ModuleList(_Upward(coarse, fine, stride) for fine, coarse, stride in reversed(steps))
        self.head = nn.Conv3d(widths[0], classes * cell_voxels, 1)
        assert self.head.bias is not None
        with torch.no_grad():
            self.head.bias.zero_()[:cell_voxels] = _BACKGROUND_LOGIT

    def logits(self, image: Tensor) -> Tensor:
        """[batch, class, voxel of its cell, z, y, x of the cell]."""
        cells = _to_cells(image, self.cell_zyx).flatten(1, 2)
        if self.training:
            cells = cells.contiguous(memory_format=torch.channels_last_3d)
        features = self.top(self.stem(cells))
        skips = []
        for down in self.down:
            skips.append(features)
            features = down(features)
        for up in self.up:
            features = up(features, skips.pop())
        logits = self.head(features)
        return logits.reshape(logits.shape[0], self.classes, -1, *logits.shape[2:])

    def arrange(self, target: Tensor) -> Tensor:
        return _to_cells(target, self.cell_zyx)

    def forward(self, image: Tensor) -> Tensor:
        cells = super().forward(image)
        batch, _, _, z, y, x = cells.shape
        a, b, c = self.cell_zyx
        split = cells.reshape(batch, self.classes, a, b, c, z, y, x)
        return split.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(batch, self.classes, z * a, y * b, x * c)


class _Residual(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*(_convolution(width, width) for _ in range(depth)))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class _Upward(nn.Module):
    def __init__(self, coarse: int, fine: int, stride: Sizes) -> None:
        super().__init__()
        self.expand = nn.ConvTranspose3d(coarse, fine, stride, stride, bias=False)
        self.merge = _Residual(fine, depth=1)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.merge(self.expand(features) + skip)


def _convolution(inputs: int, outputs: int, stride: Sizes = (1, 1, 1)) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, stride, padding=1, bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(inplace=True),
    )


def _to_cells(voxels: Tensor, cell_zyx: Sizes) -> Tensor:
    batch, channels, z, y, x = voxels.shape
    a, b, c = cell_zyx
    split = voxels.reshape(batch, channels, z // a, a, y // b, b, x // c, c)
    return split.permute(0, 1, 3, 5, 7, 2, 4, 6).reshape(batch, channels, a * b * c, z // a, y // b, x // c)
