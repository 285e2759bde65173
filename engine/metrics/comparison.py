"""One label in one case, as predicted and as in the reference: what every metric is computed from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Labels, Region, bounding_box
from engine.metrics.overlap import Members, Overlap, region_of
from engine.metrics.surfaces import SurfaceScores, compare_surfaces


@dataclass(frozen=True, eq=False)
class MaskComparison:
    """Two regions on one grid, cut to the box around both. What several metrics need is worked out once."""

    predicted: Region
    reference: Region
    spacing_mm: Sequence[float]
    voxel_ul: float
    tolerance_mm: float  # how near the other surface counts as right
    # False if either region runs into voxels that were not drawn: its surface and volume are then unknown.
    is_whole: bool = True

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
    values: Sequence[Members],
    spacing_mm: Sequence[float],
    voxel_ul: float,
    tolerance_mm: float,
    ignore_value: int | None = None,
) -> Iterator[MaskComparison]:
    """The comparison of each of `values` in two masks on one grid, where the reference was drawn."""
    # In the order of memory, every pass that follows is several times as fast.
    axes = np.argsort(np.abs(reference.strides))[::-1]
    # A lone slice has an outline, but no top or bottom.
    kept = [axis for axis in axes if reference.shape[axis] > 1] or axes[:1]
    shape, spacing_mm = [reference.shape[axis] for axis in kept], [spacing_mm[axis] for axis in kept]
    predicted, reference = _cut_to_both(
        *(each.transpose(axes).reshape(shape) for each in (predicted, reference))
    )
    unknown = reference == ignore_value if ignore_value else np.zeros((), bool)
    border = None
    if unknown.any():
        from scipy.ndimage import binary_dilation

        predicted, border = np.where(unknown, 0, predicted), binary_dilation(unknown) & ~unknown
    for members in values:
        regions = region_of(predicted, members), region_of(reference, members)
        is_whole = border is None or not any(region[border].any() for region in regions)
        yield MaskComparison(*_cut_to_both(*regions), spacing_mm, voxel_ul, tolerance_mm, is_whole)


def _cut_to_both(first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
    box = bounding_box(first | second)
    return np.ascontiguousarray(first[box]), np.ascontiguousarray(second[box])
