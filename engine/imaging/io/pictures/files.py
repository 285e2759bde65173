"""Decodes picture files, whatever their bit depth, palette or EXIF orientation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from engine.core import UserError
from engine.imaging.grid import Grid
from engine.imaging.io.files import blaming, open_file
from engine.imaging.io.label_files import LabelTable, parse_caret_labels
from engine.imaging.io.pictures.tiff import PageLayout, page_layout
from engine.imaging.io.stored import Stored
from engine.imaging.limits import MAX_TIFF_PAGES, check_picture_size, checked_bytes
from engine.imaging.picture_pairing import upright

Image.MAX_IMAGE_PIXELS = None  # our own limit is lower, and its message names a remedy

LABELS_KEY = "labels"  # of the text chunk in which our PNG files name their values

# Files are known by their content, since names often lie. Pillow's other decoders are never run.
_DECODERS = ("PNG", "JPEG", "TIFF", "BMP", "GIF")
_PLAIN_MODES = {"1": "L", "PA": "RGBA", "CMYK": "RGB", "YCbCr": "RGB", "LAB": "RGB", "RGBX": "RGB"}


@dataclass(frozen=True, slots=True, eq=False)
class Decoded:
    """A picture file's pixels, upright, before they are taken as a scan or as a mask."""

    voxels: NDArray[Any]  # indexed [column, row, slice, volume]; with a palette, indices into it
    grid: Grid
    is_rgb: bool
    alpha: NDArray[Any] | None  # indexed [column, row, slice]
    palette: NDArray[np.uint8] | None  # red, green and blue for each index
    is_lossy: bool
    zero_is_white: bool  # the voxels are as stored, and a viewer shows their negative
    labels: LabelTable

    def without_palette(self) -> "Decoded":
        if self.palette is None:
            return self
        return replace(self, voxels=self.palette[self.voxels[..., 0]], is_rgb=True, palette=None)

    def without_alpha(self) -> NDArray[Any]:
        """The voxels, zero where they are transparent."""
        if self.alpha is None:
            return self.voxels
        if not self.alpha.any() and (self.voxels != self.voxels[:1, :1, :1]).any():
            return self.voxels  # some programs leave the fourth channel at zero, meaning nothing by it
        return self.voxels * (self.alpha > self.alpha.max() / 2)[..., np.newaxis]


def load_picture(path: Path) -> Stored:
    """A picture as a scan: one volume if it is grey, and three if it is in colour.

    Alpha is left out. Some datasets keep the mask there, which must not show through.
    """
    picture = decode(path).without_palette()
    if picture.is_rgb:
        return Stored.of_colours(picture.voxels, picture.grid)
    return Stored(
        ~picture.voxels if picture.zero_is_white else picture.voxels, picture.grid, (), *picture.labels
    )


def has_one_slice(path: Path) -> bool:
    with _opened(path) as image:
        return _layout(path, image).counts["Z"] == 1


def decode(path: Path) -> Decoded:
    with _opened(path) as image:
        layout, size, mode = _layout(path, image), image.size, image.mode
        check_picture_size(path, *size)
        checked_bytes(path, (*size, layout.counts["Z"], layout.page_count // layout.counts["Z"]), 4)
        is_tiff, is_deep = image.format == "TIFF", _has_deep_colour(image)
        is_lossy = image.format in ("JPEG", "MPO") or "jpeg" in str(image.info.get("compression"))
        zero_is_white = is_tiff and image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
        orientation = _exif_orientation(image)
        pages = _deep_pages(path, image) if is_deep else _pages(path, image, layout.page_count)
        palette = _palette(image) if mode == "P" else None
        labels = parse_caret_labels(str(image.info.get(LABELS_KEY, "")))
    if zero_is_white and mode in ("1", "L"):  # Pillow inverts these, and no others
        pages = ~pages
    alpha = None
    if palette is not None:
        alpha, palette = palette[pages, 3], palette[:, :3]
    elif pages.shape[3] in (2, 4):
        alpha, pages = pages[..., -1:], pages[..., :-1]
    turn = 1 if is_tiff and not is_deep else orientation  # Pillow turns a TIFF itself
    voxels = upright(layout.arranged(pages), turn)
    return Decoded(
        voxels,
        replace(Grid.of_picture(voxels.shape[:3], layout.spacing_ijk_mm), exif_orientation=orientation),
        is_rgb=pages.shape[3] == voxels.shape[3] == 3,
        alpha=None
        if alpha is None or alpha.min() == alpha.max() > 0
        else upright(layout.arranged(alpha), turn)[..., 0],
        palette=palette if voxels.shape[3] == 1 else None,
        is_lossy=is_lossy,
        zero_is_white=zero_is_white and voxels.dtype.kind == "u",
        labels=labels,
    )


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with blaming(path), open_file(path) as stream:
        try:
            image = Image.open(stream, formats=_DECODERS)
        except UnidentifiedImageError:
            raise UserError(
                "is damaged, or of a kind that is not read, such as a TIFF of 64 bits. "
                "Copy it again, or save it with 8 or 16 bits.",
                path=path,
            ) from None
        with image:
            yield image


def _layout(path: Path, image: Image.Image) -> PageLayout:
    """Only a TIFF's pages are slices. Further frames elsewhere are previews or an animation."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return page_layout({}, 1, 1)
    # Pillow takes longer to reach each page than the one before.
    sizes = [page.size for page in islice(ImageSequence.Iterator(image), MAX_TIFF_PAGES + 1)]
    if len(sizes) > MAX_TIFF_PAGES:
        raise UserError(f"has more than {MAX_TIFF_PAGES:,} pages, which is the limit. Split it.", path=path)
    image.seek(0)
    return page_layout(image.tag_v2, sizes.count(sizes[0]), len(image.getbands()))


def _exif_orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 0


def _pages(path: Path, image: Image.Image, count: int) -> NDArray[Any]:
    """The first `count` pages of the first one's size, indexed [page, row, column, sample]."""
    size, pages = image.size, []
    for page in ImageSequence.Iterator(image):
        if page.size == size:  # the others are thumbnails, or a pyramid's coarser levels
            pixels = np.asarray(page.convert(_PLAIN_MODES[page.mode]) if page.mode in _PLAIN_MODES else page)
            pages.append(np.atleast_3d(pixels.astype(pixels.dtype.newbyteorder("="), copy=False)))
        if len(pages) == count:
            return np.stack(pages)
    raise UserError(
        f"describes {count} pages but holds {len(pages)}. Save it again as one TIFF file.", path=path
    )


def _palette(image: Image.Image) -> NDArray[np.uint8]:
    """Red, green, blue and alpha for each of 256 indices."""
    indices = image.crop((0, 0, 256, 1))
    indices.frombytes(bytes(range(256)))
    return np.asarray(indices.convert("RGBA"))[0]


def _has_deep_colour(image: Any) -> bool:
    """Whether there are several samples of 16 bits, which Pillow would cut to 8."""
    return (
        len(image.getbands()) > 1
        and any(";16" in str(tile.args) for tile in image.tile)
        and image.format != "BMP"
    )


def _deep_pages(path: Path, image: Image.Image) -> NDArray[Any]:
    import SimpleITK as sitk

    from engine.imaging.io.itk_files import openable

    with openable(path, path) as name:
        pixels = sitk.GetArrayFromImage(sitk.ReadImage(name, imageIO=f"{image.format}ImageIO"))
    return pixels.reshape(-1, *pixels.shape[-3:])
