"""Scans to a network's input, and its output back to a mask. Training and inference share both.

A network's arrays are indexed [z, y, x]: superior, anterior, right.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from engine.core import Progress, UserError, no_progress
from engine.imaging import (
    MAX_SIDE_VOXELS,
    Grid,
    Shape,
    Volume,
    connected_components,
    resample_mask,
    resample_scan,
)
from engine.preprocessing.brain.settings import BrainSettings, Cache, no_cache
from engine.preprocessing.scaling import most_likely_classes, resize, used_box
from engine.storage import Frozen, stored_as

Millimetres = Annotated[float, Field(ge=1e-9, le=1e9)]
_Side = Annotated[int, Field(ge=1, le=8192)]

# A whole-body CT at 1 mm has a third of this.
MAX_PREPARED_VOXELS = 1_500_000_000
_STATISTICS_VOXELS = 200_000
_Z_SCORE_LIMIT = 10
# Of the largest connected component. Anything larger may be a second finding, which is for a reader to judge.
_ISLAND_SHARE = 0.1


class Preprocessing(Frozen):
    """How scans are resampled and normalised for one network, and how its output is cleaned up."""

    spacing_zyx_mm: tuple[Millimetres, Millimetres, Millimetres]
    # For each channel: the range to keep, or None for a z-score of each scan. With `brain`, in MR units.
    windows_hu: tuple[tuple[float, float] | None, ...]
    # Whether a z-score is over the whole image. Otherwise zeros and the brightest outliers are left out.
    z_score_of_whole_image: bool = False
    # If set, every slice is resized to this, whatever its spacing.
    slice_shape_yx: tuple[_Side, _Side] | None = None
    # For pictures, whose scale is often unknown: each is resized so that its longer side has this length.
    picture_side_px: _Side | None = None
    # Organs that are one connected component in every training mask, so that small islands are errors.
    single_component_classes: tuple[Annotated[int, Field(ge=1, le=255)], ...] = stored_as(
        "single_piece_classes", default=(), max_length=255
    )
    # The MS paper's steps, which come before everything else.
    brain: BrainSettings | None = None

    @field_validator("windows_hu")
    @classmethod
    def _run_upwards(cls, windows: tuple[tuple[float, float] | None, ...]) -> object:
        if any(window and not -1e9 < window[0] < window[1] < 1e9 for window in windows):
            raise ValueError("a range of intensities is impossible")
        return windows

    def shape_zyx(self, grid: Grid) -> Shape:
        """The shape of a scan on `grid` once it is prepared. A lone slice stays one, however thick."""
        own = np.array(native_shape_zyx(grid))
        if self.picture_side_px:
            shape = own * picture_spacing_zyx(grid, self.picture_side_px)
        else:
            shape = np.where(own > 1, extent_zyx_mm(grid) / self.spacing_zyx_mm, 1)
        z, y, x = (max(1, round(length)) for length in shape.tolist())
        return (z, *self.slice_shape_yx) if self.slice_shape_yx else (z, y, x)


def to_zyx(volume: Volume) -> NDArray[Any]:
    """A view of the voxels in a network's axis order."""
    return volume.grid.orientation.to_ras(volume.voxels).T


def from_zyx(voxels_zyx: NDArray[Any], grid: Grid) -> Volume:
    """The inverse of `to_zyx`."""
    return Volume(grid.orientation.from_ras(voxels_zyx.T), grid)


def spacing_zyx_mm(grid: Grid) -> NDArray[np.float64]:
    return np.array(grid.spacing_ijk_mm)[list(grid.orientation.array_axes[::-1])]


def native_shape_zyx(grid: Grid) -> Shape:
    """The grid's own shape, in a network's axis order."""
    x, y, z = (grid.shape_ijk[axis] for axis in grid.orientation.array_axes)
    return z, y, x


def extent_zyx_mm(grid: Grid) -> NDArray[np.float64]:
    """The grid's field of view."""
    return spacing_zyx_mm(grid) * native_shape_zyx(grid)


def picture_spacing_zyx(grid: Grid, side_px: int) -> NDArray[np.float64]:
    """The size of a picture's own pixels, in those that it has once its longer side is `side_px`."""
    _, y, x = spacing_zyx_mm(grid) * side_px / extent_zyx_mm(grid)[1:].max()
    return np.array([1, y, x])


def prepare_image(
    channels: Sequence[Volume],
    settings: Preprocessing,
    progress: Progress = no_progress,
    cache: Cache = no_cache,
) -> NDArray[np.float16]:
    """A network's resampled, normalised input [channel, z, y, x], over the first channel's field of view."""
    grid = channels[0].grid
    shape = settings.shape_zyx(grid)
    if np.prod(shape, dtype=float) * len(channels) > MAX_PREPARED_VOXELS or max(shape) > MAX_SIDE_VOXELS:
        size = " × ".join(f"{extent:.0f}" for extent in extent_zyx_mm(grid)[::-1])
        raise UserError(f"the scan measures {size} mm, far too large for this model. Check its voxel size.")
    if settings.brain:
        from engine.preprocessing.brain.head import Head

        # On the first channel's grid and not the reference's, so that no mask is ever resampled.
        channels = Head(channels, settings.brain, progress, cache).finished(0)
    image = np.empty((len(channels), *shape), np.float16)
    for prepared, channel, window_hu in zip(image, channels, settings.windows_hu, strict=True):
        resized = resize(to_zyx(resample_scan(channel, grid)), shape)
        prepared[:] = (
            _windowed(resized, *window_hu)
            if window_hu
            else _z_scored(resized, settings.z_score_of_whole_image)
        )
    return image


def finish_classes(
    probabilities: NDArray[np.uint8], shape_zyx: Shape, settings: Preprocessing
) -> NDArray[np.uint8]:
    """The class of each voxel of a scan that has `shape_zyx` on its own grid."""
    classes = most_likely_classes(probabilities, shape_zyx)
    for index in settings.single_component_classes:
        _remove_islands(classes, index)
    return classes


def classes_from_labels(
    labels: NDArray[np.unsignedinteger],
    values: Sequence[int | Sequence[int]],
    ignore_value: int | None = None,
) -> NDArray[np.uint8]:
    """A network's classes from labels: `values[n]` is class n + 1, and every other value is background.

    Where regions are nested, a value goes to the innermost. `ignore_value` gets the class after the last.
    """
    table = np.zeros(65536, np.uint8)
    for index in sorted(range(len(values)), key=lambda index: -np.size(values[index])):
        table[np.atleast_1d(values[index])] = index + 1
    if ignore_value:
        table[ignore_value] = len(values) + 1
    return _look_up(table, labels)


def classes_on_grid(
    mask: Volume, grid: Grid, values: Sequence[int | Sequence[int]], ignore_value: int | None = None
) -> NDArray[np.uint8]:
    """A mask as a network's classes [z, y, x], on `grid`."""
    return classes_from_labels(to_zyx(resample_mask(mask, grid)), values, ignore_value)


def labels_from_classes(classes: NDArray[np.uint8], values: Sequence[int]) -> NDArray[np.unsignedinteger]:
    """The inverse of `classes_from_labels`."""
    return _look_up(np.array([0, *values], np.uint8 if max(values) < 256 else np.uint16), classes)


def _look_up(table: NDArray[Any], indices: NDArray[np.unsignedinteger]) -> NDArray[Any]:
    result = np.zeros(indices.shape, table.dtype)
    if box := used_box(indices):
        result[box] = table[indices[box]]
    return result


def _remove_islands(classes: NDArray[np.uint8], index: int) -> None:
    region = classes == index
    if box := used_box(region):
        components, sizes = connected_components(region[box])
        is_island = np.append(False, sizes < _ISLAND_SHARE * sizes.max())
        if is_island.any():
            classes[box][is_island[components]] = 0


def _windowed(voxels: NDArray[np.float32], low_hu: float, high_hu: float) -> NDArray[np.float32]:
    np.clip(voxels, low_hu, high_hu, out=voxels)
    voxels -= (low_hu + high_hu) / 2
    voxels *= 4 / (high_hu - low_hu)
    return voxels


def _z_scored(voxels: NDArray[np.float32], whole_image: bool) -> NDArray[np.float32]:
    sample = voxels.ravel()
    if not whole_image:
        step = max(1, round((voxels.size / _STATISTICS_VOXELS) ** (1 / 3)))
        sample = voxels[::step, ::step, ::step].ravel()
        # Zeros are padding or a stripped skull, whose share says nothing about the tissue.
        sample = sample[sample != 0].astype(np.float64)
        if len(sample) < 2:
            return np.zeros_like(voxels)
        sample = np.minimum(sample, np.quantile(sample, 0.999))
    mean, spread = sample.mean(dtype=np.float64), sample.std(dtype=np.float64)
    voxels -= mean
    voxels /= spread or 1
    return np.clip(voxels, -_Z_SCORE_LIMIT, _Z_SCORE_LIMIT, out=voxels)
