"""Answers a box without any weights, by a random walk that stops at edges (Grady 2006)."""

import warnings

import numpy as np

from engine.editing.edits import padded, shape_of
from engine.editing.prompts.inputs import ShownScan, SliceAnswer, SliceQuestion, log_odds_of, resized

_SIDE_CELLS = 48
_MARGIN_SHARE = 0.2
# In halves of the box's sides, from its centre.
_CORE_RADIUS, _OUTSIDE_FROM = 0.35, 1.15
_EDGE_STRENGTH = 60
_SOFTENING = 0.5
_WIDENING_LOG_ODDS = 0.25  # the walk draws a little tight


class RandomWalker:
    """Walks from the middle of a box and from outside it."""

    def answer(self, scan: ShownScan, question: SliceQuestion) -> SliceAnswer:
        from skimage.segmentation import random_walker

        axis, box = question.axis, question.box
        assert box is not None
        margins = [
            0 if each == axis else round(size * _MARGIN_SHARE) + 1 for each, size in enumerate(shape_of(box))
        ]
        frame, shape = padded(box, margins, scan.grey.shape), (_SIDE_CELLS, _SIDE_CELLS)
        picture = np.dstack(
            [scan.window.grey(resized(each[frame].squeeze(axis), shape)) for each in scan.planes]
        )
        offsets = [
            abs(np.linspace(outer.start, outer.stop, _SIDE_CELLS) * 2 - inner.start - inner.stop)
            / (inner.stop - inner.start)
            for each, (outer, inner) in enumerate(zip(frame, box, strict=True))
            if each != axis
        ]
        rows, columns = np.meshgrid(*offsets, indexing="ij")
        seeds = np.select(
            [np.hypot(rows, columns) < _CORE_RADIUS, np.maximum(rows, columns) > _OUTSIDE_FROM], [1, 2]
        )
        if seeds.max() < 2 or not picture.std():  # the box holds the whole slice, or there is no edge
            return SliceAnswer(axis, frame, np.zeros(shape, np.float32))
        with warnings.catch_warnings(action="ignore"):  # of probabilities a hair outside 0 to 1
            inside, _ = random_walker(
                picture / np.ptp(picture), seeds, _EDGE_STRENGTH, "bf", return_full_prob=True, channel_axis=2
            )
        return SliceAnswer(
            axis, frame, _SOFTENING * log_odds_of(inside.astype(np.float32)) + _WIDENING_LOG_ODDS
        )
