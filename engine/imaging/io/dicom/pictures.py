"""DICOM images that are pictures: radiographs, ultrasound, endoscopy and secondary captures."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut, convert_color_space, pixel_array

from engine.core import Notice
from engine.imaging.grid import Grid
from engine.imaging.io.dicom.headers import Header
from engine.imaging.io.dicom.pixels import read_frames, read_pixel_bytes
from engine.imaging.io.dicom.tags import binary_numbers, code, hint, items, numbers, read_dataset, unsigned
from engine.imaging.io.files import blaming
from engine.imaging.limits import check_picture_size
from engine.imaging.volume import Scan, Volume

_CENTIMETRES = 3  # among an ultrasound region's units
_BEYOND_PYDICOM = (uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes)


def picture_grid(header: Header) -> tuple[Grid, tuple[Notice, ...]]:
    """A picture's grid, with its pixel size if the file gives one."""
    check_picture_size(header.path, *header.columns_rows)
    with blaming(header.path):
        dataset = read_dataset(header.path)
        sizes_mm = _row_column_spacing_mm(header, dataset)
    # Converters fill in 1 where they know no size.
    is_known = len(sizes_mm) == 2 and 1e-7 < min(sizes_mm) <= max(sizes_mm) < 1e3 and sizes_mm != (1, 1)
    grid = Grid.of_picture((*header.columns_rows, 1), (sizes_mm[1], sizes_mm[0], 1) if is_known else None)
    if code(dataset, "BurnedInAnnotation").upper() != "YES":
        return grid, ()
    text = "The file says that text is burned into the picture. If it names the patient, cover it first."
    return grid, (Notice("burned-in-text", text),)


def _row_column_spacing_mm(header: Header, dataset: Dataset) -> tuple[float, ...]:
    scales = {
        tuple(
            round(10 * abs(cm), 6)
            for axis in "YX"
            for cm in binary_numbers(region, f"PhysicalDelta{axis}", "f8")
        )
        for region in items(dataset, "SequenceOfUltrasoundRegions")
        if all(unsigned(region, f"PhysicalUnits{axis}Direction") == _CENTIMETRES for axis in "XY")
    }
    if scales:  # a split screen may show two depths, and then no one size holds
        return scales.pop() if len(scales) == 1 else ()
    sizes_mm = header.frames[0].row_column_spacing_mm
    if sizes_mm != numbers(dataset, "ImagerPixelSpacing"):
        return sizes_mm
    magnification = max(hint(dataset, "EstimatedRadiographicMagnificationFactor"), 1)
    return tuple(at_detector / magnification for at_detector in sizes_mm)


def with_high_as_white(scan: Scan, header: Header) -> Scan:
    """A MONOCHROME1 picture's negative, since a cohort of radiographs mixes both polarities."""
    (volume,), frame = scan.volumes, header.frames[0]
    if header.has_modality_table or header.pixels.kind == "f":
        ends = float(volume.voxels.min()) + float(volume.voxels.max())
    else:  # the least and the greatest value that the stored bits can hold, added up
        stored_ends = -1 if header.pixels.kind == "i" else 2**header.pixels.bits_stored - 1
        ends = stored_ends * frame.slope + 2 * frame.intercept
    voxels = np.subtract(ends, volume.voxels, dtype=np.float32)
    if (frame.slope, frame.intercept) == (1, 0):
        voxels = voxels.astype(volume.voxels.dtype)
    window = scan.window_width_level
    return replace(
        scan,
        volumes=(Volume(voxels, volume.grid),),
        window_width_level=window and (window[0], ends - window[1]),
        shown_inverted=False,
    )


def read_colours(header: Header) -> NDArray[Any]:
    """A colour picture's pixels as red, green and blue, indexed [row, column, channel]."""
    with blaming(header.path):
        if header.photometric == "PALETTE COLOR":
            rgb = apply_color_lut(read_frames(header)[0], read_dataset(header.path))[..., :3]
            # Palettes have 16 bits, where the other pictures of a cohort have 8.
            return (rgb >> 8 if rgb.max() > 255 else rgb).astype(np.uint8)
        if header.pixels.syntax in _BEYOND_PYDICOM:
            pixels = read_frames(header)[0]
            return convert_color_space(pixels, "YBR_FULL", "RGB") if "YBR" in header.photometric else pixels
        read_pixel_bytes(header)  # for its plain message if they are cut short
        rgb = pixel_array(read_dataset(header.path, with_pixels=True))
        return rgb.astype(rgb.dtype.newbyteorder("="), copy=False)
