"""Dice, from voxel counts."""

from collections.abc import Iterable, Sequence
from functools import reduce
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A label's value, or the values that make up a region.
Members = int | Sequence[int]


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
    predicted: NDArray[np.unsignedinteger],
    reference: NDArray[np.unsignedinteger],
    values: Iterable[Members],
    ignore_value: int | None = None,
) -> list[Overlap]:
    """The overlap of each of `values` in two masks on one grid, where the reference is not `ignore_value`."""
    counted = (predicted | reference) > 0
    if ignore_value is not None:
        counted &= reference != ignore_value
    pairs, counts = np.unique(
        reference[counted].astype(np.uint32) << 16 | predicted[counted], return_counts=True
    )
    overlaps = []
    for members in values:
        in_reference, in_prediction = np.isin(pairs >> 16, members), np.isin(pairs & 0xFFFF, members)
        sides = in_reference, in_prediction, in_reference & in_prediction
        overlaps.append(Overlap(*(int(counts[side].sum()) for side in sides)))
    return overlaps


def region_of(labels: NDArray[np.unsignedinteger], members: Members) -> NDArray[np.bool_]:
    """Where a mask holds a label, or any label of a region."""
    return reduce(np.logical_or, (labels == value for value in np.atleast_1d(members).tolist()))


def mean_of_defined(scores: Iterable[float | None]) -> float | None:
    """The mean of the scores that are not None; None if there are none."""
    defined = [score for score in scores if score is not None]
    return fmean(defined) if defined else None
