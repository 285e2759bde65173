"""What a click or a scribble does: it moves an outline nearby, or else begins a new structure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.core import Progress
from engine.editing.accepting import accept_region
from engine.editing.edits import (
    absolute,
    bounds,
    intersection,
    padded,
    shape_of,
    slice_box,
    union,
    whole,
    with_side,
)
from engine.editing.growing import Grown, grow_from
from engine.editing.lattice import Lattice, VoxelIndices, component_at, without_specks
from engine.editing.prompts.boxes import KeySlice, Outliner
from engine.editing.prompts.cues import Surroundings
from engine.editing.prompts.error_odds import odds_of_error
from engine.editing.prompts.inputs import (
    BoxedRegion,
    BoxPrompt,
    Opinion,
    ShownScan,
    SliceAnswer,
    SliceModel,
    SliceQuestion,
    Stroke,
    encloses,
    few_of,
)
from engine.editing.prompts.outline import LabelOutline, radius_of
from engine.imaging import Box

_MOST_CELLS, _MOST_FLAT_CELLS = 120_000, 60_000
# A click changes the outline over its own depth, plus this share of the structure's radius.
_RADIUS_SHARE = 0.3
_REACH_SPANS = 4.0
_JOINING_MM = 30.0
_SAME_STRUCTURE_DICE = 0.75
_CLICK_LOG_ODDS = 0.3  # the network draws a little tight
_SMOOTHING_SHARE = 0.04  # of the radius: against ragged outlines on fine grids


@dataclass(frozen=True, slots=True)
class StrokeSolver:
    """Works out which voxels one stroke turns to its side."""

    outline: LabelOutline
    scan: ShownScan
    opinion: Opinion | None
    network: SliceModel | None
    earlier: Sequence[Stroke]
    box: Box | None  # the reader's own on this slice, if the stroke belongs to it
    is_guess: bool  # the label comes from clicks alone, so even its extent is in doubt
    flat_axis: int | None  # set if the stroke is to stay on its slice
    progress: Progress

    def region_to_turn(self, stroke: Stroke) -> BoxedRegion | None:
        radius_mm = max(self._radius_mm(stroke), min(self.scan.spacing_mm))
        depth_mm = self._depth_mm(stroke, max(radius_mm, *self.scan.spacing_mm))
        if depth_mm is None and stroke.inside and not self.box:
            grown = self._new_structure(stroke)
            # With no edge of its own, the place is taken for more of what the last clicks were about.
            if not (grown and grown.has_clear_edge) and any(each.inside for each in self.earlier):
                depth_mm = self._depth_mm(stroke, _JOINING_MM)
            if depth_mm is None:
                return grown and (grown.box, grown.region)
        if (depth_mm or radius_mm) >= radius_mm / 2 and (stray := self._stray_piece(stroke)):
            return stray
        return self._moved(stroke, (depth_mm or radius_mm) + _RADIUS_SHARE * radius_mm, radius_mm)

    def _stray_piece(self, stroke: Stroke) -> BoxedRegion | None:
        """The piece under an outside stroke on a slice, if it is the label's lesser part and unasked for."""
        if stroke.inside or self.box or self.flat_axis is None or not (box := self._nearest_on_slice(stroke)):
            return None
        box = intersection(
            padded(box, [size // 8 + 1 for size in shape_of(box)], self.outline.shape), self._slice_of(stroke)
        )
        if not encloses(box, stroke.box) or any(
            each.inside and encloses(box, each.box) for each in self.earlier
        ):
            return None
        piece = component_at(
            self.outline.region_in(box), tuple((stroke.voxels - [side.start for side in box]).T)
        )
        return (
            (box, piece) if 2 * piece.sum() < self.outline.region_in(self._slice_of(stroke)).sum() else None
        )

    def _moved(self, stroke: Stroke, span_mm: float, radius_mm: float) -> BoxedRegion | None:
        from scipy.ndimage import distance_transform_edt, maximum_filter

        lattice = self._lattice(stroke, _REACH_SPANS * span_mm)
        open_to_change = self.outline.region_in(lattice.index) != stroke.inside
        distance_mm, cells = lattice.distance_mm(stroke.voxels), lattice.cells(stroke.voxels)
        depths_mm = np.full_like(distance_mm, radius_mm)
        if not open_to_change.all():
            depths_mm = distance_transform_edt(open_to_change, lattice.cell_mm).astype(np.float32)
        probability = None
        if self.opinion:
            probability = self.opinion.probability_in(lattice.index)
            probability = probability if stroke.inside else 1 - probability
        opposed_mm = lattice.distance_mm(self._opposed(stroke))
        around = Surroundings(
            lattice,
            cells,
            distance_mm,
            open_to_change,
            depths_mm,
            self.scan,
            probability,
            radius_mm,
            self.earlier,
            opposed_mm,
        )
        answer = self.network.answer(self.scan, self._question(stroke)) if self.network else None
        odds = odds_of_error(around, stroke, answer, self.is_guess)
        if self.network or self.flat_axis is not None:
            odds = lattice.blurred(odds, min(_SMOOTHING_SHARE * radius_mm, around.depth_mm / 4))
        room_mm = np.minimum(opposed_mm, _REACH_SPANS * span_mm) - distance_mm
        odds = np.minimum(odds, room_mm / span_mm)
        reached = component_at((odds > 0) & open_to_change, cells)
        # The cells just across the outline join in, so that no seam is left between two of them.
        joined = reached | (maximum_filter(reached, 3) & ~open_to_change)
        return lattice.where_positive(np.where(joined, odds, -abs(odds)))

    def _question(self, stroke: Stroke) -> SliceQuestion:
        """What is known on the stroke's slice: the present outline, and every stroke near it."""
        nearest = self._nearest_on_slice(stroke)
        own = stroke.box
        box = self.box or (nearest and union([nearest, own] if stroke.inside else [nearest]))
        if not box:
            return self._first_question(stroke)
        focus = union([box, own])
        around = padded(
            focus,
            [0 if axis == stroke.axis else size // 2 for axis, size in enumerate(shape_of(focus))],
            self.outline.shape,
        )
        strokes = [each for each in self.earlier if encloses(around, each.box)]
        if self.is_guess and any(each.inside for each in (*strokes, stroke)):
            box = None
        return SliceQuestion(stroke.axis, focus, box, [*strokes, stroke], self.outline.region_in)

    def _first_question(self, stroke: Stroke) -> SliceQuestion:
        view = stroke.view or self._slice_of(stroke)
        opposed = [each for each in self.earlier if not each.inside and encloses(view, each.box)]
        return SliceQuestion(stroke.axis, view, None, [*opposed, stroke], is_view=True)

    def _nearest_on_slice(self, stroke: Stroke) -> Box | None:
        """The box around the label's piece that is nearest to the stroke on its slice."""
        lattice = Lattice.over(self._slice_of(stroke), self.scan.spacing_mm, _MOST_FLAT_CELLS)
        if not (region := self.outline.region_in(lattice.index)).any():
            return None
        nearest = np.where(region, lattice.distance_mm(stroke.voxels[:1]), np.inf).argmin()
        cells = bounds(component_at(region, np.unravel_index([nearest], region.shape)))
        return cells and lattice.voxel_box(cells)

    def _new_structure(self, stroke: Stroke) -> Grown | None:
        mask, voxel = self.outline.editor.voxels, tuple(stroke.voxels[0].tolist())
        drafted = self.opinion and self.opinion.labels[voxel] == self.outline.label
        if (
            self.opinion
            and drafted
            and (edit := accept_region(mask, self.opinion.labels, voxel, self.flat_axis))
        ):
            return Grown(edit.box, edit.where, has_clear_edge=True)
        if self.network is None:
            return self._grown(stroke)
        answer = self.network.answer(self.scan, self._first_question(stroke))
        if not (found := _piece_at(answer, stroke.voxels, self.scan)):
            return None
        if self.flat_axis is None:
            found = self._through_slices(self.network, stroke, found)
        return found and Grown(*found, has_clear_edge=True)

    def _grown(self, stroke: Stroke) -> Grown | None:
        """What looks like the clicked place, up to its sharpest edge."""
        box = whole(self.outline.shape) if self.flat_axis is None else self._slice_of(stroke)
        corner = [side.start for side in box]
        grown = grow_from(
            self.scan.grey[box], self.scan.spacing_mm, stroke.voxels - corner, self._opposed(stroke) - corner
        )
        return grown and grown._replace(box=absolute(grown.box, box))

    def _through_slices(
        self, network: SliceModel, stroke: Stroke, on_slice: BoxedRegion
    ) -> BoxedRegion | None:
        """The whole of a structure from its outline on one slice. The two other planes say where it ends."""
        self.progress(0, 0, "Outlining")
        axis, spacing_mm, (box, region) = stroke.axis, self.scan.spacing_mm, on_slice
        key = KeySlice(axis, box, self.outline.turned(box, region, True).region_in)
        grown = self._grown(stroke)
        if grown and grown.has_clear_edge:
            cut = LabelOutline(self.outline.editor, self.outline.label).turned(grown.box, grown.region, True)
            own = cut.region_in(self._slice_of(stroke)) & ~cut.drawn_in(self._slice_of(stroke))
            if 2 * (own[with_side(box, axis, 0, 1)] & region).sum() > _SAME_STRUCTURE_DICE * (
                own.sum() + region.sum()
            ):
                return grown.box, grown.region
        radius = radius_of(int(region.sum()), np.delete(spacing_mm, axis).tolist()) / spacing_mm[axis]
        reach = padded(
            box, [round(2.5 * radius) + 1 if each == axis else 0 for each in range(3)], self.outline.shape
        )
        ends = [(key.number + 0.5 - radius, key.number + 0.5 + radius)]
        voxels = np.argwhere(region) + [side.start for side in box]
        for across in {0, 1, 2} - {axis}:
            self.progress(0, 0, "Outlining")
            number = int(np.quantile(voxels[:, across], 0.5, method="nearest"))
            chord = voxels[voxels[:, across] == number]
            points = chord[[len(chord) // 6, len(chord) // 2, len(chord) * 5 // 6]]
            question = SliceQuestion(
                across, with_side(reach, across, number, number + 1), None, [Stroke(points, True)]
            )
            piece = _piece_at(network.answer(self.scan, question), points, self.scan)
            if piece and encloses(reach[axis : axis + 1], piece[0][axis : axis + 1]):
                ends.append((piece[0][axis].start, piece[0][axis].stop))
        start, stop = np.mean(ends[1:] or ends, axis=0).round().astype(int).tolist()
        solid = intersection(with_side(box, axis, min(start, key.number), max(stop, key.number + 1)), reach)
        return Outliner(self.scan, network, self.opinion, self.progress).in_box(BoxPrompt(solid, None), [key])

    def _radius_mm(self, stroke: Stroke) -> float:
        if self.flat_axis is None:
            return self.outline.radius_mm(self.scan.spacing_mm)
        nearest = self._nearest_on_slice(stroke)
        count = np.count_nonzero(self.outline.region_in(nearest)) if nearest else 0
        return radius_of(int(count), np.delete(self.scan.spacing_mm, stroke.axis).tolist())

    def _depth_mm(self, stroke: Stroke, reach_mm: float) -> float | None:
        """How far the stroke lies from the outline; None if out of reach."""
        lattice = self._lattice(stroke, reach_mm)
        across = self.outline.region_in(lattice.index) == stroke.inside
        depths_mm = [lattice.distance_mm(voxel[None])[across].min(initial=np.inf) for voxel in stroke.voxels]
        return float(min(max(depths_mm), reach_mm)) if min(depths_mm) <= reach_mm else None

    def _lattice(self, stroke: Stroke, reach_mm: float) -> Lattice:
        most_cells = _MOST_CELLS if self.flat_axis is None else _MOST_FLAT_CELLS
        return Lattice.around(
            stroke.voxels, reach_mm, self.outline.shape, self.scan.spacing_mm, most_cells, self.flat_axis
        )

    def _opposed(self, stroke: Stroke) -> VoxelIndices:
        against = [few_of(each.voxels) for each in self.earlier if each.inside != stroke.inside]
        return np.concatenate([np.empty((0, 3), np.intp), *against])

    def _slice_of(self, stroke: Stroke) -> Box:
        return slice_box(self.outline.shape, stroke.axis, int(stroke.voxels[0, stroke.axis]))


def _piece_at(answer: SliceAnswer, voxels: VoxelIndices, scan: ShownScan) -> BoxedRegion | None:
    """The connected part of an answer that holds these voxels, in its tightest box."""
    lattice = Lattice.over(answer.frame, scan.spacing_mm, _MOST_FLAT_CELLS)
    log_odds, cells = answer.on(lattice) + _CLICK_LOG_ODDS, lattice.cells(voxels)
    log_odds = without_specks(
        lattice.blurred(
            log_odds,
            _SMOOTHING_SHARE
            * radius_of(int((log_odds > 0).sum()), np.delete(lattice.cell_mm, answer.axis).tolist()),
        )
    )
    log_odds -= min(0, log_odds[cells].max() - 0.5)
    found = lattice.where_positive(np.where(component_at(log_odds > 0, cells), log_odds, -abs(log_odds)))
    tight = found and bounds(found[1])
    return (absolute(tight, found[0]), found[1][tight]) if found and tight else None
