"""The stored values of a DICOM file's frames, before slope and intercept."""

import contextlib
import functools
import io
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames

from engine.core import UserError
from engine.imaging.io.dicom.headers import Header, PixelFormat
from engine.imaging.io.dicom.tags import UNDEFINED_LENGTH, binary_numbers, first_item, read_dataset
from engine.imaging.io.files import blaming, cut_short, file_size, open_file
from engine.storage import scratch_folder

_FRAGMENT = b"\xfe\xff\0\xe0"
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"


def is_compressed(header: Header) -> bool:
    return header.pixel_bytes == UNDEFINED_LENGTH


def stored_dtype(pixels: PixelFormat) -> np.dtype[Any]:
    return np.dtype(f"{pixels.kind}{max(pixels.bits_allocated // 8, 1)}")


def read_files(headers: Sequence[Header]) -> list[NDArray[Any]]:
    """Each file's frames. Compressed slices are decoded together, as a call to the decoder is costly."""
    pixels = headers[0].pixels
    if pixels.frame_count == 1 and all(
        is_compressed(header) and header.pixels == pixels for header in headers
    ):
        with contextlib.suppress(Exception):  # one by one, the message names the file at fault
            slices = [b"".join(generate_frames(read_pixel_bytes(h), number_of_frames=1)) for h in headers]
            content = encapsulate(slices) + _END_OF_FRAGMENTS
            frames = _decompress(headers[0].path, pixels._replace(frame_count=len(slices)), content)
            return list(_without_unused_bits(frames, pixels)[:, np.newaxis])
    return [read_frames(header) for header in headers]


def read_frames(header: Header) -> NDArray[Any]:
    """One file's frames, indexed [frame, row, column]."""
    pixels = header.pixels
    with blaming(header.path):
        content = read_pixel_bytes(header)
        if is_compressed(header):
            return _without_unused_bits(_decompress(header.path, pixels, content), pixels)
        dtype = stored_dtype(pixels).newbyteorder(">" if pixels.syntax == uid.ExplicitVRBigEndian else "<")
        shape = (pixels.frame_count, pixels.rows, pixels.columns)
        return _without_unused_bits(np.frombuffer(content, dtype, np.prod(shape)).reshape(shape), pixels)


def looked_up(header: Header, stored: NDArray[Any]) -> NDArray[Any]:
    """Stored values through the file's modality look-up table. Those past its ends take the end's entry."""
    with blaming(header.path):
        table = first_item(read_dataset(header.path), "ModalityLUTSequence")
        count, first, _ = (int(value) % 2**16 for value in binary_numbers(table, "LUTDescriptor", "u2"))
        entries = np.array(binary_numbers(table, "LUTData", "u2"), np.uint16)
        count = count or 2**16
        if len(entries) == (count + 1) // 2 < count:  # entries of 8 bits, two in a word
            entries = entries.astype("<u2").view(np.uint8)
        if header.pixels.kind == "i" and first >= 2**15:
            first -= 2**16
        return entries[(stored.astype(np.int64) - first).clip(0, count - 1)]


def _without_unused_bits(frames: NDArray[Any], pixels: PixelFormat) -> NDArray[Any]:
    """The values of the stored bits alone. The high bits may hold an overlay, or lack the sign."""
    unused = pixels.bits_allocated - pixels.bits_stored
    if unused <= 0 or pixels.kind == "f":
        return frames
    return frames & (1 << pixels.bits_stored) - 1 if pixels.kind == "u" else frames << unused >> unused


def read_pixel_bytes(header: Header) -> bytes:
    """The pixel data, still encoded. Raises if it is cut short."""
    pixels = header.pixels
    if pixels.syntax == uid.DeflatedExplicitVRLittleEndian:
        content = read_dataset(header.path, with_pixels=True).PixelData
    else:
        with open_file(header.path) as stream:
            stream.seek(header.pixel_offset)
            content = stream.read(min(header.pixel_bytes, file_size(header.path) - header.pixel_offset))
    if not is_compressed(header):
        if 8 * len(content) < pixels.bit_count:
            raise cut_short(header.path)
        return content
    end = 0
    while content.startswith(_FRAGMENT, end):
        end += 8 + int.from_bytes(content[end + 4 : end + 8], "little")
    if not content.startswith(_END_OF_FRAGMENTS, end):
        raise cut_short(header.path)
    return content[: end + len(_END_OF_FRAGMENTS)]


def _decompress(path: Path, pixels: PixelFormat, content: bytes) -> NDArray[Any]:
    """Decodes compressed frames with SimpleITK, which has the codecs but reads only files.

    It gets one with the pixels and nothing else. So no identity reaches the disk, and it cannot rescale or
    invert the values.
    """
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    with scratch_folder() as folder:
        bare = folder / "pixels.dcm"
        bare.write_bytes(_bare_header(pixels) + content)
        try:
            frames = sitk.GetArrayFromImage(sitk.ReadImage(str(bare), imageIO="GDCMImageIO"))
        except RuntimeError as error:
            raise UserError(
                f"its pixels ({uid.UID(pixels.syntax).name}) could not be decoded. "
                "Export it again, uncompressed.",
                path=path,
            ) from error
    shape = (pixels.frame_count, pixels.rows, pixels.columns, pixels.samples)
    return frames.reshape(shape if pixels.samples > 1 else shape[:3]).astype(stored_dtype(pixels), copy=False)


@functools.lru_cache(maxsize=8)
def _bare_header(pixels: PixelFormat) -> bytes:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.UID(pixels.syntax)
    dataset.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    dataset.SOPInstanceUID = uid.generate_uid(None)
    dataset.SamplesPerPixel = pixels.samples
    dataset.PhotometricInterpretation = "MONOCHROME2"
    if pixels.samples > 1:
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = pixels.frame_count, pixels.rows, pixels.columns
    dataset.BitsAllocated, dataset.BitsStored = pixels.bits_allocated, pixels.bits_stored
    dataset.HighBit = pixels.bits_stored - 1
    dataset.PixelRepresentation = int(pixels.kind == "i")
    written = io.BytesIO()
    dataset.save_as(written, enforce_file_format=True)
    return written.getvalue() + struct.pack("<HH4sI", 0x7FE0, 0x0010, b"OB", UNDEFINED_LENGTH)
