"""Sliding-window inference: runs a network over a scan of any size, window by window."""

import itertools
import math
from collections.abc import Callable
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from engine.core import Progress, no_progress
from engine.storage import Frozen, stored_as

# [1, channel, z, y, x] in; probabilities [1, class, z, y, x] out, less any context slices.
Network = Callable[[NDArray[np.float32]], NDArray[np.float32]]
_Size = Annotated[int, Field(ge=1, le=8192)]
_Shift = Annotated[int, Field(ge=0, le=64)]
Sizes = tuple[_Size, _Size, _Size]

_OVERLAP = 0.25
_MAX_PATCH_VOXELS = 1 << 25
# The fine pass covers every voxel where the coarse pass finds the background less likely than this.
_SURE_BACKGROUND = 0.98
_ALL_BACKGROUND = np.ones((1, 1, 1, 1), np.float32)


class TestTimeAugmentation(Frozen):
    """Test-time augmentation: each window is averaged with a shifted, perhaps mirrored, prediction of it."""

    shift_zyx: tuple[_Shift, _Shift, _Shift]
    mirrored: bool


class Tiling(Frozen):
    """How a scan is cut into windows for one network."""

    patch_zyx: Sizes
    # The network's total stride: every window is a multiple of it.
    multiple_zyx: Sizes
    # Slices on each side that the network reads but does not label.
    context_slices: int = Field(default=0, ge=0, le=16)
    # A scan up to this many times as long as the patch is taken in one window.
    stretch: float = Field(default=1.5, ge=1, le=2)
    test_time_augmentation: TestTimeAugmentation | None = stored_as("second_look", default=None)
    # Windows that do not overlap go first, and the full work is spent only where they find something.
    coarse_to_fine: bool = stored_as("searches_first", default=False)
    # For a pretrained encoder, which reads every so many axial slices, whole: windows start on that rhythm.
    encoder_slice_step: int | None = Field(default=None, ge=1, le=16)

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if math.prod(map(max, self.patch_zyx, self.multiple_zyx)) > _MAX_PATCH_VOXELS:
            raise ValueError("its patch is far too large")
        if (
            self.test_time_augmentation
            and np.greater_equal(self.test_time_augmentation.shift_zyx, self.patch_zyx).any()
        ):
            raise ValueError("its test-time shift lies outside its patch")
        return self


class _Tile(NamedTuple):
    """One window's extent and blending weights along one axis."""

    start: int  # negative where the window is padded
    size: int
    covered: slice  # of the scan
    kept: slice  # of the window
    weights: NDArray[np.float32]  # over `covered`; at each voxel the windows' weights add up to 1


def predict_probabilities(
    network: Network, image: NDArray[np.float16], tiling: Tiling, progress: Progress = no_progress
) -> NDArray[np.uint8]:
    """A scan's class probabilities [class, z, y, x], as 0 to 255.

    Only one layer of windows is ever held as floats.
    """
    shape, network = image.shape[1:], _caching_blank_windows(network)
    layers, rows, columns = _windows(shape, tiling, _OVERLAP)
    found, class_count = (
        _coarse_pass(network, image, tiling, progress) if tiling.coarse_to_fine else (None, 0)
    )
    probabilities = carried = None
    # The coarse pass is the first half of the progress.
    coarse_done = len(layers) if tiling.coarse_to_fine else 0
    for index, layer in enumerate(layers):
        progress(coarse_done + index, coarse_done + len(layers), "Segmenting")
        blended = None
        for row, column in itertools.product(rows, columns):
            if found is None or found[layer.covered, row.covered, column.covered].any():
                scores = _predict(network, image, (layer, row, column), tiling, tiling.test_time_augmentation)
                class_count = len(scores)
            else:
                scores = _ALL_BACKGROUND
            if blended is None:
                blended = np.zeros((class_count, len(layer.weights), *shape[1:]), np.float32)
            weights = np.outer(row.weights, column.weights)
            blended[: len(scores), :, row.covered, column.covered] += scores * weights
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


def encoder_frame(shape: tuple[int, ...], tiling: Tiling) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The start and size of the padded box whose slices a pretrained encoder reads of a scan."""
    _, (row,), (column,) = _windows(shape, tiling, _OVERLAP)
    depth = math.ceil(shape[0] / (step := tiling.encoder_slice_step or 1)) * step
    return np.array([0, row.start, column.start]), np.array([depth, row.size, column.size])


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


def _coarse_pass(
    network: Network, image: NDArray[np.float16], tiling: Tiling, progress: Progress
) -> tuple[NDArray[np.bool_], int]:
    """The voxels that may belong to a structure, and the number of classes."""
    found = np.zeros(image.shape[1:], bool)
    layers, rows, columns = _windows(found.shape, tiling, 0)
    for index, layer in enumerate(layers):
        progress(index, 2 * len(layers), "Searching the scan")
        for row, column in itertools.product(rows, columns):
            scores = _predict(network, image, (layer, row, column), tiling, None)
            found[layer.covered, row.covered, column.covered] |= scores[0] < _SURE_BACKGROUND
    return found, len(scores)


def _predict(
    network: Network,
    image: NDArray[np.float16],
    windows: tuple[_Tile, _Tile, _Tile],
    tiling: Tiling,
    test_time_augmentation: TestTimeAugmentation | None,
) -> NDArray[np.float32]:
    """The probabilities [class, z, y, x] of the part of the scan that the window covers."""
    context = np.array([tiling.context_slices, 0, 0])
    starts, sizes = [each.start for each in windows] - context, [each.size for each in windows] + 2 * context
    scores = network(cut_window(image, starts, sizes))[0]
    if test_time_augmentation:
        order = -1 if test_time_augmentation.mirrored else 1
        moved = cut_window(image, starts + test_time_augmentation.shift_zyx, sizes)[..., ::order]
        again = network(np.ascontiguousarray(moved))[0][..., ::order]
        inside, shared = overlap(scores.shape[1:], test_time_augmentation.shift_zyx, scores.shape[1:])
        scores = scores.copy()
        both = scores[:, *shared]
        both += again[:, *inside]
        both /= 2
    return scores[:, *(each.kept for each in windows)]


def _caching_blank_windows(network: Network) -> Network:
    """The network, with its last result for a window that is constant but for its padding cached.

    Air around a body and the space around a stripped brain are the same window again and again.
    """
    known: list[NDArray[np.float32]] = []  # a window and its result

    def run(window: NDArray[np.float32]) -> NDArray[np.float32]:
        z, y, x = (size // 2 for size in window.shape[2:])
        middle = window[..., z : z + 1, y : y + 1, x : x + 1]
        if ((window != middle) & (window != 0)).any():
            return network(window)
        if not known or not np.array_equal(known[0], window):
            known[:] = window, network(window)
        return known[1]

    return run


def cut_window(
    image: NDArray[np.float16], starts: NDArray[np.intp], sizes: NDArray[np.intp]
) -> NDArray[np.float32]:
    """A box of the image as [1, channel, z, y, x]. Beyond the scan it is 0."""
    crop = np.zeros((len(image), *sizes), np.float32)
    inside, source = overlap(image.shape[1:], tuple(starts), tuple(sizes))
    crop[:, *inside] = image[:, *source]
    return crop[None]


def _windows(shape: tuple[int, ...], tiling: Tiling, overlap_share: float) -> list[list[_Tile]]:
    return [_along(length, axis, tiling, overlap_share) for axis, length in enumerate(shape)]


def _along(length: int, axis: int, tiling: Tiling, overlap_share: float) -> list[_Tile]:
    patch, multiple = tiling.patch_zyx[axis], tiling.multiple_zyx[axis]
    step = tiling.encoder_slice_step or 1 if axis == 0 else 1
    if length <= patch * tiling.stretch or (axis > 0 and tiling.encoder_slice_step):
        size = max(patch, math.ceil(length / multiple) * multiple)
        margin = (size - length) // 2 // step * step
        return [_Tile(-margin, size, slice(0, length), slice(margin, margin + length), np.ones(length, "f4"))]
    last = math.ceil((length - patch) / step)
    count = math.ceil(last / max(1, patch * (1 - overlap_share) / step)) + 1
    starts = (step * np.linspace(0, last, count).round().astype(int)).tolist()
    # A window is least sure at its edges, where it lacks context.
    taper = np.sin(np.pi * (np.arange(patch, dtype=np.float32) + 0.5) / patch) ** 2
    total = np.zeros(starts[-1] + patch, np.float32)
    for start in starts:
        total[start : start + patch] += taper
    tiles = []
    for start in starts:
        kept = slice(0, min(patch, length - start))
        covered = slice(start, start + kept.stop)
        tiles.append(_Tile(start, patch, covered, kept, taper[kept] / total[covered]))
    return tiles
