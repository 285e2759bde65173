"""The connected components of a region. Voxels that touch at a corner belong together."""

import numpy as np
from numpy.typing import NDArray


def connected_components(region: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """Numbers the connected components from 1, and counts each one's voxels."""
    from scipy.ndimage import label

    components, _ = label(region, np.ones((3, 3, 3)))
    return components, np.bincount(components[region])[1:]
