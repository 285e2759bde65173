"""What ImageJ and OME-TIFF say about a TIFF file's pages: which are channels, and the pixel size."""

import html
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.imaging.grid import Triple
from engine.imaging.io.units import mm_per

_DESCRIPTION, _X_RESOLUTION, _Y_RESOLUTION = 270, 282, 283


class PageLayout(NamedTuple):
    """How pages form volumes."""

    counts: dict[str, int]  # of slices (Z), channels (C) and times (T), the fastest first
    spacing_ijk_mm: Triple | None = None

    @property
    def page_count(self) -> int:
        return math.prod(self.counts.values())

    def arranged(self, pages: NDArray[Any]) -> NDArray[Any]:
        """Pages indexed [page, row, column, sample] as voxels indexed [column, row, slice, volume]."""
        slowest_first = list(reversed(self.counts))
        split = pages.reshape(*(self.counts[axis] for axis in slowest_first), *pages.shape[1:])
        voxels = np.transpose(split, (4, 3, *map(slowest_first.index, "ZTC"), 5))
        return voxels.reshape(*voxels.shape[:3], -1)


def page_layout(tags: Mapping[int, Any], page_count: int, samples: int) -> PageLayout:
    """The layout that the first page's tags give; by default, each page is a slice of unknown size."""
    description = str(tags.get(_DESCRIPTION, ""))
    if description.startswith("ImageJ="):
        return _imagej_layout(dict(re.findall(r"(\w+)=(.*)", description)), tags, page_count)
    if pixels := re.search(r"<(?:\w+:)?Pixels\s([^>]*)>", description):
        return _ome_layout(dict(re.findall(r'(\w+)="([^"]*)"', pixels[1])), samples)
    return PageLayout({"Z": page_count, "C": 1, "T": 1})


def _imagej_layout(fields: dict[str, str], tags: Mapping[int, Any], page_count: int) -> PageLayout:
    channels, times = int(fields.get("channels", 1)), int(fields.get("frames", 1))
    counts = {"C": channels, "Z": int(fields.get("images", page_count)) // (channels * times), "T": times}
    unit = fields.get("unit", "").replace("\\u00B5", "µ")
    resolutions = [float(tags.get(tag, 0)) for tag in (_X_RESOLUTION, _Y_RESOLUTION)]
    # ImageJ takes a printer's dots per inch for a scale.
    if unit.startswith("in") or not (mm := mm_per(unit)) or not min(resolutions) > 0:
        return PageLayout(counts)
    across, down = resolutions
    return PageLayout(counts, (mm / across, mm / down, mm * (abs(float(fields.get("spacing", 1))) or 1)))


def _ome_layout(fields: dict[str, str], samples: int) -> PageLayout:
    counts = {axis: int(fields.get(f"Size{axis}", 1)) for axis in fields.get("DimensionOrder", "XYCZT")[2:]}
    counts["C"] = max(counts["C"] // samples, 1)

    def size_mm(axis: str) -> float:
        # Pillow reads the description as Latin-1.
        unit = fields.get(f"PhysicalSize{axis}Unit", "um").encode("latin-1").decode(errors="replace")
        return float(fields.get(f"PhysicalSize{axis}", 0)) * (mm_per(html.unescape(unit)) or 0)

    spacing_mm = size_mm("X"), size_mm("Y"), size_mm("Z" if counts["Z"] > 1 else "X")
    return PageLayout(counts, spacing_mm if min(spacing_mm) > 0 else None)
