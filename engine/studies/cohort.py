"""Reads a project's cases as a study sees them: chosen channels, and labels as classes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.core import damaged
from engine.imaging import Grid, Volume, resample_mask, resample_scan
from engine.preprocessing import classes_from_labels, to_zyx
from engine.project import Case, Project


def load_channels(project: Project, case: Case, names: Sequence[str], aligned: bool = False) -> list[Volume]:
    """On their own grids, or if `aligned` all on the first one's."""
    stored = [channel.name for channel in case.channels]
    if missing := [name for name in names if name not in stored]:
        raise damaged(f"has no channel {missing[0]!r} any more", case=case.id)
    volumes = [project.load_channel(case, stored.index(name)) for name in names]
    return [resample_scan(volume, volumes[0].grid) for volume in volumes] if aligned else volumes


def load_classes(
    project: Project, case: Case, values: Sequence[int], grid: Grid, version: int | None = None
) -> NDArray[np.uint8]:
    return classes_from_labels(to_zyx(resample_mask(project.load_mask(case, version), grid)), values)
