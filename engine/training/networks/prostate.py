"""The prostate paper's U-Net: a slab of slices in, its middle slice out."""

from torch import Tensor, nn

from engine.inference.tiling import Tiling
from engine.studies.plan import NetworkShape
from engine.training.networks.base import Segmenter


class ProstateUNet(Segmenter):
    def __init__(self, channels: int, classes: int, shape: NetworkShape, tiling: Tiling) -> None:
        super().__init__()
        widths = shape.widths
        # Each of the first levels takes in one neighbour on both sides, until a single slice is left.
        depths = [3 if level < tiling.context_slices else 1 for level in range(len(widths))]
        self.encoder = nn.ModuleList(
            _layer(nn.Conv3d(inputs, outputs, (depth, 3, 3), padding=(0, 1, 1)))
            for inputs, outputs, depth in zip((channels, *widths), widths, depths, strict=False)
        )
        self.downsample = nn.ModuleList(
            _layer(nn.Conv3d(width, width, (1, 3, 3), stride=(1, 2, 2), padding=(0, 1, 1)))
            for width in widths
        )
        _, height, width = tiling.patch_zyx
        remaining = (1, height >> len(widths), width >> len(widths))
        self.bottleneck = _layer(nn.Conv3d(widths[-1], widths[-1], remaining))
        self.expand = nn.Sequential(nn.ConvTranspose3d(widths[-1], widths[-1], remaining), nn.ReLU())
        rising = widths[::-1]
        self.upsample = nn.ModuleList(
            _layer(nn.ConvTranspose3d(inputs, outputs, (1, 2, 2), stride=(1, 2, 2)))
            for inputs, outputs in zip((rising[0], *rising), rising, strict=False)
        )
        self.decoder = nn.ModuleList(
            _layer(nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1))) for width in rising
        )
        self.head = nn.Conv3d(widths[0], classes, 1)

    def logits(self, image: Tensor) -> Tensor:
        features, skips = image, []
        for encode, downsample in zip(self.encoder, self.downsample, strict=True):
            features = encode(features)
            middle = features.shape[2] // 2
            skips.append(features[:, :, middle : middle + 1])
            features = downsample(features)
        features = features + self.expand(self.bottleneck(features))
        for upsample, decode in zip(self.upsample, self.decoder, strict=True):
            features = decode(upsample(features) + skips.pop())
        return self.head(features)


def _layer(convolution: nn.Conv3d | nn.ConvTranspose3d) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm3d(convolution.in_channels), convolution, nn.ReLU(inplace=True))
