"""Corrects one label from clicks and scribbles. Nothing here changes the mask: it ends in one `Edit`."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing.accepting import accept_region
from engine.editing.click_cues import Surroundings, odds_of_error
from engine.editing.editor import MaskEditor
from engine.editing.edits import Edit, box_around, relative, shape_of, union
from engine.editing.growing import Grown, grow_from
from engine.editing.lattice import Lattice, ScalarField, VoxelIndices, component_at
from engine.editing.regions import sparing
from engine.editing.slices import reshaped
from engine.imaging import Box, Labels, Region

_MOST_CELLS = 120_000
_MOST_POINTS_OF_A_SCRIBBLE = 12
# A click changes the outline over its own depth, plus this share of the structure's radius.
_RADIUS_SHARE = 0.3
_REACH_SPANS = 4.0
_JOINING_MM = 30.0


class Stroke(NamedTuple):
    """A click, or the voxels under a scribble."""

    voxels: VoxelIndices
    inside: bool


class Opinion(NamedTuple):
    """A model's prediction: its labels, and its probability for the label being corrected."""

    labels: Labels
    probability_in: Callable[[Box], ScalarField]  # the box may have steps


class _StrokeEffect(NamedTuple):
    """A stroke, and the voxels that it changed."""

    stroke: Stroke
    box: Box
    turned: Region  # to the stroke's side


@dataclass(slots=True)
class Correction:
    """One label being corrected by strokes.

    Each stroke builds on the result of those before it, and never overrules one.
    """

    editor: MaskEditor
    label: int
    scan: NDArray[Any]
    spacing_mm: Sequence[float]
    opinion: Opinion | None = None
    parts: Sequence[int] = ()  # the labels that it includes, which count as inside and never change
    _steps: list[_StrokeEffect] = field(default_factory=list)

    @property
    def mask(self) -> Labels:
        return self.editor.voxels

    @property
    def strokes(self) -> list[Stroke]:
        return [step.stroke for step in self._steps]

    def drawn_in(self, box: Box) -> Region:
        """The label within `box`, before any stroke."""
        voxels = self.mask[box]
        return np.isin(voxels, [self.label, *self.parts]) if self.parts else voxels == self.label

    def region_in(self, box: Box) -> Region:
        """The label within `box`, with the strokes so far applied. The box may have steps."""
        region = self.drawn_in(box)
        for step in self._steps:
            in_region, in_step = zip(*map(_shared, box, step.box), strict=True)
            region[in_region][step.turned[in_step]] = step.stroke.inside
        return region

    def edit(self) -> Edit | None:
        """The one edit that applies every stroke; None without strokes."""
        box = union(step.box for step in self._steps)
        if not box:
            return None
        return sparing(reshaped(self.mask, box, self.region_in(box), self.label), self.mask, self.parts)

    def add(self, stroke: Stroke) -> None:
        """Adds a stroke, and works out which voxels around it change."""
        own = box_around(stroke.voxels)
        in_own = tuple((stroke.voxels - [side.start for side in own]).T)
        wrong = stroke.voxels[self.region_in(own)[in_own] != stroke.inside]
        found = self._region_to_turn(Stroke(_few(wrong), stroke.inside)) if len(wrong) else None
        box = union([own, found[0]]) if found else own
        turned = np.zeros(shape_of(box), bool)
        if found:
            turned[relative(found[0], box)] = found[1]
        for each in (*self.strokes, stroke):
            within = each.voxels - [side.start for side in box]
            within = within[((within >= 0) & (within < turned.shape)).all(axis=1)]
            if each is stroke or each.inside != stroke.inside:
                turned[tuple(within.T)] = each is stroke
        self._steps.append(_StrokeEffect(stroke, box, turned))

    def remove_last(self) -> None:
        del self._steps[-1:]

    def _region_to_turn(self, stroke: Stroke) -> tuple[Box, Region] | None:
        from scipy.ndimage import maximum_filter

        against = [_few(each.voxels) for each in self.strokes if each.inside != stroke.inside]
        opposed = np.concatenate([np.empty((0, 3), np.intp), *against])
        radius_mm = self._radius_mm()
        depth_mm = self._depth_mm(stroke, max(radius_mm, *self.spacing_mm))
        if depth_mm is None and stroke.inside:
            grown = self._new_component(stroke, opposed)
            # With no edge of its own, the place is taken for more of what the last clicks were about.
            if not (grown and grown.has_clear_edge) and any(each.inside for each in self.strokes):
                depth_mm = self._depth_mm(stroke, _JOINING_MM)
            if depth_mm is None:
                return grown and (grown.box, grown.region)
        span_mm = (depth_mm or radius_mm) + _RADIUS_SHARE * radius_mm
        lattice = Lattice.around(
            stroke.voxels, _REACH_SPANS * span_mm, self.mask.shape, self.spacing_mm, _MOST_CELLS
        )
        open_to_change = self.region_in(lattice.index) != stroke.inside
        distance_mm, cells = lattice.distance_mm(stroke.voxels), lattice.cells(stroke.voxels)
        probability = None
        if self.opinion:
            probability = self.opinion.probability_in(lattice.index)
            probability = probability if stroke.inside else 1 - probability
        image = lattice.smoothed(self.scan)
        odds = odds_of_error(
            Surroundings(lattice, cells, distance_mm, open_to_change, image, probability, radius_mm)
        )
        room_mm = np.minimum(lattice.distance_mm(opposed), _REACH_SPANS * span_mm) - distance_mm
        odds = np.minimum(odds, room_mm / span_mm)
        reached = component_at((odds > 0) & open_to_change, cells)
        # The cells just across the outline join in, so that no seam is left between two of them.
        joined = reached | (maximum_filter(reached, 3) & ~open_to_change)
        return lattice.where_positive(np.where(joined, odds, -abs(odds)))

    def _radius_mm(self) -> float:
        """The radius of a ball as large as the label, or as the most that one stroke has changed."""
        found = max((np.count_nonzero(step.turned) for step in self._steps), default=0)
        voxels = max(self.editor.voxels_by_label.get(self.label, 0), found)
        in_plane_mm = [mm for mm, length in zip(self.spacing_mm, self.mask.shape, strict=True) if length > 1]
        if len(in_plane_mm) == 2:  # in one slice, of a disc
            return math.sqrt(voxels * math.prod(in_plane_mm) / math.pi)
        return (voxels * math.prod(self.spacing_mm) * 3 / (4 * math.pi)) ** (1 / 3)

    def _depth_mm(self, stroke: Stroke, reach_mm: float) -> float | None:
        """How far the stroke lies from the outline; None if out of reach."""
        lattice = Lattice.around(stroke.voxels, reach_mm, self.mask.shape, self.spacing_mm, _MOST_CELLS)
        across = self.region_in(lattice.index) == stroke.inside
        depths_mm = [lattice.distance_mm(voxel[None])[across].min(initial=np.inf) for voxel in stroke.voxels]
        return float(min(max(depths_mm), reach_mm)) if min(depths_mm) <= reach_mm else None

    def _new_component(self, stroke: Stroke, opposed: VoxelIndices) -> Grown | None:
        voxel = tuple(stroke.voxels[0].tolist())
        drafted = self.opinion and self.opinion.labels[voxel] == self.label
        if self.opinion and drafted and (edit := accept_region(self.mask, self.opinion.labels, voxel)):
            return Grown(edit.box, edit.where, has_clear_edge=True)
        return grow_from(self.scan, self.spacing_mm, stroke.voxels, opposed)


def _shared(side: slice, other: slice) -> tuple[slice, slice]:
    """The overlap of a side that has steps with one that has none, as a slice of each."""
    places = range(side.start, side.stop, side.step or 1)
    first, last = bisect_left(places, other.start), bisect_left(places, other.stop)
    start = max(0, places.start + first * places.step - other.start)
    return slice(first, last), slice(start, start + (last - first) * places.step, places.step)


def _few(voxels: VoxelIndices) -> VoxelIndices:
    return voxels[:: -(-len(voxels) // _MOST_POINTS_OF_A_SCRIBBLE)]
