"""Which intensities are shown as black and white."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_SAMPLE_VOXELS = 200_000
_PADDING_SHARE = 0.1  # one value in more of the voxels than this is not tissue
_BRIGHTEST_MEDIAN = 0.55  # as a share of white


def even_sample(scan: NDArray[Any]) -> NDArray[np.float32]:
    """Every n-th voxel along each axis, few enough to judge a large scan's intensities at once."""
    step = math.ceil((scan.size / _SAMPLE_VOXELS) ** (1 / 3))
    return scan[::step, ::step, ::step].astype(np.float32)


class Window(NamedTuple):
    """A display window: the width and the centre of the intensities from black to white."""

    width: float
    level: float

    @classmethod
    def automatic(cls, scan_ras: NDArray[Any]) -> Self:
        """A window from percentiles of an even sample, leaving out the constant padding around many scans."""
        sample = even_sample(scan_ras)
        values, counts = np.unique(sample, return_counts=True)
        lowest = float(values[0])
        padding = values[counts.argmax()] if counts.max() > _PADDING_SHARE * sample.size else lowest
        tissue = sample[(sample > lowest) & (sample != padding)]
        if not tissue.size:
            return cls(float(values[-1]) - lowest or 1, float(values.mean()))
        low, median, high = np.percentile(tissue, (0.5, 50, 99.5)).tolist()
        low = low if low < high else lowest
        # Room above the bulk of the tissue, where a few bright lesions would otherwise vanish in white.
        high = max(high, low + (median - low) / _BRIGHTEST_MEDIAN)
        return cls(high - low, (high + low) / 2)

    def relative_to(self, reference: "Window") -> "Window":
        """This window in widths of `reference`, with its level counted from the reference's."""
        return Window(self.width / reference.width, (self.level - reference.level) / reference.width)

    def scaled_to(self, reference: "Window") -> "Window":
        """The inverse of `relative_to`."""
        return Window(self.width * reference.width, reference.level + self.level * reference.width)

    def grey(self, values: NDArray[Any], inverted: bool = False) -> NDArray[np.uint8]:
        """The values as grey levels from 0 to 255."""
        shade = values.astype(np.float32, order="C")
        shade -= self.level
        shade *= (-255 if inverted else 255) / self.width
        shade += 128
        return shade.clip(0, 255, out=shade).astype(np.uint8)


CT_PRESETS = {
    "Abdomen": Window(350, 40),
    "Lung": Window(1400, -500),
    "Bone": Window(1000, 400),
    "Brain": Window(100, 50),
    "Liver": Window(150, 60),
}
