"""Finds the slices that a reader passed over: the outline stops abruptly, while the scan goes on alike."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing import bounds, padded
from engine.imaging import Labels, Region, Volume, bounding_box, label_values

_FEWEST_VOXELS = 8
# A structure tapers towards its real ends, so a face this large beside a gap was cut.
_ABRUPT_SHARE = 0.25
_LEAST_OVERLAP = 0.5
# An outline on one slice alone is natural unless it is this many times as wide as the slice is thick.
_FLATNESS = 3
_RIM_VOXELS = 3


class SkippedSlices(NamedTuple):
    """The empty slices across one axis (0 sagittal, 1 coronal, 2 axial) that a structure goes through."""

    label: int
    axis: int
    slice_count: int


class _SliceStack(NamedTuple):
    """One structure's surroundings, with the axis under test first."""

    drawn: Region
    unknown: Region
    channels: Callable[[], list[NDArray[Any]]]

    def goes_on(self, outline: Region, drawn_at: Sequence[int], empty_at: int) -> bool:
        """Whether, within `outline`, the empty slice is undeclared and looks as the drawn ones do."""
        from scipy.ndimage import binary_dilation

        if not 0 <= empty_at < len(self.drawn) or self.unknown[empty_at][outline].mean() > 0.5:
            return False
        for scan in self.channels():
            inside = np.concatenate([scan[index][outline] for index in drawn_at]).astype(float)
            rim = np.concatenate(
                [
                    scan[index][binary_dilation(outline, iterations=_RIM_VOXELS) & ~self.drawn[index]]
                    for index in drawn_at
                ]
            )
            contrast = abs(inside.mean() - rim.mean(dtype=float)) if rim.size else 0
            change = abs(scan[empty_at][outline].mean(dtype=float) - inside.mean())
            if change > max(contrast / 2, inside.std()):
                return False
        return True


def find_skipped_slices(
    mask: Volume, load_scan: Callable[[], list[Volume]], ignore_value: int | None
) -> list[SkippedSlices]:
    """For each structure that skips slices, the axis along which it skips most.

    The scan is loaded only if a structure's shape gives cause.
    """
    if min(mask.grid.shape_ijk) == 1:
        return []
    mask, load_scan = mask.to_ras(), cache(load_scan)
    labels = [label for label in label_values(mask.voxels) if label != ignore_value]
    used = padded(bounding_box(mask.voxels), [_RIM_VOXELS] * 3, mask.voxels.shape)
    voxels: Labels = mask.voxels[used]

    def most_skipped(label: int) -> SkippedSlices:
        box = padded(bounds(voxels == label) or used, [_RIM_VOXELS] * 3, voxels.shape)

        def skipped(axis: int) -> SkippedSlices:
            def channels() -> list[NDArray[Any]]:
                return [np.moveaxis(each.to_ras().voxels[used][box], axis, 0) for each in load_scan()]

            part = np.moveaxis(voxels[box], axis, 0)
            stack = _SliceStack(part == label, part == (ignore_value or -1), channels)
            spacing_mm = mask.grid.spacing_ijk_mm
            wide_voxels = (_FLATNESS * spacing_mm[axis]) ** 2 * spacing_mm[axis] / math.prod(spacing_mm)
            return SkippedSlices(label, axis, len({*_bridged(stack), *_beside_lone(stack, wide_voxels)}))

        return max(map(skipped, range(3)), key=lambda each: each.slice_count)

    return [found for found in map(most_skipped, labels) if found.slice_count]


def _bridged(stack: _SliceStack) -> Iterator[int]:
    """The slices of each gap between two large outlines that lie over each other."""
    areas = stack.drawn.sum(axis=(1, 2))
    for before, after in pairwise(np.flatnonzero(areas).tolist()):
        if after - before == 1 or max(areas[before], areas[after]) < _ABRUPT_SHARE * areas.max():
            continue
        shared = stack.drawn[before] & stack.drawn[after]
        if shared.sum() >= max(_FEWEST_VOXELS, _LEAST_OVERLAP * min(areas[before], areas[after])):
            gap = range(before + 1, after)
            if all(stack.goes_on(shared, (before, after), index) for index in gap):
                yield from gap


def _beside_lone(stack: _SliceStack, wide_voxels: float) -> Iterator[int]:
    """The neighbours of drawn slices that each stand alone, if those hold most of the structure."""
    areas = stack.drawn.sum(axis=(1, 2))
    beside = np.pad(areas, 1)
    lone = np.flatnonzero((areas >= _FEWEST_VOXELS) & (beside[:-2] == 0) & (beside[2:] == 0))
    if areas[lone].sum() > areas.sum() / 2 and (len(lone) >= 3 or areas[lone].max() >= wide_voxels):
        for index in lone.tolist():
            yield from (
                near for near in (index - 1, index + 1) if stack.goes_on(stack.drawn[index], (index,), near)
            )
