"""Whether a scan lies as the training scans did, and has its channels in their order.

It is compared with their mean, a few cells across, which shows nothing of any one patient.
"""

import itertools
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from engine.core import Notice
from engine.storage import Frozen

CELLS, _SAMPLES_PER_CELL = 6, 4
_MOST_SWAPPED_CHANNELS = 8
# On a scale where the mean image is 1 and its reversal -1, no scan above this is flagged.
_HIGHEST_BOUND = -0.25
_BODY_AXES = ("head to foot", "front to back", "left to right")
_SCREEN_AXES = ("in the order of its slices", "top to bottom", "left to right")

CoarseImage = NDArray[np.float64]  # [channel, z, y, x]


def thumbnail(image: NDArray[np.float16]) -> CoarseImage:
    """A network's input [channel, z, y, x] in a few cells, standardised for each channel."""
    count = CELLS * _SAMPLES_PER_CELL
    places = (((np.arange(count) + 0.5) * length / count).astype(int) for length in image.shape[1:])
    samples = image[:, *np.ix_(*places)].astype(np.float32)
    cells = samples.reshape(len(image), *(CELLS, _SAMPLES_PER_CELL) * 3).mean(
        axis=(2, 4, 6), dtype=np.float64
    )
    cells -= cells.mean(axis=(1, 2, 3), keepdims=True)
    return cells / (cells.std(axis=(1, 2, 3), keepdims=True) + 1e-6)


class MeanImage(Frozen):
    """The mean of the training scans' thumbnails, and how far a scan may stray from it."""

    cells: tuple[
        Annotated[tuple[float, ...], Field(min_length=CELLS**3, max_length=CELLS**3)], ...
    ]  # by channel
    # For each of `reversals`: a scan that scores less looks reversed, and lies far from every training scan.
    bounds: tuple[float, ...]

    @classmethod
    def of(cls, thumbnails: Sequence[CoarseImage]) -> Self:
        total, count = np.sum(thumbnails, axis=0), len(thumbnails)

        def bound(reversal: tuple[int, ...]) -> float:
            scores = [_score(each, (total - each) / (count - 1), reversal) for each in thumbnails]
            deviations = 2.5 + 20 / count  # few scans understate the spread
            return min(_HIGHEST_BOUND, float(np.mean(scores) - deviations * np.std(scores, ddof=1)))

        cells = (total / count).reshape(len(total), -1).round(2).tolist()
        return cls(cells=cells, bounds=tuple(map(bound, reversals(len(total)))))

    def reversed_parts(
        self, image: NDArray[np.float16], channels: Sequence[str], sides_known: bool
    ) -> list[Notice]:
        """A warning for each way in which the scan would fit the mean better if it were reversed."""
        own, found = thumbnail(image), []
        mean = np.reshape(self.cells, own.shape)
        for reversal, bound in zip(reversals(len(own)), self.bounds, strict=True):
            if _score(own, mean, reversal) >= bound:
                continue
            if len(reversal) == 1:
                how = (_BODY_AXES if sides_known else _SCREEN_AXES)[reversal[0]]
                text = f"It looks reversed {how}, compared with the training scans. Check its orientation."
                found.append(Notice("reversed-scan", text))
            else:
                first, second = (channels[index] for index in reversal)
                text = f"Its channels {first} and {second} look swapped. Check their names or their order."
                found.append(Notice("swapped-channels", text))
        # Swapped channels can make any axis look reversed.
        return [each for each in found if each.code == "swapped-channels"] or found


def reversals(channel_count: int) -> list[tuple[int, ...]]:
    """What may be the wrong way round: each axis, and each pair of channels."""
    return [(0,), (1,), (2,), *itertools.combinations(range(min(channel_count, _MOST_SWAPPED_CHANNELS)), 2)]


def _score(own: CoarseImage, mean: CoarseImage, reversal: tuple[int, ...]) -> float:
    """Where a thumbnail lies on the line from the reversed mean (-1) to the mean (1)."""
    if len(reversal) == 1:
        other = np.flip(mean, reversal[0] + 1)
    else:
        other = mean.copy()
        other[list(reversal)] = mean[list(reversal[::-1])]
    half = (mean - other) / 2
    return float((own * half).sum() / ((half**2).sum() + 1e-6))
