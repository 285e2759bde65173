"""Dice, from voxel counts."""

from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Overlap(NamedTuple):
    """One label's voxel counts: in the reference, in the prediction, and in both."""

    truth_voxels: int
    predicted_voxels: int
    shared_voxels: int

    @property
    def dice(self) -> float | None:
        """The Dice coefficient. None where both masks are empty: that is neither right nor wrong."""
        total = self.truth_voxels + self.predicted_voxels
        return 2 * self.shared_voxels / total if total else None


def count_overlaps(
    predicted: NDArray[np.unsignedinteger], reference: NDArray[np.unsignedinteger], values: Iterable[int]
) -> list[Overlap]:
    """The overlap of each of `values` in two masks on one grid."""
    labelled = (predicted | reference) > 0
    predicted, reference = predicted[labelled], reference[labelled]
    values = list(values)
    counts = [
        np.bincount(each, minlength=max(values, default=0) + 1)
        for each in (reference, predicted, reference[predicted == reference])
    ]
    return [Overlap(*(int(count[value]) for count in counts)) for value in values]


def mean_of_defined(scores: Iterable[float | None]) -> float | None:
    """The mean of the scores that are not None; None if there are none."""
    defined = [score for score in scores if score is not None]
    return fmean(defined) if defined else None
