"""Recovers the few grey levels or colours of a mask that JPEG or anti-aliasing has blurred."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.imaging.colours import luma

_MOST_LEVELS = 16
_NOISE = 14  # how far JPEG moves a value inside a region
_RINGING = 48  # and how far beside an edge
_CHROMA_FACTOR = 2  # colours are compressed harder
_USUAL_LEVELS = np.array([0, 64, 85, 128, 170, 192, 255])


def flat_pixels(pixels: NDArray[Any], within: int = 0) -> NDArray[np.bool_]:
    """Where pixels indexed [column, row, channel] differ from their neighbours by no more than `within`."""
    spread = ndimage.maximum_filter(pixels, (3, 3, 1)) - ndimage.minimum_filter(pixels, (3, 3, 1))
    return spread.max(axis=2) <= within


def sharpened(pixels: NDArray[np.uint8], is_lossy: bool) -> NDArray[np.uint8] | None:
    """Pixels indexed [column, row, channel], each set to its region's level. None if this is no mask."""
    # Black and white needs no level region, which a structure as thin as a vessel lacks.
    if pixels.shape[2] == 1 and _is_black_and_white(pixels):
        return np.uint8(255) * (pixels > 127)
    levels = _plateaus(pixels)
    if not 0 < len(levels) <= _MOST_LEVELS:
        return None
    nearest = _nearest(pixels, levels)
    off = _distance(pixels, levels[nearest])
    if not _has_plain_regions(off // (_CHROMA_FACTOR if pixels.shape[2] == 3 else 1), nearest):
        return None
    if len(levels) > 2:
        # JPEG blends little, so a pixel that is near a level is taken for a thin part of it.
        _mend_rims(pixels, levels, nearest, (off > 2 * _NOISE) | (not is_lossy))
    return (_rounded(levels) if is_lossy else levels).astype(np.uint8)[nearest]


def _is_black_and_white(pixels: NDArray[np.uint8]) -> bool:
    is_grey = (pixels > 2 * _NOISE) & (pixels < 255 - 2 * _NOISE)
    is_rim = ndimage.maximum_filter(pixels, 5) - ndimage.minimum_filter(pixels, 5) > 255 - _RINGING
    has_grey_region = ndimage.minimum_filter(is_grey, 3)[flat_pixels(pixels, 2 * _NOISE)].any()
    return not has_grey_region and (is_grey & ~is_rim).sum() <= 0.1 * is_rim.sum()


def _distance(pixels: NDArray[Any], level: NDArray[Any]) -> NDArray[np.int16]:
    return abs(pixels.astype(np.int16) - level.astype(np.int16)).max(axis=-1)


def _nearest(pixels: NDArray[Any], levels: NDArray[Any]) -> NDArray[np.uint8]:
    nearest, least = np.zeros(pixels.shape[:-1], np.uint8), np.full(pixels.shape[:-1], np.inf, np.float32)
    for index, level in enumerate(levels):
        difference = pixels - level.astype(np.float32)
        # JPEG keeps the brightness of each pixel, but shares the hue among four.
        cost = np.square(difference).sum(axis=-1) + (
            12 * np.square(luma(difference)) if len(level) == 3 else 0
        )
        nearest[cost < least] = index
        np.minimum(least, cost, out=least)
    return nearest


def _plateaus(pixels: NDArray[np.uint8]) -> NDArray[np.int16]:
    """The values of the level regions, the commonest first."""
    factor = _CHROMA_FACTOR if pixels.shape[2] == 3 else 1
    left = pixels[flat_pixels(pixels, 2 * _NOISE * factor)]
    levels: list[NDArray[np.int16]] = []
    for _ in range(3 * _MOST_LEVELS):
        if not len(left):
            break
        _, firsts, counts = np.unique(
            left // 4 @ 64 ** np.arange(left.shape[1]), return_index=True, return_counts=True
        )
        is_near = _distance(left, left[firsts[counts.argmax()]]) <= _NOISE * factor
        level, left = np.median(left[is_near], axis=0).round().astype(np.int16), left[~is_near]
        # What lies close to a known level may be ringing, unless it fills a wide region.
        is_doubtful = any(_distance(level, known) < _RINGING * factor for known in levels)
        within, width = (_NOISE // 2, 7) if is_doubtful else (_NOISE * factor, 3)
        if ndimage.minimum_filter(_distance(pixels, level) <= within, width).sum() >= min(
            4, pixels.size // 9
        ):
            levels.append(level)
    return np.array(levels)


def _has_plain_regions(off: NDArray[Any], nearest: NDArray[np.uint8]) -> bool:
    """Whether the values keep to their levels away from the edges, as a photograph's do not."""
    inner = ndimage.maximum_filter(nearest, 5) == ndimage.minimum_filter(nearest, 5)
    drawn = nearest > 0
    if inner.mean() < 0.3 or inner[drawn].sum() < 0.1 * drawn.sum():
        return False
    return bool(np.median(off[inner]) <= 2 and np.median(np.append(off[inner & drawn], 0)) <= _NOISE / 3)


def _mend_rims(
    pixels: NDArray[Any], levels: NDArray[Any], nearest: NDArray[np.uint8], is_doubtful: NDArray[np.bool_]
) -> None:
    """Where two regions meet, their blend may look like a third level. It goes to the nearer of the two."""
    cores = [ndimage.minimum_filter(nearest == index, 3) for index in range(len(levels))]
    is_beside = np.array([ndimage.maximum_filter(core, 7) for core in cores])
    is_own = np.take_along_axis(
        np.array([ndimage.maximum_filter(core, 3) for core in cores]), nearest[np.newaxis], 0
    )[0]
    rim = is_doubtful & ~is_own & (is_beside.sum(axis=0) >= 2)
    choices, groups = np.unique(is_beside[:, rim].T, axis=0, return_inverse=True)
    mended = nearest[rim]
    for group, choice in enumerate(choices):
        mended[groups == group] = np.flatnonzero(choice)[
            _nearest(pixels[rim][groups == group], levels[choice])
        ]
    nearest[rim] = mended


def _rounded(levels: NDArray[np.int16]) -> NDArray[Any]:
    """The levels, rounded so far that each file's compression gives the same ones."""
    if levels.shape[1] == 3:
        coarse = np.minimum(64 * np.rint(levels / 64), 255)
        if len(np.unique(coarse, axis=0)) == len(levels):
            return coarse
    usual = _USUAL_LEVELS[abs(levels[..., np.newaxis] - _USUAL_LEVELS).argmin(axis=-1)]
    return np.where(abs(levels - usual) <= np.where(usual % 255, 2, 7), usual, 5 * np.rint(levels / 5))
