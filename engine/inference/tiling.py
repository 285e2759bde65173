"""Runs a network over a scan of any size, window by window."""

import itertools
import math
from collections.abc import Callable
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from engine.progress import Progress, no_progress
from engine.storage.records import Frozen

# [1, channel, z, y, x] in; probabilities [1, class, z, y, x] out, less any context slices.
Network = Callable[[NDArray[np.float32]], NDArray[np.float32]]
_Size = Annotated[int, Field(ge=1, le=8192)]
Sizes = tuple[_Size, _Size, _Size]

_OVERLAP = 0.25
_MAX_PATCH_VOXELS = 1 << 25


class Tiling(Frozen):
    patch_zyx: Sizes
    # The network's total stride: every window is a multiple of it.
    multiple_zyx: Sizes
    # Slices on each side that the network reads but does not label.
    context_slices: int = Field(default=0, ge=0, le=16)
    # A scan up to this many times as long as the patch is taken in one window.
    stretch: float = Field(default=1.5, ge=1, le=2)

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if math.prod(map(max, self.patch_zyx, self.multiple_zyx)) > _MAX_PATCH_VOXELS:
            raise ValueError("its patch is far too large")
        return self


class _Window(NamedTuple):
    start: int  # negative where the window is padded
    size: int
    covered: slice  # of the scan
    kept: slice  # of the window
    weights: NDArray[np.float32]  # over `covered`; at each voxel the windows' weights add up to 1


def predict_probabilities(
    network: Network, image: NDArray[np.float16], tiling: Tiling, progress: Progress = no_progress
) -> NDArray[np.uint8]:
    """[class, z, y, x] as 0 to 255. Only one layer of windows is ever held as floats."""
    shape = image.shape[1:]
    layers, rows, columns = (_windows(length, axis, tiling) for axis, length in enumerate(shape))
    probabilities = carried = None
    for index, layer in enumerate(layers):
        progress(index, len(layers), "Segmenting")
        blended = None
        for row, column in itertools.product(rows, columns):
            window = _cut(image, (layer, row, column), tiling.context_slices)
            scores = network(window[None])[0][:, layer.kept, row.kept, column.kept]
            if blended is None:
                blended = np.zeros((*scores.shape[:2], *shape[1:]), np.float32)
            blended[:, :, row.covered, column.covered] += scores * np.outer(row.weights, column.weights)
        assert blended is not None
        blended *= 255 * layer.weights[:, None, None]
        if carried is not None:
            blended[:, : carried.shape[1]] += carried
        if probabilities is None:
            probabilities = np.empty((len(blended), *shape), np.uint8)
        top = layer.covered.start
        bottom = layers[index + 1].covered.start if index + 1 < len(layers) else shape[0]
        probabilities[:, top:bottom] = np.rint(blended[:, : bottom - top])
        carried = blended[:, bottom - top :]
    assert probabilities is not None
    return probabilities


def overlap(
    shape: tuple[int, ...], starts: tuple[int, ...], sizes: tuple[int, ...]
) -> tuple[list[slice], list[slice]]:
    """What a box and an array share: as slices of the box, and of the array."""
    inside, source = [], []
    for length, start, size in zip(shape, starts, sizes, strict=True):
        first = max(start, 0)
        last = max(first, min(start + size, length))
        inside.append(slice(first - start, last - start))
        source.append(slice(first, last))
    return inside, source


def _cut(image: NDArray[np.float16], windows: tuple[_Window, ...], context: int) -> NDArray[np.float32]:
    z, y, x = windows
    starts, sizes = (z.start - context, y.start, x.start), (z.size + 2 * context, y.size, x.size)
    crop = np.zeros((len(image), *sizes), np.float32)
    inside, source = overlap(image.shape[1:], starts, sizes)
    crop[:, *inside] = image[:, *source]
    return crop


def _windows(length: int, axis: int, tiling: Tiling) -> list[_Window]:
    patch, multiple = tiling.patch_zyx[axis], tiling.multiple_zyx[axis]
    if length <= patch * tiling.stretch:
        size = max(patch, math.ceil(length / multiple) * multiple)
        margin = (size - length) // 2
        return [
            _Window(-margin, size, slice(0, length), slice(margin, margin + length), np.ones(length, "f4"))
        ]
    count = math.ceil((length - patch) / max(1, patch * (1 - _OVERLAP))) + 1
    starts = np.linspace(0, length - patch, count).round().astype(int).tolist()
    # A window is least sure at its edges, where it lacks context.
    taper = np.sin(np.pi * (np.arange(patch, dtype=np.float32) + 0.5) / patch) ** 2
    total = np.zeros(length, np.float32)
    for start in starts:
        total[start : start + patch] += taper
    spans = [slice(start, start + patch) for start in starts]
    return [_Window(span.start, patch, span, slice(0, patch), taper / total[span]) for span in spans]
