"""Whether a scan shows what the training scans did, lies as they did, and has its channels in their order.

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
_HIGHEST_LEAST_CORRELATION = 0.3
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
    # A scan that correlates less with the mean shows something else.
    least_correlation: float

    @classmethod
    def of(cls, thumbnails: Sequence[CoarseImage]) -> Self:
        total, count = np.sum(thumbnails, axis=0), len(thumbnails)

        left_out = [(each, (total - each) / (count - 1)) for each in thumbnails]

        def far_below(scores: Sequence[float]) -> float:
            deviations = 2.5 + 20 / count  # few scans understate the spread
            return float(np.mean(scores) - deviations * np.std(scores, ddof=1))

        return cls(
            cells=(total / count).reshape(len(total), -1).round(2).tolist(),
            bounds=tuple(
                min(_HIGHEST_BOUND, far_below([_score(*pair, reversal) for pair in left_out]))
                for reversal in reversals(len(total))
            ),
            least_correlation=min(
                _HIGHEST_LEAST_CORRELATION, far_below([_correlation(*pair) for pair in left_out])
            ),
        )

    def differences(self, own: CoarseImage, channels: Sequence[str], sides_known: bool) -> list[Notice]:
        """A warning for each way that a thumbnail would fit the mean better reversed, or if it fits badly."""
        found = []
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
                text = f"Its {first} and {second} look swapped. Check the channels' names or their order."
                found.append(Notice("swapped-channels", text))
        if not found and _correlation(own, mean) < self.least_correlation:
            text = "It looks unlike the training scans. Check that it shows what the model was made for."
            found.append(Notice("other-appearance", text))
        # Swapped channels can make any axis look reversed.
        return [each for each in found if each.code == "swapped-channels"] or found

    def confirms_channel_order(self, own: CoarseImage) -> bool:
        """Whether a thumbnail would be flagged with any two of its channels swapped."""
        mean = np.reshape(self.cells, own.shape)
        return all(
            -_score(own, mean, reversal) < bound
            for reversal, bound in zip(reversals(len(own)), self.bounds, strict=True)
            if len(reversal) == 2
        )


def reversals(channel_count: int) -> list[tuple[int, ...]]:
    """What may be the wrong way round: each axis, and each pair of channels."""
    return [(0,), (1,), (2,), *itertools.combinations(range(min(channel_count, _MOST_SWAPPED_CHANNELS)), 2)]


def _correlation(own: CoarseImage, mean: CoarseImage) -> float:
    return float((own * mean).mean() / (mean.std() + 1e-6))


def _score(own: CoarseImage, mean: CoarseImage, reversal: tuple[int, ...]) -> float:
    """Where a thumbnail lies on the line from the reversed mean (-1) to the mean (1)."""
    if len(reversal) == 1:
        other = np.flip(mean, reversal[0] + 1)
    else:
        other = mean.copy()
        other[list(reversal)] = mean[list(reversal[::-1])]
    half = (mean - other) / 2
    return float((own * half).sum() / ((half**2).sum() + 1e-6))
