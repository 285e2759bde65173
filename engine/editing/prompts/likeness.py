"""How much each cell looks like a structure, by the intensities in it and around it."""

import numpy as np
from numpy.typing import NDArray

from engine.editing.lattice import Lattice, ScalarField
from engine.editing.prompts.inputs import ShownScan
from engine.imaging import Region

_BINS = 64
_SMOOTHING_BINS = 1.5
_LEAST_SHARE = 0.003  # added to each bin, so that an intensity that was never seen is not ruled out

Levels = list[NDArray[np.uint8]]  # for each colour


def levels_on(scan: ShownScan, lattice: Lattice) -> Levels:
    """The cells' shown intensities, binned over the range that they have."""
    shown = [scan.window.grey(plane[lattice.index]) for plane in scan.planes]
    low, high = min(int(each.min()) for each in shown), max(int(each.max()) for each in shown)
    return [((each - low) * (_BINS / max(high - low + 1, _BINS))).astype(np.uint8) for each in shown]


def likelihood_ratio(levels: Levels, inside: Region, outside: Region) -> ScalarField:
    """The log of how much commoner a cell's intensity is among `inside` than among `outside`."""
    from scipy.ndimage import gaussian_filter1d

    def log_shares(values: NDArray[np.uint8]) -> ScalarField:
        shares = np.bincount(values, minlength=_BINS) / len(values)
        return np.log(gaussian_filter1d(shares, _SMOOTHING_BINS) + _LEAST_SHARE, dtype=np.float32)

    if not (inside.any() and outside.any()):
        return np.zeros(inside.shape, np.float32)
    return np.mean([(log_shares(each[inside]) - log_shares(each[outside]))[each] for each in levels], axis=0)
