"""Converts colours to and from CIELab scaled to 16 bits, as SEG stores them."""

from collections.abc import Sequence

import numpy as np
from skimage.color import lab2rgb, rgb2lab

from engine.imaging.colours import hex_colour, rgb_of

_LAB_RANGE = np.array([100, 255, 255])
_LAB_LOWEST = np.array([0, -128, -128])


def colour_from_cielab(scaled: Sequence[int]) -> str:
    return hex_colour(lab2rgb(np.divide(scaled, 0xFFFF) * _LAB_RANGE + _LAB_LOWEST), 1)


def cielab_from_colour(colour: str) -> list[int]:
    lab = rgb2lab(np.divide(rgb_of(colour), 255))
    return np.rint((lab - _LAB_LOWEST) / _LAB_RANGE * 0xFFFF).clip(0, 0xFFFF).astype(int).tolist()
