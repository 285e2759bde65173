"""A second channel, laid over the first in a hot colour scale, as PET is over CT."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing import Window
from gui.viewer.views.channels import ShownChannel

# The colours fade in over this share of the window, so that what is dark in it hides nothing.
_FADE_SHARE = 0.35


class Fusion(NamedTuple):
    channel: ShownChannel
    window: Window
    opacity: float


def hot_colours(opacity: float) -> NDArray[np.uint32]:
    """Premultiplied ARGB for each of 256 levels: from clear through red and yellow to white."""
    levels = np.linspace(0, 1, 256)
    alpha = opacity * np.minimum(levels / _FADE_SHARE, 1)
    red, green, blue = (np.interp(levels, ramp, (0, 1)) for ramp in ((-0.3, 0.4), (0.35, 0.8), (0.8, 1)))
    a, r, g, b = (np.rint(255 * alpha * part).astype(np.uint32) for part in (1, red, green, blue))
    return (a << 24 | r << 16 | g << 8 | b).astype(np.uint32)
