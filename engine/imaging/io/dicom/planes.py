"""Which slices each plane of SEG frames or contours fills. Files leave their empty planes out."""

import numpy as np
from numpy.typing import NDArray

THICKEST_SLICE_MM = 10.0
_SAME_PLANE_MM = 0.05
_ON_STEP_WITHIN = 0.25


def distinct_planes(
    depths_mm: NDArray[np.float64], within_mm: float = _SAME_PLANE_MM
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The depths that occur, ascending, and which of them each given depth is."""
    ordered = np.sort(depths_mm)
    planes = ordered[np.diff(ordered, prepend=-np.inf) > within_mm]
    return planes, np.searchsorted(planes, depths_mm, side="right") - 1


def fits_step(planes_mm: NDArray[np.float64], step_mm: float) -> bool:
    """Whether the planes are different slices of an even stack with this step."""
    if step_mm < _SAME_PLANE_MM:
        return False
    steps = (planes_mm - planes_mm[0]) / step_mm
    return bool(abs(steps - np.rint(steps)).max() < _ON_STEP_WITHIN and np.diff(np.rint(steps)).all())


def filled_slices(
    planes_mm: NDArray[np.float64], step_mm: float, slices_mm: NDArray[np.float64]
) -> list[slice]:
    """For each plane, the slices whose centres lie within its slab."""
    gaps = np.diff(planes_mm)
    longest = np.full(len(gaps), step_mm)
    if not fits_step(planes_mm, step_mm):
        # The spacing changes, so a gap also counts as one step if a neighbouring gap is as long.
        beside = np.pad(gaps, 1)
        longest = np.maximum(longest, np.minimum(np.maximum(beside[:-2], beside[2:]), THICKEST_SLICE_MM))
    reach = np.pad(np.where(gaps < 1.5 * longest, gaps, step_mm), 1, constant_values=step_mm) / 2
    starts = np.searchsorted(slices_mm, planes_mm - reach[:-1] - 1e-4)
    stops = np.searchsorted(slices_mm, planes_mm + reach[1:] - 1e-4)
    return [slice(start, stop) for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]


def slice_step_mm(axes_mm: NDArray[np.float64], normal: NDArray[np.float64]) -> float:
    """A grid's step along `normal`, or 0 unless two of its axes (the columns) lie in that plane."""
    rises = np.sort(abs(normal @ axes_mm))
    return float(rises[2]) if rises[1] < 1e-3 * np.linalg.norm(axes_mm, axis=0).min() else 0
