"""Thresholding: a range of intensities, and the edit that it makes of a label."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from engine.editing.editor import MaskEditor
from engine.editing.edits import Edit, absolute, bounds, is_among, shape_of, with_side
from engine.editing.windowing import Window, even_sample
from engine.imaging import Box, Labels, Region

_BINS = 256


class IntensityRange(NamedTuple):
    """The intensities from `low` to `high`, both included. An infinite limit is none."""

    low: float
    high: float

    @classmethod
    def otsu(cls, scan: NDArray[Any]) -> Self:
        """The brighter of the two classes that Otsu's method finds in an even sample."""
        from skimage.filters import threshold_otsu

        sample = even_sample(scan)
        lowest = float(sample.min())
        # Without the constant padding around many scans, which would be a class of its own.
        tissue = sample[sample > lowest]
        if not tissue.size or tissue.min() == tissue.max():
            return cls((lowest + float(sample.max())) / 2, math.inf)
        # It gives the middle of the darker class's last bin. The range starts midway between the classes.
        darker = threshold_otsu(tissue, _BINS) + np.ptp(tissue) / _BINS / 2
        return cls(
            float(f"{(tissue[tissue <= darker].max() + tissue[tissue > darker].min()) / 2:.6g}"), math.inf
        )

    @classmethod
    def near(cls, intensity: float, tolerance: float, window: Window | None = None) -> Self:
        """The intensities near one. All that a window shows as white are alike, as are all the black."""
        if window and intensity > (white := window.level + window.width / 2):
            return cls(white - tolerance, math.inf)
        if window and intensity < (black := window.level - window.width / 2):
            return cls(-math.inf, black + tolerance)
        return cls(intensity - tolerance, intensity + tolerance)

    def holds(self, values: NDArray[Any]) -> Region:
        return (values >= self.low) & (values <= self.high)


class Threshold(NamedTuple):
    """Gives `label` the voxels within a range, out of the background or the label `within`.

    Within the label itself, it takes away the voxels that are out of range.
    """

    scan: NDArray[Any]
    intensities: IntensityRange
    label: int
    within: int = 0

    @property
    def is_trimming(self) -> bool:
        return self.within == self.label

    def changes_in(self, editor: MaskEditor, box: Box, draft: Labels | None = None) -> Region:
        """The voxels of `box` that the threshold would change: in the mask, or in a draft to become it."""
        labels = (editor.voxels if draft is None else draft)[box]
        sources = {self.within} if self.within else editor.open_values(self.label)
        in_range = self.intensities.holds(self.scan[box])
        return (~in_range if self.is_trimming else in_range) & is_among(labels, sources)

    def edit(self, editor: MaskEditor, box: Box) -> Edit | None:
        """The edit within `box`. It goes slice by slice, so a large scan is never copied."""
        changes = np.empty(shape_of(box), bool, order="F")
        for at, index in enumerate(range(box[2].start, box[2].stop)):
            changes[:, :, at : at + 1] = self.changes_in(editor, with_side(box, 2, index, index + 1))
        used = bounds(changes)
        value = 0 if self.is_trimming else self.label
        return Edit(absolute(used, box), changes[used], value) if used else None
