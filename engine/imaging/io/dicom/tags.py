"""Opens DICOM files and reads single values from them."""

import math
import struct
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset, FileDataset
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag
from pydicom.uid import DeflatedExplicitVRLittleEndian

from engine.core import UserError
from engine.imaging.io.files import cut_short, inflate, open_file
from engine.imaging.limits import GB

# pydicom's complaints about harmless deviations quote the value, which may be a patient's name.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
pydicom.config.logger.disabled = True
warnings.filterwarnings("ignore", module=r"pydicom\.")
warnings.filterwarnings(
    "ignore", "The DICOM readers are highly experimental"
)  # only a parser of nibabel's is used

Attribute = str | int  # a keyword, or a private tag

PIXEL_DATA = 0x7FE00010
UNDEFINED_LENGTH = 0xFFFFFFFF
_FIRST_PIXEL_TAG = 0x7FE00008
_MAX_DEFLATED_BYTES = GB // 2


def before_pixels(tag: BaseTag, _vr: str | None, _length: int) -> bool:
    """A `stop_when` for `parse` that ends the reading at the pixel data."""
    return int(tag) >= _FIRST_PIXEL_TAG


def parse(
    path: Path,
    stream: BinaryIO,
    stop_when: Callable[[BaseTag, str | None, int], bool] | None,
) -> FileDataset:
    """Parses a DICOM stream up to `stop_when`. It refuses a deflated file that expands too far."""
    start = stream.read(1024)
    if DeflatedExplicitVRLittleEndian.encode() in start:
        # pydicom inflates such a file whole, however far it expands.
        stream.seek(144 + struct.unpack_from("<I", start, 140)[0])
        if inflate(stream, _MAX_DEFLATED_BYTES, -zlib.MAX_WBITS) >= _MAX_DEFLATED_BYTES:
            raise UserError(
                f"expands past the limit of {_MAX_DEFLATED_BYTES / GB} GB for deflated DICOM. "
                "Export it uncompressed.",
                path=path,
            )
    stream.seek(0)
    return read_partial(stream, stop_when, force=True)


def read_dataset(path: Path, with_pixels: bool = False) -> FileDataset:
    """A file's attributes, by default without its pixel data. Raises if it is cut short."""
    with open_file(path) as stream:
        dataset = parse(path, stream, None if with_pixels else before_pixels)
    # pydicom takes what is left of a cut value silently.
    last = dataset.get_item(max(dataset.keys()))
    if isinstance(last, RawDataElement) and len(last.value or b"") < last.length < UNDEFINED_LENGTH:
        raise cut_short(path)
    return dataset


def _value(dataset: Dataset, keyword: Attribute) -> Any:
    """An attribute's raw value: bytes, unless pydicom has converted them already.

    Its conversion costs more than reading the pixels.
    """
    element = dataset.get_item(
        BaseTag(keyword if isinstance(keyword, int) else tag_for_keyword(keyword) or 0)
    )
    return None if element is None else element.value


def code(dataset: Dataset, keyword: Attribute) -> str:
    """A UID or a coded term, which are ASCII. Several are joined by backslashes."""
    value = _value(dataset, keyword)
    if isinstance(value, bytes):
        return value.decode("latin-1").strip("\0 ")
    if isinstance(value, MultiValue):
        return "\\".join(map(str, value))
    return "" if value is None else str(value)


def text(dataset: Dataset, keyword: str) -> str:
    """Free text, in the file's character set."""
    value = _value(dataset, keyword)
    is_plain = not isinstance(value, bytes) or (value.isascii() and b"\x1b" not in value)
    return " ".join((code(dataset, keyword) if is_plain else str(dataset.get(keyword))).split())


def numbers(dataset: Dataset, keyword: Attribute) -> tuple[float, ...]:
    """Numbers stored as text. Some scanners write them with their country's decimal comma."""
    written = code(dataset, keyword).replace(",", ".")
    values = tuple(map(float, written.split("\\"))) if written else ()
    if not all(map(math.isfinite, values)):
        raise ValueError(f"{keyword} is not a number")
    return values


def number(dataset: Dataset, keyword: Attribute, default: float = 0) -> float:
    """The first of `numbers`."""
    return (*numbers(dataset, keyword), default)[0]


def hint(dataset: Dataset, keyword: Attribute) -> float:
    """A number that the scan can do without: 0 if it is missing or garbled."""
    try:
        return number(dataset, keyword)
    except ValueError:
        return 0


def unsigned(dataset: Dataset, keyword: Attribute, default: int = 0) -> int:
    """One whole number stored in binary."""
    value = _value(dataset, keyword)
    if isinstance(value, bytes):
        return int.from_bytes(value, "big" if dataset.original_encoding[1] is False else "little")
    return default if value is None else int(value)


def binary_numbers(dataset: Dataset, keyword: Attribute, dtype: str) -> tuple[float, ...]:
    """Numbers stored in binary as NumPy's `dtype`, such as "f8"; empty if they are missing or garbled."""
    value = _value(dataset, keyword)
    if not isinstance(value, bytes):
        return () if value is None else tuple(np.ravel(value).tolist())
    stored = np.dtype(dtype).newbyteorder(">" if dataset.original_encoding[1] is False else "<")
    return () if len(value) % stored.itemsize else tuple(np.nan_to_num(np.frombuffer(value, stored)).tolist())


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """The items of a sequence; empty if it is missing."""
    return [] if _value(dataset, keyword) is None else list(dataset.get(keyword) or [])


_EMPTY = Dataset()


def first_item(dataset: Dataset, *keywords: str) -> Dataset:
    """The first item down a path of sequences, or an empty one."""
    for keyword in keywords:
        dataset = (*items(dataset, keyword), _EMPTY)[0]
    return dataset
