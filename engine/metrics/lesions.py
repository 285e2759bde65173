"""Scores lesion by lesion, in the MS paper's seven bins of volume.

A lesion is a connected component (26 neighbours). A reference lesion and a predicted one match if they share
a voxel.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Region, bounding_box, connected_components

BIN_NAMES = ("0–19 µl", "20–34 µl", "35–69 µl", "70–137 µl", "138–276 µl", "277–499 µl", "500 µl and over")
_BIN_STARTS_UL = (0, 20, 35, 70, 138, 277, 500)
# Rounding in a header's voxel size must not drop a lesion of exactly 20 µl into the bin below.
_SLACK_UL = 1e-2
_MAX_SCATTERED_FILL = 0.05
_MAX_SHARE_OF_TWO_LARGEST = 0.9


class LesionTally(NamedTuple):
    """Lesion counts that can be added up over cases. Each lesion is in the bin of its own volume."""

    true: int = 0  # lesions in the reference
    found: int = 0  # reference lesions with a match
    dice_sum: float = 0  # over the reference lesions; a missed one adds 0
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


def tally_lesions(predicted: Region, reference: Region, voxel_ul: float) -> tuple[LesionTally, ...]:
    """One tally for each bin. A reference lesion's Dice is against all its matches together."""
    predicted, reference = np.atleast_3d(predicted, reference)  # a picture's comparison has two axes
    shared = predicted & reference
    reference_voxels, reference_at_shared = _components(reference, shared)
    predicted_voxels, predicted_at_shared = _components(predicted, shared)
    pairs = np.unique(reference_at_shared * len(predicted_voxels) + predicted_at_shared)
    reference_of_pair, predicted_of_pair = np.divmod(pairs, max(1, len(predicted_voxels)))

    shared_voxels = np.bincount(reference_at_shared, minlength=len(reference_voxels))
    matched_voxels = np.bincount(
        reference_of_pair, predicted_voxels[predicted_of_pair], minlength=len(reference_voxels)
    )
    dice = 2 * shared_voxels / (reference_voxels + matched_voxels)
    is_false = np.bincount(predicted_of_pair, minlength=len(predicted_voxels)) == 0
    reference_bins, predicted_bins = (
        np.digitize(voxels * voxel_ul + _SLACK_UL, _BIN_STARTS_UL) - 1
        for voxels in (reference_voxels, predicted_voxels)
    )
    return tuple(
        LesionTally(
            true=int(np.sum(reference_bins == index)),
            found=int(np.count_nonzero(shared_voxels[reference_bins == index])),
            dice_sum=float(dice[reference_bins == index].sum()),
            predicted=int(np.sum(predicted_bins == index)),
            false=int(is_false[predicted_bins == index].sum()),
        )
        for index in range(len(BIN_NAMES))
    )


def is_scattered(region: Region) -> bool:
    """Whether the region has many connected components, far apart.

    Lesions do; a tissue or a pair of organs does not.
    """
    region = region[bounding_box(region)]
    if np.count_nonzero(region) >= _MAX_SCATTERED_FILL * region.size:
        return False
    sizes = np.sort(_components(region, np.zeros_like(region))[0])
    return bool(sizes[-2:].sum() < _MAX_SHARE_OF_TWO_LARGEST * sizes.sum())


def _components(region: Region, asked: Region) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each connected component's number of voxels, and the component at each voxel of `asked`, from 0."""
    if not region.any():
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    components, voxel_counts = connected_components(region)
    return voxel_counts, components[asked].astype(np.intp) - 1
