"""Masks that are pictures: grey levels, palette indices or colours in, and a PNG of label values out."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin

from engine.core import Notice, UserError
from engine.imaging.boxes import label_values
from engine.imaging.colours import PURE_COLOURS, colour_name, hex_colour, is_grey, luma
from engine.imaging.io.label_files import LabelTable, caret_labels_xml
from engine.imaging.io.notes import note_line
from engine.imaging.io.pictures.files import LABELS_KEY, Decoded, decode
from engine.imaging.io.stored import Stored
from engine.imaging.limits import MAX_LABEL
from engine.imaging.volume import Mask
from engine.storage import replacing

_MOST_COLOURS = 256
_SMALL_VALUES = 32  # below this, values are label numbers that were never meant to be seen
_REMEDY = "Choose the mask's file, or save it as a PNG with one value or colour for each structure."


def load_picture_mask(path: Path) -> Stored:
    """A picture's label values. A grey level or palette index is its own value; a colour has a fixed one."""
    picture = decode(path)
    if indexed := _by_palette_index(picture):
        return indexed
    picture = picture.without_palette()
    voxels, warnings = picture.without_alpha(), []
    if picture.alpha is not None and not voxels.any():  # drawn in black on a clear ground
        voxels = np.uint8(255) * (picture.alpha > picture.alpha.max() / 2)[..., np.newaxis]
    is_rgb = picture.is_rgb and voxels.shape[3] == 3
    if is_rgb and voxels.max() < _SMALL_VALUES and voxels.any(axis=(0, 1, 2)).sum() == 1:
        voxels, is_rgb = voxels.max(axis=3, keepdims=True), False
    if is_rgb and (is_grey(voxels) if picture.is_lossy else is_grey(voxels, within=0)):
        voxels, is_rgb = luma(voxels)[..., np.newaxis], False
    could_be_blurred = (
        voxels.dtype == np.uint8 and not picture.labels.names and (is_rgb or voxels.shape[3] == 1)
    )
    if could_be_blurred and (picture.is_lossy or _is_blurred(voxels)):
        voxels = _sharpened(path, voxels, picture.is_lossy)
        if not picture.is_lossy:
            warnings.append(
                Notice("fractional-mask", "The mask's edges are blurred. Each pixel took the nearest level.")
            )
    labels = picture.labels
    if is_rgb:
        voxels, labels = _by_colour(path, voxels)
    rim = np.concatenate([voxels[[0, -1]].ravel(), voxels[:, [0, -1]].ravel()])
    if (rim == 255).all() and voxels.min() < 255 and not picture.labels.names:
        warnings.append(
            Notice(
                "white-background",
                "White surrounds the mask, and was read as a structure. Only black is background.",
            )
        )
    return Stored(voxels, picture.grid, tuple(warnings), *labels)


def write_png_mask(mask: Mask, path: Path) -> None:
    voxels = mask.volume.voxels[:, :, 0]
    text = PngImagePlugin.PngInfo()
    if mask.note:
        text.add_text("Comment", f"{note_line(mask.note)}\n")
    if mask.names:
        text.add_itxt(LABELS_KEY, caret_labels_xml(LabelTable(mask.names, mask.colours)))
    exif = Image.Exif()
    if (
        mask.volume.grid.exif_orientation > 1
    ):  # says that the mask is upright, though its picture's file is not
        exif[ExifTags.Base.Orientation] = 1
    image = Image.fromarray(voxels.T.astype(np.uint8 if voxels.max() <= 255 else np.uint16))
    with replacing(path) as temporary:
        image.save(temporary, "PNG", pnginfo=text, exif=exif or None, compress_level=3)


def _by_palette_index(picture: Decoded) -> Stored | None:
    """The indices as labels, unless the palette is only a way to store a grey or colour picture."""
    palette = picture.palette
    if palette is None or _is_blurred(picture.voxels):
        return None
    used = np.unique(picture.voxels).tolist()
    colours = {index: hex_colour(palette[index]) for index in used}
    if len(set(colours.values())) < len(colours):  # the colours do not tell the indices apart
        return Stored(picture.voxels, picture.grid)
    is_ground = ~picture.without_palette().without_alpha().any(axis=3, keepdims=True)
    if is_grey(palette, within=0) or picture.voxels[is_ground].any() or (palette[0] == 255).all():
        return None
    colours.pop(0, None)
    return Stored(picture.voxels, picture.grid, (), _names(colours), colours)


def _packed(voxels: NDArray[Any]) -> NDArray[Any]:
    """One number for each voxel's 8-bit channels."""
    return voxels[..., 0] if voxels.shape[3] == 1 else voxels @ np.array([1 << 16, 1 << 8, 1], np.uint32)


def _is_blurred(voxels: NDArray[Any]) -> bool:
    """Whether most values occur only along edges, as after anti-aliasing or an earlier life as a JPEG."""
    values = _packed(voxels)
    count = 1 + len(label_values(values))
    if count < 5 or voxels.max() < _SMALL_VALUES:
        return False
    from engine.imaging.io.pictures.levels import flat_pixels

    flat = np.stack([flat_pixels(values[:, :, k : k + 1]) for k in range(values.shape[2])], axis=2)
    return count > 2 * len(np.unique(values[flat]))


def _sharpened(path: Path, voxels: NDArray[np.uint8], is_lossy: bool) -> NDArray[np.uint8]:
    from engine.imaging.io.pictures.levels import sharpened

    if 0 < voxels.max() < _SMALL_VALUES:
        raise UserError(
            "is a JPEG of small label values, which its compression has mixed up. Save the mask as a PNG.",
            path=path,
        )
    result = np.empty_like(voxels)
    for k in range(voxels.shape[2]):
        if (page := sharpened(voxels[:, :, k], is_lossy)) is None:
            raise _no_mask(path)
        result[:, :, k] = page
    return result


def _by_colour(path: Path, rgb: NDArray[Any]) -> tuple[NDArray[Any], LabelTable]:
    packed = _packed(rgb >> 8 * (rgb.itemsize - 1))
    codes = np.array([0, *label_values(packed)], packed.dtype)
    if len(codes) > _MOST_COLOURS:
        raise _no_mask(path)
    colours: dict[int, str] = {}
    for code in codes.tolist():
        value = _value_of(colour := f"#{code:06x}")
        while value in colours:
            value = value % MAX_LABEL + 1
        colours[value] = colour
    values = np.array(list(colours), np.uint16)[np.searchsorted(codes, packed)[..., np.newaxis]]
    colours.pop(0, None)
    return values, LabelTable(_names(colours), colours)


def _value_of(colour: str) -> int:
    """A colour's label value, which is the same in every file. A grey's is its level."""
    if _is_a_grey(colour):
        return int(colour[1:3], 16)
    if colour in PURE_COLOURS:
        return list(PURE_COLOURS).index(colour) + 1
    return 256 + zlib.crc32(colour.encode()) % (MAX_LABEL - 256)


def _is_a_grey(colour: str) -> bool:
    return colour[1:3] == colour[3:5] == colour[5:]


def _names(colours: dict[int, str]) -> dict[int, str]:
    """Greys get none, as they have none in a file that holds no other colour."""
    return {value: colour_name(colour) for value, colour in colours.items() if not _is_a_grey(colour)}


def _no_mask(path: Path) -> UserError:
    return UserError(
        f"looks like a picture, not a mask: its values do not form plain regions. {_REMEDY}", path=path
    )
