"""Lays a mask on its picture. Neither has a position, so their sizes and EXIF orientations decide."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError
from engine.imaging.grid import Grid
from engine.imaging.volume import Mask, Volume

_TURN_UNCERTAIN = Notice(
    "turn-uncertain",
    "The picture's file says to turn it (EXIF orientation) and its mask's does not. "
    "The mask was laid on the turned picture. Check that they line up.",
)
_CLEARLY_BETTER = 1.3
_SAME_PROPORTIONS_WITHIN = 0.01


def upright(voxels: NDArray[Any], exif_orientation: int) -> NDArray[Any]:
    """A view of pixels indexed [column, row, ...], turned and mirrored as an EXIF orientation says."""
    turned = voxels.swapaxes(0, 1) if exif_orientation >= 5 else voxels
    return turned[
        :: -1 if exif_orientation in (2, 3, 6, 7) else 1, :: -1 if exif_orientation in (3, 4, 7, 8) else 1
    ]


def lay_on_picture(mask: Mask, picture: Grid, origin: object) -> Mask:
    """The mask on the picture's grid, turned or resized if it must be. `origin` names the mask in errors."""
    voxels, warnings = mask.volume.voxels, list(mask.warnings)
    # Some drawing programs show a picture as its EXIF orientation says, and others as it is stored.
    if picture.exif_orientation > 1 and not mask.volume.grid.exif_orientation:
        turned = upright(voxels, picture.exif_orientation)
        if turned.shape == voxels.shape:
            warnings += [_TURN_UNCERTAIN] if (turned != voxels).any() else []
        elif (turned.shape[0] > turned.shape[1]) == (picture.shape_ijk[0] > picture.shape_ijk[1]):
            voxels = turned
    if voxels.shape != picture.shape_ijk:
        across, down = np.divide(voxels.shape[:2], picture.shape_ijk[:2])
        sizes = f"The mask has {mask.volume.grid.shape_text} and its picture {picture.shape_text}"
        if abs(across / down - 1) > max(
            _SAME_PROPORTIONS_WITHIN, 1 / min(*voxels.shape[:2], *picture.shape_ijk[:2])
        ):
            raise UserError(
                f"{sizes}. Choose the picture that it was drawn on, or save it at that picture's size.",
                path=origin,
            )
        columns, rows = (
            ((np.arange(side) + 0.5) * scale).astype(int)
            for side, scale in zip(picture.shape_ijk, (across, down), strict=False)
        )
        voxels = voxels[columns][:, rows]
        warnings.append(Notice("mask-resampled", f"{sizes}. It was resized."))
    return replace(mask, volume=Volume(voxels, picture), warnings=tuple(warnings))


def turned_to_fit(mask: Mask, picture: Volume) -> Mask:
    """Settles whether a mask was drawn before or after its picture was turned, where their sizes cannot.

    The way round whose outline clearly follows the picture's edges wins. Any other mask stays as it is.
    """
    if _TURN_UNCERTAIN not in mask.warnings:
        return mask
    from scipy import ndimage

    pixels = picture.voxels[:, :, 0].astype(np.float32)
    edges = ndimage.gaussian_gradient_magnitude(pixels, max(1, min(pixels.shape) / 200))
    ways = mask.volume.voxels, upright(mask.volume.voxels, picture.grid.exif_orientation)
    fits = [edges[ndimage.morphological_gradient(way[:, :, 0], 3) > 0].mean() for way in ways]
    if max(fits) <= _CLEARLY_BETTER * min(fits):
        return mask
    warnings = tuple(warning for warning in mask.warnings if warning != _TURN_UNCERTAIN)
    return replace(mask, volume=Volume(ways[int(np.argmax(fits))], mask.volume.grid), warnings=warnings)
