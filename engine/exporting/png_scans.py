"""Writes a picture's pixels as PNG, without loss."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engine.imaging import Volume
from engine.storage import replacing


def fits_png(channels: Sequence[Volume]) -> bool:
    """Whether one PNG can hold these channels exactly: a slice in 16-bit grey, or in 8-bit colour."""
    highest = {1: 65535, 3: 255}.get(len(channels), -1)
    return all(
        voxels.shape[2] == 1 and 0 <= voxels.min() <= voxels.max() <= highest and not (voxels % 1).any()
        for voxels in (channel.voxels for channel in channels)
    )


def write_png(channels: Sequence[Volume], path: Path) -> None:
    from PIL import Image

    pixels = np.stack([channel.voxels[:, :, 0].T for channel in channels], axis=-1)
    pixels = pixels.astype(np.uint8 if pixels.max() <= 255 else np.uint16)
    with replacing(path) as temporary:
        Image.fromarray(pixels if len(channels) > 1 else pixels[..., 0]).save(
            temporary, "PNG", compress_level=3
        )
