"""The two doors through which every scan and mask comes in. Both raise `UserError` on a bad file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engine.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.nifti import read_nifti
from engine.imaging.resampling import resample_mask
from engine.imaging.sources import Source, find_sources
from engine.imaging.structures import combine_structures
from engine.imaging.volume import Mask, Scan, Volume


__all__ = ["combine_structures", "one_source", "read_mask", "read_scan"]


def one_source(path: Path) -> Source:
    sources, _ = find_sources(path)
    if len(sources) != 1:
        raise UserError(f"{path}: holds {len(sources)} scans or masks. Choose one of them.")
    return sources[0]


def read_scan(source: Source) -> Scan:
    return read_nifti(source.path)


def read_mask(source: Source, like: Grid | None = None, priority: Sequence[str] = ()) -> Mask:
    """The mask placed on `like` by world position, or on its own grid."""
    stored = read_nifti(source.path).volumes[0]
    volume = Volume(np.rint(stored.voxels).astype(np.uint8), stored.grid)
    return Mask(resample_mask(volume, like) if like else volume)
