"""The two doors through which every scan and mask comes in. Both raise `UserError` on a bad file."""

import numpy as np

from engine.imaging.grid import Grid
from engine.imaging.nifti import read_nifti
from engine.imaging.resampling import resample_mask
from engine.imaging.sources import Source
from engine.imaging.volume import Mask, Scan, Volume


def read_scan(source: Source) -> Scan:
    return read_nifti(source.path)


def read_mask(source: Source, like: Grid | None = None) -> Mask:
    """The mask placed on `like` by world position, or on its own grid."""
    stored = read_nifti(source.path).volumes[0]
    volume = Volume(np.rint(stored.voxels).astype(np.uint8), stored.grid)
    return Mask(resample_mask(volume, like) if like else volume)
