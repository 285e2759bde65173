"""A structure from a box around it, or from its outlines on two slices.

Each adds up log-odds: a plain guess at the shape, a slice model's answers, and the intensities.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.core import Progress
from engine.editing.edits import bounds, padded, relative, shape_of, union, with_side
from engine.editing.interpolation import shapes_between, signed_depth_mm
from engine.editing.lattice import Lattice, ScalarField, without_specks
from engine.editing.prompts.ellipsoid import ellipsoid_radius, offsets_along_axes, offsets_from
from engine.editing.prompts.inputs import (
    SURE_LOG_ODDS,
    BoxedRegion,
    BoxPrompt,
    Opinion,
    ShownScan,
    SliceModel,
    SliceQuestion,
    log_odds_of,
)
from engine.editing.prompts.likeness import Levels, levels_on, likelihood_ratio
from engine.editing.prompts.outline import radius_of
from engine.imaging import Box, Region

_MOST_CELLS, _MOST_FLAT_CELLS = 400_000, 90_000
_MOST_SLICES, _MOST_CROSS_SLICES = 16, 5
_THICK_SLICE_RATIO = 2
_MARGIN_SHARE = 0.25
# In halves of a box's sides, from its centre: how far a structure may overshoot, and must reach.
_OVERSHOOT, _LEAST_REACH = 1.2, 0.7
_PASSES = 2
_BLUR_SHARE = 0.018
_EDGE_ROUNDS, _RIM_CELLS = 2, 2
_SMOOTHING_CELLS = 0.7
_FAR_MM = 1e4
_KEY_REACH_RADII = 0.3


class _EvidenceWeights(NamedTuple):
    """The weight of each kind of evidence, chosen on simulated boxes in public training pools."""

    constant: float
    shape: float  # the guess
    slices: float  # the slice model
    likeness: float  # intensities in the outline so far, against those around it
    contrast: float = 0  # intensities in the box, against those around it
    opinion: float = 0.5


_FLAT = _EvidenceWeights(0.5, 2.0, 1.0, 0.6, 0.2)
_SOLID = _EvidenceWeights(-0.35, 1.5, 0.5, 0.9, 0.6)
_BETWEEN = _EvidenceWeights(-0.1, 3.5, 0.5, 1.1)


class KeySlice(NamedTuple):
    """A slice on which the reader has settled the outline."""

    axis: int
    box: Box  # one slice thick, around the outline
    drawn_in: Callable[[Box], Region]  # the box may have steps

    @property
    def number(self) -> int:
        return self.box[self.axis].start

    def on(self, lattice: Lattice) -> Region:
        """The outline at the cells' places within the slice, as one layer of the lattice."""
        layer = self.drawn_in(with_side(lattice.index, self.axis, self.number, self.number + 1))
        for axis, offsets in enumerate(offsets_along_axes(lattice, self.box)):
            if axis != self.axis:
                layer = layer & (abs(offsets) < 1 + 2 * _MARGIN_SHARE)
        return layer


@dataclass(frozen=True, slots=True)
class Outliner:
    """Outlines structures in one scan."""

    scan: ShownScan
    model: SliceModel
    opinion: Opinion | None
    progress: Progress

    def in_box(self, prompt: BoxPrompt, keys: Sequence[KeySlice] = ()) -> BoxedRegion | None:
        """The structure that fills the box, and keeps to the key slices that cross it."""
        box, is_flat = prompt.box, prompt.axis is not None
        mixture, lattice = _FLAT if is_flat else _SOLID, self._lattice_around(box, prompt.axis)
        levels, offsets = levels_on(self.scan, lattice), offsets_from(lattice, box)
        radius, reach = ellipsoid_radius(lattice, box, levels), abs(offsets).max(axis=-1)
        guess = mixture.constant + mixture.shape * (1 - radius)
        guess += mixture.contrast * _blurred(likelihood_ratio(levels, radius < 0.8, reach > 1), lattice)
        guess += sum(SURE_LOG_ODDS / 2 * _vote_of(key, lattice) for key in keys)
        region = (reach < 1) & (is_flat | (radius < 1.1))
        for _ in range(1 if is_flat else _PASSES):
            field = guess + mixture.slices * self._answers(lattice, region, box, prompt.axis)
            field += mixture.opinion * self._opinion_on(lattice, field > 0)
            found = (field > 0) & (reach < _OVERSHOOT)
            field = _drawn_to_edges(field, found, levels, lattice, mixture.likeness)
            field = np.where(reach < _OVERSHOOT, field, -SURE_LOG_ODDS)
            field = np.where(reach < _OVERSHOOT, field + _shortfall(field, lattice, box), field)
            region = field > 0
        return lattice.where_positive(without_specks(field))

    def between(self, first: KeySlice, last: KeySlice) -> BoxedRegion | None:
        """The structure from one key slice to a later one."""
        axis, box = first.axis, union([first.box, last.box])
        lattice = self._lattice_around(box, axis)
        ends, count = [key.on(lattice).squeeze(axis) for key in (first, last)], lattice.shape[axis]
        if count < 3 or not all(end.any() for end in ends):
            return None
        cell_mm = np.delete(lattice.cell_mm, axis).tolist()
        layers = [ends[0], *shapes_between(ends[0], ends[1], count - 1, cell_mm), ends[1]]
        radius_mm = max(_radius_mm(end, cell_mm) for end in ends)
        depths = _depths_by_slice_mm(np.stack(layers, axis), lattice, axis)
        depths = np.clip(depths / radius_mm, -1, 0.4)
        region, near = depths > 0, depths > -0.6
        likeness = likelihood_ratio(levels_on(self.scan, lattice), region, near & ~region)
        field = _BETWEEN.constant + _BETWEEN.shape * depths + _BETWEEN.likeness * _blurred(likeness, lattice)
        field += _BETWEEN.slices * _blurred(self._answers(lattice, region, box, axis), lattice)
        field += _BETWEEN.opinion * self._opinion_on(lattice, field > 0)
        # No slice is left empty.
        highest = field.max(axis=tuple({0, 1, 2} - {axis}), keepdims=True)
        field += np.maximum(0, 1 - highest)
        return lattice.where_positive(without_specks(np.where(near, field, -SURE_LOG_ODDS)))

    def carried(self, before: KeySlice, after: KeySlice) -> tuple[Box, Region, Region]:
        """What the slices around one gain and lose, if their outlines follow its own less with distance."""
        axis, spacing_mm = after.axis, self.scan.spacing_mm
        reach = math.ceil(
            _KEY_REACH_RADII * max(np.multiply(shape_of(after.box), spacing_mm)) / spacing_mm[axis]
        )
        box = padded(after.box, [reach * (each == axis) for each in range(3)], self.scan.grey.shape)
        lattice = self._lattice_around(box, axis)

        def depths_mm(region: Region) -> ScalarField:
            return _depths_by_slice_mm(region, lattice, axis)

        shift_mm = _nearness(after, lattice) * (depths_mm(after.on(lattice)) - depths_mm(before.on(lattice)))
        moved_mm = depths_mm(before.drawn_in(lattice.index)) + shift_mm
        drawn, half_voxel_mm = after.drawn_in(lattice.box), min(spacing_mm) / 2
        changes = []
        for sign, side in ((1, ~drawn), (-1, drawn)):
            turned = np.zeros(drawn.shape, bool)
            if found := lattice.where_positive(np.minimum(sign * moved_mm, sign * shift_mm - half_voxel_mm)):
                turned[relative(found[0], lattice.box)] = found[1]
            np.moveaxis(turned, axis, 0)[after.number - lattice.box[axis].start] = False
            changes.append(turned & side)
        return lattice.box, changes[0], changes[1]

    def _lattice_around(self, box: Box, flat_axis: int | None) -> Lattice:
        margins = [
            0 if axis == flat_axis else round(size * _MARGIN_SHARE) + 1
            for axis, size in enumerate(shape_of(box))
        ]
        around = padded(box, margins, self.scan.grey.shape)
        return Lattice.over(
            around, self.scan.spacing_mm, _MOST_CELLS if min(shape_of(around)) > 1 else _MOST_FLAT_CELLS
        )

    def _answers(self, lattice: Lattice, region: Region, focus: Box, axis: int | None) -> ScalarField:
        """The slice model's log-odds along an axis, or else along each whose slices are sharp."""
        if axis is not None:
            return self._answers_along(lattice, region, focus, axis, _MOST_SLICES)
        spacing_mm = np.array(self.scan.spacing_mm)
        main = acquired_axis(self.scan.grey.shape, self.scan.spacing_mm)
        answers = self._answers_along(lattice, region, focus, main, _MOST_SLICES)
        if spacing_mm.max() < _THICK_SLICE_RATIO * spacing_mm.min():
            across = (
                self._answers_along(lattice, region, focus, other, _MOST_CROSS_SLICES)
                for other in {0, 1, 2} - {main}
            )
            answers = (2 * answers + sum(across)) / 4
        return _blurred(answers, lattice)

    def _answers_along(
        self, lattice: Lattice, region: Region, focus: Box, axis: int, most: int
    ) -> ScalarField:
        """The answers to boxes around `region` on at most so many slices, blended between those."""
        places = lattice.positions[axis].ravel()
        within = np.flatnonzero((places >= focus[axis].start) & (places < focus[axis].stop))
        asked = np.unique(within[((np.arange(most) + 0.5) / most * len(within)).astype(int)]).tolist()
        layers = np.full((len(asked), *np.delete(lattice.shape, axis)), -SURE_LOG_ODDS, np.float32)
        for done, layer in enumerate(asked):
            self.progress(done, len(asked), "Outlining")
            if cells := bounds(region.take([layer], axis)):
                number = int(places[layer])
                box = with_side(lattice.voxel_box(cells), axis, number, number + 1)
                question = SliceQuestion(axis, with_side(focus, axis, number, number + 1), box)
                layers[done] = self.model.answer(self.scan, question).on(lattice).squeeze(axis)
        weights = np.array(
            [np.interp(range(len(places)), asked, one) for one in np.eye(len(asked))], np.float32
        )
        answers = np.tensordot(weights.T, layers, axes=1)
        answers[np.setdiff1d(range(len(places)), within)] = -SURE_LOG_ODDS
        return np.moveaxis(answers, 0, axis)

    def _opinion_on(self, lattice: Lattice, found: Region) -> ScalarField | float:
        """The project's model's log-odds, as far as it sees the structure that the prompt has found."""
        if self.opinion is None:
            return 0
        log_odds = log_odds_of(self.opinion.probability_in(lattice.index))
        return log_odds * float((found & (log_odds > 0)).sum() / max((found | (log_odds > 0)).sum(), 1)) ** 2


def acquired_axis(shape: Sequence[int], spacing_mm: Sequence[float]) -> int:
    """The axis across a thick-slice scan's own slices; the axial one where voxels are about cubic."""
    if min(shape) == 1:
        return list(shape).index(1)
    thickest = int(np.argmax(spacing_mm))
    return thickest if spacing_mm[thickest] > 1.5 * spacing_mm[2] else 2


def _drawn_to_edges(
    field: ScalarField, found: Region, levels: Levels, lattice: Lattice, weight: float
) -> ScalarField:
    """The log-odds, plus what the intensities in the outline say against those just outside it."""
    from scipy.ndimage import maximum_filter

    for _ in range(_EDGE_ROUNDS):
        rim = maximum_filter(found, 2 * _RIM_CELLS + 1) & ~found
        drawn = field + weight * _blurred(likelihood_ratio(levels, found, rim), lattice)
        found = (drawn > 0) & (found | rim)
    return lattice.blurred(drawn.clip(-3, 3), _SMOOTHING_CELLS * lattice.cell_mm.min())


def _shortfall(field: ScalarField, lattice: Lattice, box: Box) -> float:
    """What must be added to the log-odds for the structure to come near every face of its box."""
    peaks = []
    for axis, (places, side) in enumerate(zip(lattice.positions, box, strict=True)):
        highest, places = field.max(axis=tuple({0, 1, 2} - {axis})), places.ravel()
        slack = (1 - _LEAST_REACH) / 2 * (side.stop - side.start) + lattice.strides[axis]
        peaks += [highest[places < side.start + slack].max(), highest[places >= side.stop - slack].max()]
    return float(np.clip(0.1 - min(peaks), 0, SURE_LOG_ODDS / 2)) + max(
        0, 0.1 - SURE_LOG_ODDS / 2 - float(field.max())
    )


def _blurred(values: ScalarField, lattice: Lattice) -> ScalarField:
    """Evidence smoothed against noise, over a share of the lattice's width."""
    return lattice.blurred(values, _BLUR_SHARE * np.median(lattice.cell_mm * lattice.shape))


def _depths_by_slice_mm(region: Region, lattice: Lattice, axis: int) -> ScalarField:
    """The signed distance to the outline within each slice. An empty slice is far outside."""
    cell_mm = lattice.cell_mm.tolist()
    layers = np.split(region, region.shape[axis], axis)
    depths = [signed_depth_mm(layer, cell_mm) if layer.any() else layer - _FAR_MM for layer in layers]
    return np.concatenate(depths, axis, dtype=np.float32)


def _radius_mm(layer: Region, cell_mm: Sequence[float]) -> float:
    return radius_of(max(int(layer.sum()), 1), cell_mm)


def _nearness(key: KeySlice, lattice: Lattice) -> ScalarField:
    """1 on the key slice, and falling off over a share of the outline's radius."""
    radius_mm = _radius_mm(key.on(lattice), np.delete(lattice.cell_mm, key.axis).tolist())
    slice_mm = lattice.cell_mm[key.axis] / lattice.strides[key.axis]
    distance_mm = (lattice.positions[key.axis] - key.number) * slice_mm
    return np.exp(-((distance_mm / (_KEY_REACH_RADII * radius_mm)) ** 2) / 2).astype(np.float32)


def _vote_of(key: KeySlice, lattice: Lattice) -> ScalarField:
    """From 1 inside the key slice's outline to -1 outside it, fading with distance from the slice."""
    return _nearness(key, lattice) * (2 * key.on(lattice).astype(np.float32) - 1)
