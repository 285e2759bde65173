"""Colours, as "#rrggbb", as names and as numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# In the order of the label values that they get in a colour-coded mask.
PURE_COLOURS = {
    "#ff0000": "Red",
    "#00ff00": "Green",
    "#0000ff": "Blue",
    "#ffff00": "Yellow",
    "#00ffff": "Cyan",
    "#ff00ff": "Magenta",
}

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_GREY_WITHIN = 3  # what compression leaves between the channels of a grey picture


def hex_colour(rgb: Iterable[float], full: float = 255) -> str:
    """The "#rrggbb" form of red, green and blue that run from 0 to `full`."""
    red, green, blue = (round(min(max(float(part) / full, 0), 1) * 255) for part in rgb)
    return f"#{red:02x}{green:02x}{blue:02x}"


def rgb_of(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue


def colour_name(colour: str) -> str:
    """What a structure is called that a mask marks only by its colour: "Red", or else "#rrggbb"."""
    return PURE_COLOURS.get(colour, colour)


def luma(rgb: NDArray[Any]) -> NDArray[Any]:
    """The brightness of colours that lie along the last axis, in their own number type."""
    grey = sum(rgb[..., channel] * weight for channel, weight in enumerate(_LUMA_WEIGHTS))
    return np.asarray(grey if rgb.dtype.kind == "f" else np.rint(grey), rgb.dtype)


def is_grey(rgb: NDArray[Any], within: int = _GREY_WITHIN) -> bool:
    """Whether colours that lie along the last axis are all grey."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool(spread.max() <= within)
