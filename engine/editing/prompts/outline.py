"""One label as prompts have changed it so far. The mask itself stays as it is."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from engine.editing.editor import MaskEditor
from engine.editing.edits import Edit, absolute, bounds, box_around, is_among, padded, shape_of, union
from engine.editing.lattice import VoxelIndices
from engine.editing.regions import enclosing, sparing
from engine.editing.slices import reshaped
from engine.imaging import Box, Region

# Shares of a new structure that lie in another label, and of that label that it covers.
_MOSTLY, _ENCLOSED, _SAME = 0.5, 0.8, 0.85


class _Turn(NamedTuple):
    """Voxels that a prompt has put inside the label, or outside it."""

    box: Box
    region: Region
    inside: bool


@dataclass(frozen=True, slots=True)
class LabelOutline:
    """A label and the changes to it. Each change gives a new outline."""

    editor: MaskEditor
    label: int
    parts: Sequence[int] = ()  # the labels that it includes, which count as inside and never change
    turns: tuple[_Turn, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.editor.voxels.shape

    def drawn_in(self, box: Box) -> Region:
        """The label within `box`, before any change."""
        return is_among(self.editor.voxels[box], [self.label, *self.parts])

    def region_in(self, box: Box) -> Region:
        """The label within `box`, with the changes. The box may have steps."""
        region = self.drawn_in(box)
        for turn in self.turns:
            in_region, in_turn = zip(*map(_shared, box, turn.box), strict=True)
            region[in_region][turn.region[in_turn]] = turn.inside
        return region

    def edit(self) -> Edit | None:
        """The one edit that makes every change; None without any."""
        if not (box := union(turn.box for turn in self.turns)):
            return None
        mask = self.editor.voxels
        return sparing(reshaped(mask, box, self.region_in(box), self.label), mask, self.parts)

    def radius_mm(self, spacing_mm: Sequence[float]) -> float:
        """The radius of a ball as large as the label, or as the most that one change has turned."""
        turned = max((int(np.count_nonzero(turn.region)) for turn in self.turns), default=0)
        voxels = max(self.editor.voxels_by_label.get(self.label, 0), turned)
        return radius_of(
            voxels, [mm for mm, length in zip(spacing_mm, self.shape, strict=True) if length > 1]
        )

    def turned(self, box: Box, region: Region, inside: bool) -> Self:
        if (tight := bounds(region)) is None:
            return self
        return replace(self, turns=(*self.turns, _Turn(absolute(tight, box), region[tight], inside)))

    def with_voxels(self, voxels: VoxelIndices, inside: bool) -> Self:
        box = box_around(voxels)
        region = np.zeros(shape_of(box), bool)
        region[tuple((voxels - [side.start for side in box]).T)] = True
        return self.turned(box, region, inside)

    def joined_by(self, box: Box, region: Region, clicked: VoxelIndices | None = None) -> Self:
        """The outline with a region added.

        Another label gives way only where it was clicked, or if the region lies within it. So a box around
        a heart spares the cavity and the lungs, and a box around a nucleus takes it out of its cell.
        """
        editor, values = self.editor, self.editor.voxels[box]
        free = {0, self.label, editor.ignore_value, *self.parts, *enclosing(editor.nesting, self.label)}
        free |= set() if clicked is None else set(editor.voxels[tuple(clicked.T)].tolist())
        counts, spared = np.bincount(values[region]), []
        for other in set(np.flatnonzero(counts).tolist()) - free:
            nearby = editor.voxels[padded(box, [size // 4 for size in shape_of(box)], self.shape)]
            is_enclosed = counts[other] > _ENCLOSED * np.count_nonzero(nearby == other)
            if counts[other] / counts.sum() < (_SAME if is_enclosed else _MOSTLY):
                spared.append(other)
        return self.turned(box, region & ~np.isin(values, [*spared, *editor.locked]), True)


def radius_of(voxel_count: int, spacing_mm: Sequence[float]) -> float:
    """The radius in mm of a ball of so many voxels, or with two spacings, of a disc."""
    size = voxel_count * math.prod(spacing_mm)
    return math.sqrt(size / math.pi) if len(spacing_mm) == 2 else (size * 3 / (4 * math.pi)) ** (1 / 3)


def _shared(side: slice, other: slice) -> tuple[slice, slice]:
    """The overlap of a side that has steps with one that has none, as a slice of each."""
    places = range(side.start, side.stop, side.step or 1)
    first, last = bisect_left(places, other.start), bisect_left(places, other.stop)
    start = max(0, places.start + first * places.step - other.start)
    return slice(first, last), slice(start, start + (last - first) * places.step, places.step)
