"""The prostate paper's U-Net: a slab of slices in, its middle slice out."""

import torch
from torch import Tensor, nn

from engine.inference import Tiling
from engine.studies import NetworkShape
from engine.training.networks.segmenter import Segmenter

# Most of a slice is background, which a bias that starts at 0 takes thousands of steps to learn.
_BACKGROUND_LOGIT = 3.0
_VECTOR_CHANNELS = 8


class ProstateUNet(Segmenter):
    """A hybrid 3D/2D U-Net on a slab of slices.

    A 3 x 3 x 3 convolution is done as a 2D one over three stacked slices: the same sums, sooner.
    """

    def __init__(self, channels: int, classes: int, shape: NetworkShape, tiling: Tiling) -> None:
        super().__init__()
        widths, self._context_slices = shape.widths, tiling.context_slices
        # Each of the first levels takes in one neighbour on both sides, until a single slice is left.
        depths = [3 if level < tiling.context_slices else 1 for level in range(len(widths))]
        self.encoder = nn.ModuleList(
            _layer(nn.Conv2d(depth * inputs, outputs, 3, padding=1))
            for inputs, outputs, depth in zip((channels, *widths), widths, depths, strict=False)
        )
        self.downsample = nn.ModuleList(
            _layer(nn.Conv2d(width, width, 3, stride=2, padding=1)) for width in widths
        )
        _, height, width = tiling.patch_zyx
        remaining = (height >> len(widths), width >> len(widths))
        self.bottleneck = _layer(nn.Conv2d(widths[-1], widths[-1], remaining))
        self.expand = nn.Sequential(nn.ConvTranspose2d(widths[-1], widths[-1], remaining), nn.ReLU())
        rising = widths[::-1]
        self.upsample = nn.ModuleList(
            _layer(nn.ConvTranspose2d(inputs, outputs, 2, stride=2))
            for inputs, outputs in zip((rising[0], *rising), rising, strict=False)
        )
        self.decoder = nn.ModuleList(_layer(nn.Conv2d(width, width, 3, padding=1)) for width in rising)
        head = nn.Conv2d(widths[0], classes, 1)
        head.bias = nn.Parameter(_BACKGROUND_LOGIT * torch.eye(classes)[0])
        self.head = nn.Sequential(_BatchNorm(widths[0]), head)

    def logits(self, image: Tensor) -> Tensor:
        # Slices lie along the batch axis, the lowest slice of every slab first.
        features, skips = image.permute(2, 0, 1, 3, 4).flatten(0, 1), []
        depth = 2 * self._context_slices + 1
        for encode, downsample in zip(self.encoder, self.downsample, strict=True):
            if depth > 1:
                slices = features.unflatten(0, (depth, -1))
                features = torch.cat([slices[:-2], slices[1:-1], slices[2:]], dim=2).flatten(0, 1)
                depth -= 2
            features = encode(features)
            skips.append(features.chunk(depth)[depth // 2])
            features = downsample(features)
        features = features + self.expand(self.bottleneck(features))
        for upsample, decode in zip(self.upsample, self.decoder, strict=True):
            features = decode(upsample(features) + skips.pop())
        return self.head(features)[:, :, None]


class _BatchNorm(nn.BatchNorm2d):
    """Batch normalisation that stays fast on a CPU when there are few channels."""

    def forward(self, input: Tensor) -> Tensor:
        # With channels last, and too few of them to fill a CPU's vector, it is over three times as slow.
        is_narrow = input.is_cpu and self.num_features < _VECTOR_CHANNELS
        return super().forward(input.contiguous() if is_narrow else input)


def _layer(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(_BatchNorm(convolution.in_channels), convolution, nn.ReLU(inplace=True))
