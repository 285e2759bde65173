"""Scores lesion by lesion, in the MS paper's seven bins of volume.

A lesion is a connected piece (26 neighbours). A true and a predicted one match if they share a voxel.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.imaging.boxes import bounding_box
from engine.imaging.pieces import number_pieces
from engine.metrics.surfaces import Region

BIN_NAMES = ("0–19 µl", "20–34 µl", "35–69 µl", "70–137 µl", "138–276 µl", "277–499 µl", "500 µl and over")
_BIN_STARTS_UL = (0, 20, 35, 70, 138, 277, 500)
# Rounding in a header's voxel size must not drop a lesion of exactly 20 µl into the bin below.
_SLACK_UL = 1e-2
_MAX_SCATTERED_FILL = 0.05
_MAX_SHARE_OF_TWO_LARGEST = 0.9


class LesionTally(NamedTuple):
    """Counts that can be added up over cases. Each lesion is in the bin of its own volume."""

    true: int = 0
    found: int = 0  # true lesions with a match
    dice_sum: float = 0  # over the true lesions; a missed one adds 0
    predicted: int = 0
    false: int = 0  # predicted lesions without a match

    @property
    def dice(self) -> float | None:
        return self.dice_sum / self.true if self.true else None

    @property
    def true_positive_rate(self) -> float | None:
        return self.found / self.true if self.true else None

    @property
    def false_positive_rate(self) -> float | None:
        return self.false / self.predicted if self.predicted else None


def add_tallies(tallies: Iterable[LesionTally]) -> LesionTally:
    return LesionTally._make(map(sum, zip(LesionTally(), *tallies, strict=True)))


def tally_lesions(predicted: Region, truth: Region, voxel_ul: float) -> tuple[LesionTally, ...]:
    """One tally for each bin. A true lesion's Dice is against all its matches together."""
    shared = predicted & truth
    true_voxels, true_at_shared = _pieces(truth, shared)
    said_voxels, said_at_shared = _pieces(predicted, shared)
    pairs = np.unique(true_at_shared * len(said_voxels) + said_at_shared)
    true_of_pair, said_of_pair = np.divmod(pairs, max(1, len(said_voxels)))

    shared_voxels = np.bincount(true_at_shared, minlength=len(true_voxels))
    matched_voxels = np.bincount(true_of_pair, said_voxels[said_of_pair], minlength=len(true_voxels))
    dice = 2 * shared_voxels / (true_voxels + matched_voxels)
    is_false = np.bincount(said_of_pair, minlength=len(said_voxels)) == 0
    true_bins, said_bins = (
        np.digitize(voxels * voxel_ul + _SLACK_UL, _BIN_STARTS_UL) - 1
        for voxels in (true_voxels, said_voxels)
    )
    return tuple(
        LesionTally(
            true=int(np.sum(true_bins == index)),
            found=int(np.count_nonzero(shared_voxels[true_bins == index])),
            dice_sum=float(dice[true_bins == index].sum()),
            predicted=int(np.sum(said_bins == index)),
            false=int(is_false[said_bins == index].sum()),
        )
        for index in range(len(BIN_NAMES))
    )


def is_scattered(region: Region) -> bool:
    """Whether it lies in many pieces, far apart, as lesions do and a tissue or a pair of organs does not."""
    region = region[bounding_box(region)]
    if np.count_nonzero(region) >= _MAX_SCATTERED_FILL * region.size:
        return False
    sizes = np.sort(_pieces(region, np.zeros_like(region))[0])
    return bool(sizes[-2:].sum() < _MAX_SHARE_OF_TWO_LARGEST * sizes.sum())


def _pieces(region: Region, asked: Region) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each piece's number of voxels, and the piece at each voxel of `asked`, counted from 0."""
    if not region.any():
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    pieces, voxel_counts = number_pieces(region)
    return voxel_counts, pieces[asked].astype(np.intp) - 1
