"""Measurements on a scan: lengths, and the statistics of a region's intensities."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import Point
from engine.imaging import Grid


def length_between(start: Point, end: Point, grid: Grid) -> float:
    """The distance between two points, in the grid's `length_unit`."""
    step = np.subtract(end, start)
    return float(np.linalg.norm(grid.affine[:3, :3] @ step if grid.calibrated else step))


class IntensityStatistics(NamedTuple):
    """The intensities of one channel within a region. `sd` is the sample standard deviation."""

    mean: float
    sd: float
    min: float
    median: float
    max: float

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        """The statistics of at least one value."""
        sd = values.std(dtype=np.float64, ddof=1) if values.size > 1 else 0
        figures = (values.mean(dtype=np.float64), sd, values.min(), np.median(values), values.max())
        return cls(*map(float, figures))
