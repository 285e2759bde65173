"""What one DICOM file says about itself."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydicom.dataset import Dataset, FileDataset
from pydicom.tag import BaseTag
from pydicom.uid import UID, ExplicitVRLittleEndian, JPEGBaseline8Bit, JPEGExtended12Bit, JPEGLSNearLossless

from engine.core import UserError
from engine.imaging.io.dicom.frames import Frame, frames_of
from engine.imaging.io.dicom.mosaics import Mosaic, mosaic_of
from engine.imaging.io.dicom.tags import (
    PIXEL_DATA,
    UNDEFINED_LENGTH,
    before_pixels,
    code,
    first_item,
    hint,
    number,
    parse,
    text,
    unsigned,
)
from engine.imaging.io.files import COPY_AGAIN, blaming, cut_short, enclosing_archive, open_file
from engine.imaging.limits import checked_bytes

DicomKind = Literal["image", "SEG", "RTSTRUCT", "other"]

_RT_CONTOURS = 0x30060039
_MAX_FRAMES = 200_000
_LOSSY_SYNTAXES = (JPEGBaseline8Bit, JPEGExtended12Bit, JPEGLSNearLossless)
# What anonymisers give every patient. Taken as an identity, it would make the cohort one patient.
_PLACEHOLDERS = {"", "anon", "anonymous", "anonymized", "anonymised", "unknown", "none", "na", "removed"}


class PixelFormat(NamedTuple):
    """How a file's pixel data is encoded: its transfer syntax, size and number type."""

    syntax: str
    columns: int
    rows: int
    frame_count: int
    bits_allocated: int
    bits_stored: int
    kind: str  # NumPy's letter: u, i or f
    samples: int = 1  # for each pixel

    @property
    def bit_count(self) -> int:
        return self.frame_count * self.rows * self.columns * self.bits_allocated


@dataclass(frozen=True, slots=True)
class Header:
    """The attributes of one DICOM file that are used, and where its pixel data lies."""

    path: Path
    kind: DicomKind
    modality: str
    description: str
    patient_key: str = field(repr=False)
    identity_removed: bool
    creator: str = field(repr=False)
    study_uid: str
    series_uid: str
    series_number: int
    frame_of_reference_uid: str
    referenced_series_uid: str
    class_uid: str
    instance_uid: str
    instance_number: float
    image_type: str
    photometric: str
    pixels: PixelFormat
    pixel_offset: int
    pixel_bytes: int
    is_lossy: bool
    has_modality_table: bool
    mosaic: Mosaic | None
    frames: tuple[Frame, ...]

    @property
    def is_grey(self) -> bool:
        return self.photometric in ("MONOCHROME1", "MONOCHROME2", "")

    @property
    def is_picture(self) -> bool:
        """Whether this is one image that has no position or is in colour, and so no slice of a volume."""
        is_slice = self.is_grey and self.frames[0].is_placed
        return len(self.frames) == 1 and not (is_slice or self.mosaic or "LOCALIZER" in self.image_type)

    @property
    def columns_rows(self) -> tuple[int, int]:
        """The size of one frame."""
        tiles = self.mosaic.tiles_a_side if self.mosaic else 1
        return self.pixels.columns // tiles, self.pixels.rows // tiles


class DicomFrame(NamedTuple):
    """One frame, with the header of its file."""

    header: Header
    frame: Frame


def read_header(path: Path) -> Header:
    with blaming(path):
        status = (enclosing_archive(path) or path).stat()
        return _read_header(path, status.st_size, status.st_mtime_ns)


# A series is usually read right after it is found.
@functools.lru_cache(maxsize=1024)
def _read_header(path: Path, _size_bytes: int, _changed_ns: int) -> Header:
    pixel_tag, pixel_bytes, pixel_offset = 0, 0, 0

    def at_bulk_data(tag: BaseTag, vr: str | None, length: int) -> bool:
        nonlocal pixel_tag, pixel_bytes, pixel_offset
        if not before_pixels(tag, vr, length):
            return int(tag) == _RT_CONTOURS
        pixel_tag, pixel_bytes, pixel_offset = int(tag), length, stream.tell()
        return True

    with open_file(path) as stream:
        dataset = parse(path, stream, at_bulk_data)
    class_uid = code(dataset, "SOPClassUID") or code(dataset.file_meta, "MediaStorageSOPClassUID")
    kind = _kind(path, dataset, class_uid, has_pixels=bool(pixel_tag))
    pixels = _pixel_format(dataset, is_float=pixel_tag != PIXEL_DATA)
    if has_frames := kind in ("image", "SEG"):
        checked_bytes(path, (pixels.columns, pixels.rows, 1, pixels.frame_count), pixels.bits_allocated / 8)
        if 8 * pixel_bytes < pixels.bit_count and pixel_bytes != UNDEFINED_LENGTH:
            raise cut_short(path)
        if pixels.frame_count > _MAX_FRAMES:
            raise UserError(
                f"claims over {_MAX_FRAMES:,} frames, which is the limit. {COPY_AGAIN}", path=path
            )
    frames = frames_of(path, dataset, pixels.frame_count) if has_frames else ()
    mosaic = mosaic_of(dataset) if kind == "image" and len(frames) == 1 else None
    if mosaic and mosaic.positions_mm:
        frames = tuple(
            frames[0]._replace(number=n, position_mm=at) for n, at in enumerate(mosaic.positions_mm)
        )
    frame_of_reference = (
        first_item(dataset, "ReferencedFrameOfReferenceSequence") if kind == "RTSTRUCT" else dataset
    )
    return Header(
        path=path,
        kind=kind,
        modality=code(dataset, "Modality") if kind == "image" else kind,
        description=text(dataset, "SeriesDescription") or text(dataset, "ProtocolName"),
        patient_key=_patient_key(dataset),
        identity_removed=code(dataset, "PatientIdentityRemoved").upper() == "YES"
        or bool(code(dataset, "DeidentificationMethod")),
        creator="" if kind == "image" else _creator(dataset),
        study_uid=code(dataset, "StudyInstanceUID"),
        series_uid=code(dataset, "SeriesInstanceUID"),
        series_number=int(hint(dataset, "SeriesNumber")),
        frame_of_reference_uid=code(frame_of_reference, "FrameOfReferenceUID"),
        referenced_series_uid=code(referenced_series(frame_of_reference, kind), "SeriesInstanceUID"),
        class_uid=class_uid,
        instance_uid=code(dataset, "SOPInstanceUID") or code(dataset.file_meta, "MediaStorageSOPInstanceUID"),
        instance_number=hint(dataset, "InstanceNumber"),
        image_type=code(dataset, "ImageType").upper(),
        photometric=code(dataset, "PhotometricInterpretation"),
        pixels=pixels,
        pixel_offset=pixel_offset,
        pixel_bytes=pixel_bytes,
        is_lossy=code(dataset, "LossyImageCompression") == "01" or pixels.syntax in _LOSSY_SYNTAXES,
        has_modality_table="LUTData" in first_item(dataset, "ModalityLUTSequence"),
        mosaic=mosaic,
        frames=frames,
    )


def _kind(path: Path, dataset: Dataset, class_uid: str, has_pixels: bool) -> DicomKind:
    modality, class_name = code(dataset, "Modality"), UID(class_uid).name
    if modality == "RTSTRUCT" or class_name == "RT Structure Set Storage":
        return "RTSTRUCT"
    is_seg = bool(code(dataset, "SegmentationType"))
    if has_pixels and unsigned(dataset, "Rows"):
        return "SEG" if is_seg else "other" if modality == "RTDOSE" else "image"
    if "Image Storage" in class_name or class_name == "Segmentation Storage" or is_seg:
        raise cut_short(path)
    if not (class_uid or modality):
        raise UserError(f"is not a DICOM file, or is cut short. {COPY_AGAIN}", path=path)
    return "other"


def _pixel_format(dataset: FileDataset, is_float: bool) -> PixelFormat:
    bits = unsigned(dataset, "BitsAllocated", 16)
    return PixelFormat(
        syntax=code(dataset.file_meta, "TransferSyntaxUID") or ExplicitVRLittleEndian,
        columns=unsigned(dataset, "Columns"),
        rows=unsigned(dataset, "Rows"),
        frame_count=int(number(dataset, "NumberOfFrames")) or 1,
        bits_allocated=bits,
        bits_stored=unsigned(dataset, "BitsStored") or bits,
        kind="f" if is_float else "i" if unsigned(dataset, "PixelRepresentation") else "u",
        samples=unsigned(dataset, "SamplesPerPixel") or 1,
    )


def _patient_key(dataset: Dataset) -> str:
    for keyword in ("PatientID", "PatientName"):
        value = text(dataset, keyword)
        if _names_someone(value):
            return value if keyword == "PatientID" else f"{value} {code(dataset, 'PatientBirthDate')}"
    return ""


def _creator(dataset: Dataset) -> str:
    names = (text(dataset, keyword) for keyword in ("ContentCreatorName", "OperatorsName", "ReviewerName"))
    return next((" ".join(name.replace("^", " ").split()) for name in names if _names_someone(name)), "")


def _names_someone(value: str) -> bool:
    return "".join(filter(str.isalnum, value)).casefold() not in _PLACEHOLDERS


def referenced_series(dataset: Dataset, kind: DicomKind) -> Dataset:
    """The item that names the series a SEG or RTSTRUCT was drawn on; empty for an image."""
    if kind == "image":
        return Dataset()
    in_rtstruct = ("RTReferencedStudySequence", "RTReferencedSeriesSequence")
    return first_item(dataset, *(in_rtstruct if kind == "RTSTRUCT" else ["ReferencedSeriesSequence"]))
