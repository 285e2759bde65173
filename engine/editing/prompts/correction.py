"""Outlines or corrects one label from prompts. Nothing here changes the mask: it ends in one `Edit`."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from engine.core import Progress, no_progress
from engine.editing.edits import (
    absolute,
    bounds,
    intersection,
    padded,
    relative,
    shape_of,
    slice_box,
    union,
    whole,
    with_side,
)
from engine.editing.lattice import VoxelIndices
from engine.editing.prompts.boxes import KeySlice, Outliner
from engine.editing.prompts.inputs import (
    BoxedRegion,
    BoxPrompt,
    Opinion,
    Prompt,
    ShownScan,
    SliceModel,
    Stroke,
    encloses,
    few_of,
)
from engine.editing.prompts.outline import LabelOutline
from engine.editing.prompts.random_walker import RandomWalker
from engine.editing.prompts.strokes import StrokeSolver
from engine.imaging import Box

# Shares of a piece of the label that lie in a box, and of a new structure that lie in that piece.
_MOSTLY, _NEARLY_ALL = 0.5, 0.8
_MOST_SLANT = 0.4  # sideways, for each mm across the slices


class _PromptStep(NamedTuple):
    """A prompt and what it has led to."""

    prompt: Prompt
    outline: LabelOutline
    keys: tuple[BoxPrompt, ...]  # boxes that began a slice's outline, and that later ones may join


@dataclass(slots=True)
class Correction:
    """One label being outlined or corrected.

    Each prompt builds on the result of those before it, and never overrules a stroke.
    """

    start: LabelOutline
    scan: ShownScan  # may be changed between prompts, like the rest
    opinion: Opinion | None = None
    network: SliceModel | None = None
    slice_only: bool = False
    _steps: list[_PromptStep] = field(default_factory=list)

    @property
    def prompts(self) -> list[Prompt]:
        return [step.prompt for step in self._steps]

    @property
    def outline(self) -> LabelOutline:
        return self._steps[-1].outline if self._steps else self.start

    def add(self, prompt: Prompt, progress: Progress = no_progress) -> None:
        self._steps.append(self._step(prompt, self.slice_only, progress))

    def remove_last(self) -> None:
        del self._steps[-1:]

    def copied(self, scan: ShownScan, network: SliceModel | None) -> Self:
        """A copy to try prompts on, while this one goes on."""
        return replace(self, scan=scan, network=network, _steps=list(self._steps))

    def on_its_slice(self, prompt: Prompt) -> LabelOutline:
        """What a prompt would give on its own slice, which is quick to work out."""
        return self._step(prompt, True, no_progress).outline

    @property
    def _keys(self) -> tuple[BoxPrompt, ...]:
        return self._steps[-1].keys if self._steps else ()

    @property
    def _strokes(self) -> list[Stroke]:
        return [each for each in self.prompts if isinstance(each, Stroke)]

    @property
    def _is_guess(self) -> bool:
        return (
            len(self._strokes) == len(self._steps)
            and self.start.label not in self.start.editor.voxels_by_label
        )

    def _step(self, prompt: Prompt, slice_only: bool, progress: Progress) -> _PromptStep:
        strokes, keys = self._strokes, self._keys
        if isinstance(prompt, Stroke):
            outline = self._after_stroke(prompt, slice_only, progress)
            strokes.append(prompt)
        else:
            outliner = Outliner(self.scan, self.network or RandomWalker(), self.opinion, progress)
            outline, keys = self._after_box(prompt, slice_only, outliner)
        for stroke in strokes:
            if len(wrong := _disobeyed(stroke, outline)):
                outline = outline.with_voxels(wrong, stroke.inside)
        return _PromptStep(prompt, outline, keys)

    def _after_stroke(self, stroke: Stroke, slice_only: bool, progress: Progress) -> LabelOutline:
        outline, own = self.outline, stroke.box
        if not len(wrong := _disobeyed(stroke, outline)):
            return outline
        boxes = [
            key.box for key in self._keys if key.axis == stroke.axis and encloses(self._widened(key), own)
        ]
        is_flat = shape_of(own)[stroke.axis] == 1 and (slice_only or self._is_one_slice_thick(stroke, boxes))
        solver = StrokeSolver(
            outline,
            self.scan,
            self.opinion,
            self.network if shape_of(own)[stroke.axis] == 1 else None,
            self._strokes,
            boxes[-1] if boxes else None,
            self._is_guess,
            stroke.axis if is_flat else None,
            progress,
        )
        if not (found := solver.region_to_turn(stroke._replace(voxels=few_of(wrong)))):
            return outline
        return outline.joined_by(*found, stroke.voxels) if stroke.inside else outline.turned(*found, False)

    def _is_one_slice_thick(self, stroke: Stroke, boxes: list[Box]) -> bool:
        """Whether the stroke corrects an outline that exists on its slice alone."""
        axis, outline = stroke.axis, self.outline
        if outline.shape[axis] == 1:
            return True
        own = slice_box(outline.shape, axis, int(stroke.voxels[0, axis]))
        if not (drawn := bounds(outline.region_in(own))):
            return False
        return not _has_neighbours(outline, boxes[-1] if boxes else absolute(drawn, own), axis)

    def _after_box(
        self, prompt: BoxPrompt, slice_only: bool, outliner: Outliner
    ) -> tuple[LabelOutline, tuple[BoxPrompt, ...]]:
        """A box replaces what it holds. It joins boxes on other slices, or is carried to its neighbours."""
        axis, before = prompt.axis, self.outline
        if axis is None:
            return self._replaced(before, prompt, outliner.in_box(prompt)), ()
        stack = [key for key in self._keys if key.axis == axis and self._overlap(key, prompt, {axis})]
        crossed = [
            key for key in self._keys if key.axis != axis and self._overlap(key, prompt, {axis, key.axis})
        ]
        after = self._replaced(before, prompt, outliner.in_box(prompt))
        if len(crossed) == 1 and not (stack or slice_only):
            solid = BoxPrompt(union([prompt.box, crossed[0].box]), None)
            slices = [_key_slice(crossed[0], before), _key_slice(prompt, after)]
            return self._replaced(before, solid, outliner.in_box(solid, slices)), ()
        old = before.region_in(prompt.box) & after.region_in(prompt.box)
        is_correction = old.sum() > 0.2 * after.region_in(prompt.box).sum()
        if is_correction and not stack and _has_neighbours(before, prompt.box, axis):
            return after if slice_only else self._carried(prompt, after, outliner), self._keys
        number = prompt.box[axis].start
        numbered = {key.box[axis].start: key for key in stack}
        lower = max((each for each in numbered if each < number), default=None)
        higher = min((each for each in numbered if each > number), default=None)
        for other in () if slice_only else {lower, higher} - {None}:
            ends = sorted(
                (_key_slice(each, after) for each in (prompt, numbered[other])), key=lambda key: key.number
            )
            after = self._filled(after, ends[0], ends[1], outliner)
        return after, (*(key for key in self._keys if key != numbered.get(number)), prompt)

    def _replaced(self, outline: LabelOutline, prompt: BoxPrompt, found: BoxedRegion | None) -> LabelOutline:
        """The outline with a structure in place of the pieces that lie mostly in its box, or that hold it."""
        from scipy.ndimage import label

        if not found:
            return outline
        box, region = found
        scope = (
            whole(outline.shape)
            if prompt.axis is None
            else slice_box(outline.shape, prompt.axis, box[prompt.axis].start)
        )
        if outline.region_in(box).any() and (drawn := bounds(outline.region_in(scope))):
            around = union([absolute(drawn, scope), box, prompt.box])
            pieces, count = label(outline.region_in(around))
            sizes, in_box, in_new = (
                np.bincount(each.ravel(), minlength=count + 1)
                for each in (
                    pieces,
                    pieces[relative(prompt.box, around)],
                    pieces[relative(box, around)][region],
                )
            )
            is_replaced = (in_box > _MOSTLY * sizes) | (in_new > _NEARLY_ALL * region.sum())
            is_replaced[0] = False
            outline = outline.turned(around, is_replaced[pieces], False)
        return outline.joined_by(box, region)

    def _filled(
        self, outline: LabelOutline, first: KeySlice, last: KeySlice, outliner: Outliner
    ) -> LabelOutline:
        """The outline with the slices between two key slices worked out anew."""
        axis = first.axis
        if last.number - first.number < 2 or not (found := outliner.between(first, last)):
            return outline
        box, region = found
        around = self._widened(BoxPrompt(union([first.box, last.box]), axis))
        gap = with_side(union([box, around]), axis, first.number + 1, last.number)
        outline = outline.turned(gap, outline.region_in(gap) & ~outline.drawn_in(gap), False)
        within = intersection(box, gap)
        return outline.joined_by(within, region[relative(within, box)])

    def _carried(self, prompt: BoxPrompt, after: LabelOutline, outliner: Outliner) -> LabelOutline:
        """The outline with one slice's correction carried to its neighbours."""
        assert prompt.axis is not None
        turned = union([prompt.box, *(turn.box for turn in after.turns[len(self.outline.turns) :])])
        moved = prompt._replace(box=turned)
        box, gained, lost = outliner.carried(_key_slice(moved, self.outline), _key_slice(moved, after))
        return after.turned(box, lost, False).joined_by(box, gained)

    def _widened(self, prompt: BoxPrompt) -> Box:
        margins = [
            0 if axis == prompt.axis else size // 4 + 1 for axis, size in enumerate(shape_of(prompt.box))
        ]
        return padded(prompt.box, margins, self.start.shape)

    def _overlap(self, first: BoxPrompt, second: BoxPrompt, along: set[int | None]) -> bool:
        """Whether two boxes overlap when seen along these axes, or would on a slanting structure."""
        gaps_mm = [
            max(a.start - b.stop, b.start - a.stop) * mm
            for a, b, mm in zip(self._widened(first), second.box, self.scan.spacing_mm, strict=True)
        ]
        drift_mm = _MOST_SLANT * max(0, gaps_mm[first.axis or 0]) if len(along) == 1 else 0
        return all(axis in along or gap_mm < drift_mm for axis, gap_mm in enumerate(gaps_mm))


def _key_slice(prompt: BoxPrompt, outline: LabelOutline) -> KeySlice:
    assert prompt.axis is not None
    return KeySlice(prompt.axis, prompt.box, outline.region_in)


def _has_neighbours(outline: LabelOutline, box: Box, axis: int) -> bool:
    """Whether the label goes on, above or below a box that is one slice thick."""
    slab = padded(box, [int(each == axis) for each in range(3)], outline.shape)
    return bool(outline.region_in(slab).sum() > outline.region_in(box).sum())


def _disobeyed(stroke: Stroke, outline: LabelOutline) -> VoxelIndices:
    """The stroke's voxels that lie on the wrong side of the outline."""
    box = stroke.box
    inside = outline.region_in(box)[tuple((stroke.voxels - [side.start for side in box]).T)]
    return stroke.voxels[inside != stroke.inside]
