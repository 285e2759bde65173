"""One label in one case, as predicted and as in the reference: what every metric is computed from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Labels, Region, bounding_box
from engine.metrics.overlap import Overlap
from engine.metrics.surfaces import SurfaceScores, compare_surfaces


@dataclass(frozen=True, eq=False)
class MaskComparison:
    """Two regions on one grid, cut to the box around both. What several metrics need is worked out once."""

    predicted: Region
    reference: Region
    spacing_mm: Sequence[float]
    voxel_ul: float
    tolerance_mm: float  # how near the other surface counts as right

    @cached_property
    def overlap(self) -> Overlap:
        regions = self.reference, self.predicted, self.predicted & self.reference
        return Overlap(*(int(np.count_nonzero(region)) for region in regions))

    @cached_property
    def surfaces(self) -> SurfaceScores:
        return compare_surfaces(self.predicted, self.reference, self.spacing_mm, self.tolerance_mm)

    @property
    def reference_ml(self) -> float:
        return self.overlap.truth_voxels * self.voxel_ul / 1000

    @property
    def predicted_ml(self) -> float:
        return self.overlap.predicted_voxels * self.voxel_ul / 1000

    @property
    def volume_error_percent(self) -> float | None:
        return (
            100 * (self.predicted_ml - self.reference_ml) / self.reference_ml if self.reference_ml else None
        )


def label_comparisons(
    predicted: Labels,
    reference: Labels,
    values: Sequence[int],
    spacing_mm: Sequence[float],
    voxel_ul: float,
    tolerance_mm: float,
) -> Iterator[MaskComparison]:
    """The comparison of each of `values` in two masks on one grid."""
    # In the order of memory, every pass that follows is several times as fast.
    axes = np.argsort(np.abs(reference.strides))[::-1]
    predicted, reference = _cut_to_both(predicted.transpose(axes), reference.transpose(axes))
    spacing_mm = [spacing_mm[axis] for axis in axes]
    for value in values:
        regions = _cut_to_both(predicted == value, reference == value)
        yield MaskComparison(*regions, spacing_mm, voxel_ul, tolerance_mm)


def _cut_to_both(first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
    box = bounding_box(first | second)
    return np.ascontiguousarray(first[box]), np.ascontiguousarray(second[box])
