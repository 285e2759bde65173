"""The default network: a small residual U-Net in which no wide layer runs at full resolution."""

import itertools
import math

import torch
from torch import Tensor, nn

from engine.inference import Sizes, Tiling
from engine.studies import PLANE_KERNELS, NetworkShape
from engine.training.networks.feature_branch import FeatureBranch
from engine.training.networks.segmenter import Segmenter

# Starting out sure of the background saves the first steps from learning that.
_BACKGROUND_LOGIT = 3.0
# Keeps local normalisation from blowing up the noise in a blank region.
_LEAST_VARIANCE = 0.03


class FastUNet(Segmenter):
    """A residual 3D U-Net on cells of several voxels, with planar convolutions.

    Each convolution spans one plane, the three planes in turn: a third of the work of 3D kernels.
    """

    def __init__(self, channels: int, classes: int, shape: NetworkShape, tiling: Tiling) -> None:
        super().__init__()
        widths, (self.cell_zyx, *strides) = shape.widths, shape.strides_zyx
        self.classes = classes
        cell_voxels = math.prod(self.cell_zyx)
        kernels = list(map(itertools.cycle, shape.kernels_zyx)) or [itertools.cycle(PLANE_KERNELS)] * len(
            widths
        )

        def residual(level: int, convolutions: int = 2) -> _Residual:
            return _Residual(widths[level], *itertools.islice(kernels[level], convolutions))

        self.local_normalisation_cells = shape.local_normalisation_cells
        local_statistics = 2 if self.local_normalisation_cells else 0  # the mean and the standard deviation
        inputs = channels * (cell_voxels + local_statistics)
        self.stem = _convolution(inputs, widths[0], next(kernels[0]))
        self.top = residual(0, convolutions=1)
        self.down = nn.ModuleList(
            nn.Sequential(
                _convolution(widths[level - 1], widths[level], stride, stride),
                residual(level),
            )
            for level, stride in enumerate(strides, start=1)
        )
        self.up = nn.ModuleList(
            _Upward(widths[level + 1], widths[level], strides[level], residual(level))
            for level in reversed(range(len(strides)))
        )
        if encoder := shape.encoder:
            layers = nn.Sequential(
                _convolution(encoder.components, encoder.width, (1, 1, 1)),
                _Residual(encoder.width, *itertools.islice(kernels[0], 3)),
                nn.Conv3d(encoder.width, widths[0], 1, bias=False),
            )
            self.feature_branch = FeatureBranch(channels, encoder, layers)
        self.head = nn.Linear(widths[0], classes * cell_voxels)
        with torch.no_grad():
            self.head.bias.zero_()[:cell_voxels] = _BACKGROUND_LOGIT

    def logits(self, image: Tensor, *components: Tensor) -> Tensor:
        """The logits as [batch, class, voxel of its cell, z, y, x of the cell]."""
        cells = _to_cells(image, self.cell_zyx)
        if self.local_normalisation_cells:
            cells = _locally_normalised(cells, self.local_normalisation_cells)
        cells = cells.flatten(1, 2)
        if cells.device.type != "mps" and not torch.jit.is_tracing():
            cells = cells.contiguous(memory_format=torch.channels_last_3d)
        features = self.stem(cells)
        if components:
            features = features + self.feature_branch(*components, cells)
        features = self.top(features)
        skips = []
        for down in self.down:
            skips.append(features)
            features = down(features)
        for up in self.up:
            features = up(features, skips.pop())
        logits = self.head(features.permute(0, 2, 3, 4, 1)).permute(0, 4, 1, 2, 3)
        return logits.reshape(logits.shape[0], self.classes, -1, *logits.shape[2:])

    def arrange(self, target: Tensor) -> Tensor:
        return _to_cells(target, self.cell_zyx)

    def forward(self, image: Tensor, *components: Tensor) -> Tensor:
        cells = super().forward(image, *components)
        batch, _, _, z, y, x = cells.shape
        a, b, c = self.cell_zyx
        split = cells.reshape(batch, self.classes, a, b, c, z, y, x)
        return split.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(batch, self.classes, z * a, y * b, x * c)


class _Residual(nn.Module):
    """A residual block, with one convolution for each kernel."""

    def __init__(self, width: int, *kernels: Sizes) -> None:
        super().__init__()
        self.body = nn.Sequential(*(_convolution(width, width, kernel) for kernel in kernels))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class _Upward(nn.Module):
    """A transposed convolution written as a matrix product, which CPUs run three times as fast."""

    def __init__(self, coarse: int, fine: int, stride: Sizes, merge: _Residual) -> None:
        super().__init__()
        self.stride, self.width = stride, fine
        self.expand = nn.Linear(coarse, fine * math.prod(stride), bias=False)
        self.merge = merge

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        batch, _, z, y, x = features.shape
        a, b, c = self.stride
        split = self.expand(features.permute(0, 2, 3, 4, 1)).reshape(batch, z, y, x, a, b, c, self.width)
        spread = split.permute(0, 1, 4, 2, 5, 3, 6, 7).reshape(batch, z * a, y * b, x * c, self.width)
        return self.merge(spread.permute(0, 4, 1, 2, 3) + skip)


def _convolution(inputs: int, outputs: int, kernel: Sizes, stride: Sizes = (1, 1, 1)) -> nn.Sequential:
    z, y, x = ((size - 1) // 2 for size in kernel)
    convolution = nn.Conv3d(inputs, outputs, kernel, stride, padding=(z, y, x), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


def _locally_normalised(cells: Tensor, sd_cells: float) -> Tensor:
    """Local normalisation: evens out brightness and contrast, which fade away from a coil.

    The local mean and standard deviation are added to each cell as inputs.
    """
    with torch.autocast(cells.device.type, enabled=False):
        blurs = []
        for length in cells.shape[3:]:
            places = torch.arange(length, device=cells.device).float() / sd_cells
            blurs.append(torch.softmax(-0.5 * (places[:, None] - places).square(), dim=1))

        def around(values: Tensor) -> Tensor:
            means = values.mean(dim=2, keepdim=True)
            for blur in blurs:
                means = means.permute(0, 1, 2, 4, 5, 3) @ blur.T
            return means

        mean = around(cells)
        centred = cells - mean
        spread = (around(centred * centred) + _LEAST_VARIANCE).sqrt()
        return torch.cat([centred / spread, mean, spread], dim=2)


def _to_cells(voxels: Tensor, cell_zyx: Sizes) -> Tensor:
    batch, channels, z, y, x = voxels.shape
    a, b, c = cell_zyx
    split = voxels.reshape(batch, channels, z // a, a, y // b, b, x // c, c)
    return split.permute(0, 1, 3, 5, 7, 2, 4, 6).reshape(batch, channels, a * b * c, z // a, y // b, x // c)
