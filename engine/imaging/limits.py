"""The largest inputs that are read. docs/formats.md states them."""

import math
from collections.abc import Sequence
from pathlib import Path

from engine.core import UserError

GB = 10**9
MAX_IMAGE_BYTES = 4 * GB
MAX_SIDE_VOXELS = 32767  # what NIfTI-1 can hold
MAX_PICTURE_PIXELS = 80_000_000
MAX_TIFF_PAGES = 10_000
MAX_HEADER_BYTES = 32_000_000
MAX_LABEL = 65535
MAX_ARCHIVE_BYTES = 500 * GB
MAX_ARCHIVE_RATIO = 100  # for archives that expand to more than 1 GB
MAX_DEFLATE_RATIO = 1040  # no Deflate stream expands further


def checked_bytes(path: Path, shape: Sequence[int], bytes_per_voxel: float) -> int:
    """The size of the image that a header claims, if that is within the limits."""
    size_bytes = math.ceil(math.prod(map(int, shape)) * bytes_per_voxel)
    if min(shape) < 1 or max(shape[:3]) > MAX_SIDE_VOXELS or size_bytes > MAX_IMAGE_BYTES:
        raise UserError(
            f"claims a size of {' × '.join(map(str, shape))} voxels. The limit is "
            f"{MAX_IMAGE_BYTES // GB} GB, with 1 to {MAX_SIDE_VOXELS:,} voxels a side. "
            "If the header is damaged, export the file again; otherwise crop it.",
            path=path,
        )
    return size_bytes


def check_picture_size(path: Path, columns: int, rows: int) -> None:
    """Raises if a picture's header claims more pixels than the limit."""
    if columns * rows > MAX_PICTURE_PIXELS or max(columns, rows) > MAX_SIDE_VOXELS:
        raise UserError(
            f"is {columns:,} × {rows:,} pixels. The limit is {MAX_PICTURE_PIXELS // 10**6} million pixels, "
            f"and {MAX_SIDE_VOXELS:,} a side. Cut it into tiles, or save it smaller.",
            path=path,
        )
