"""Every measure of one label in one case."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.imaging import bounding_box
from engine.metrics.lesions import LesionTally, tally_lesions
from engine.metrics.overlap import Overlap
from engine.metrics.surfaces import DEFAULT_TOLERANCE_MM, compare_surfaces


class LabelScores(NamedTuple):
    dice: float | None
    hd95_mm: float | None
    surface_dice: float | None
    truth_ml: float
    predicted_ml: float
    lesions: tuple[LesionTally, ...] = ()  # by bin, where they were asked for

    @property
    def volume_error_ml(self) -> float:
        return self.predicted_ml - self.truth_ml

    @property
    def volume_error_percent(self) -> float | None:
        return 100 * self.volume_error_ml / self.truth_ml if self.truth_ml else None


def compare_masks(
    predicted: NDArray[np.unsignedinteger],
    truth: NDArray[np.unsignedinteger],
    spacing_mm: Sequence[float],
    values: Sequence[int],
    lesion_values: Collection[int] = (),
    tolerance_mm: float = DEFAULT_TOLERANCE_MM,
    voxel_ul: float | None = None,
) -> tuple[LabelScores, ...]:
    """For each of `values`. Both masks lie on one grid; `voxel_ul` is for one whose axes are slanted."""
    voxel_ul = voxel_ul or float(np.prod(spacing_mm))
    # In the order of memory, every pass that follows is several times as fast.
    axes = np.argsort(np.abs(truth.strides))[::-1]
    predicted, truth = _cut_to_both(predicted.transpose(axes), truth.transpose(axes))
    spacing_mm = [spacing_mm[axis] for axis in axes]
    scores = []
    for value in values:
        said, true = _cut_to_both(predicted == value, truth == value)
        overlap = Overlap(*(int(np.count_nonzero(each)) for each in (true, said, said & true)))
        scores.append(
            LabelScores(
                overlap.dice,
                *compare_surfaces(said, true, spacing_mm, tolerance_mm),
                truth_ml=overlap.truth_voxels * voxel_ul / 1000,
                predicted_ml=overlap.predicted_voxels * voxel_ul / 1000,
                lesions=tally_lesions(said, true, voxel_ul) if value in lesion_values else (),
            )
        )
    return tuple(scores)


def _cut_to_both(first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
    box = bounding_box(first | second)
    return np.ascontiguousarray(first[box]), np.ascontiguousarray(second[box])
