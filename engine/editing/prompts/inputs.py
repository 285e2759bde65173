"""What a prompt is, what it is made on, and what may answer it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import box_around, shape_of
from engine.editing.lattice import Lattice, ScalarField, VoxelIndices
from engine.editing.windowing import Window
from engine.imaging import Box, Labels, Region

SURE_LOG_ODDS = 6.0
_SUREST = 0.998
_MOST_POINTS_OF_A_SCRIBBLE = 12

BoxedRegion = tuple[Box, Region]


class Stroke(NamedTuple):
    """A click, or the voxels under a scribble."""

    voxels: VoxelIndices
    inside: bool
    axis: int = 2  # across the slice that it was made on
    view: Box | None = None  # the part of that slice which was on screen; by default, all

    @property
    def box(self) -> Box:
        return box_around(self.voxels)


class BoxPrompt(NamedTuple):
    """A box around a structure: on one slice across `axis`, or else in 3D."""

    box: Box
    axis: int | None


Prompt = Stroke | BoxPrompt


class ShownScan(NamedTuple):
    """A scan as the reader sees it, in RAS order."""

    grey: NDArray[Any]
    planes: tuple[NDArray[Any], ...]  # the three colours, or the grey image alone
    spacing_mm: Sequence[float]
    window: Window


class Opinion(NamedTuple):
    """The project's own model's prediction: its labels, and its probability for the label being corrected."""

    labels: Labels
    probability_in: Callable[[Box], ScalarField]  # the box may have steps


class SliceQuestion(NamedTuple):
    """All that is known of a structure on one slice. Its boxes are one slice thick."""

    axis: int
    focus: Box  # the structure as far as it is known; with `is_view`, the very picture to look at
    box: Box | None = None
    strokes: Sequence[Stroke] = ()
    drawn_in: Callable[[Box], Region] | None = None  # the outline to improve; the box may have steps
    is_view: bool = False


class SliceAnswer(NamedTuple):
    """The log-odds of lying in the structure, spread evenly over `frame`, a box that is one slice thick."""

    axis: int
    frame: Box
    log_odds: ScalarField  # [lower axis, higher axis], at any resolution

    def on(self, lattice: Lattice) -> ScalarField:
        """The log-odds at the cells' places within the slice, as one layer of the lattice."""
        from scipy.ndimage import map_coordinates

        sides = [axis for axis in range(3) if axis != self.axis]
        shares = np.broadcast_arrays(
            *(
                (lattice.positions[axis] + 0.5 - self.frame[axis].start) / shape_of(self.frame)[axis]
                for axis in sides
            )
        )
        places = [share * count - 0.5 for share, count in zip(shares, self.log_odds.shape, strict=True)]
        values = map_coordinates(self.log_odds, places, order=1, mode="nearest")
        values[(abs(np.subtract(shares, 0.5)) > 0.5).any(axis=0)] = -SURE_LOG_ODDS
        return values.clip(-SURE_LOG_ODDS, SURE_LOG_ODDS)


class SliceModel(Protocol):
    """Something that outlines a structure on one slice."""

    def answer(self, scan: ShownScan, question: SliceQuestion) -> SliceAnswer: ...


def log_odds_of(probability: ScalarField) -> ScalarField:
    probability = np.clip(probability, 1 - _SUREST, _SUREST)
    return np.log(probability / (1 - probability))


def resized(values: NDArray[Any], shape: Sequence[int]) -> ScalarField:
    """A 2D array at another size, smoothed where it shrinks."""
    from PIL import Image

    picture = Image.fromarray(values.astype(np.float32, order="C"))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def few_of(voxels: VoxelIndices) -> VoxelIndices:
    """A dozen of a scribble's voxels at most, evenly spread."""
    return voxels[:: -(-len(voxels) // _MOST_POINTS_OF_A_SCRIBBLE)]


def encloses(outer: Box, inner: Box) -> bool:
    return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(outer, inner, strict=True))
