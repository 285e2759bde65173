"""What one DICOM file says about itself and each of its frames."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydicom.dataset import Dataset, FileDataset
from pydicom.tag import BaseTag
from pydicom.uid import UID, ExplicitVRLittleEndian

from engine.core import UserError
from engine.imaging.io.dicom.tags import (
    PIXEL_DATA,
    UNDEFINED_LENGTH,
    before_pixels,
    code,
    first_item,
    hint,
    items,
    number,
    numbers,
    parse,
    text,
    unsigned,
)
from engine.imaging.io.files import COPY_AGAIN, blaming, cut_short, enclosing_archive, open_file
from engine.imaging.limits import checked_bytes

DicomKind = Literal["image", "SEG", "RTSTRUCT", "other"]

_RT_CONTOURS = 0x30060039
_MAX_FRAMES = 200_000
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

    @property
    def bit_count(self) -> int:
        return self.frame_count * self.rows * self.columns * self.bits_allocated


class Frame(NamedTuple):
    """One frame's geometry, rescaling and window, and what tells it from others at its position."""

    number: int  # within its file, from 0
    position_mm: tuple[float, ...]  # empty if the file gives none
    cosines: tuple[float, ...]  # along a row, then down a column
    row_column_spacing_mm: tuple[float, ...]
    thickness_mm: float  # 0 if not given
    step_mm: float  # 0 if not given
    slope: float
    intercept: float
    window_width_level: tuple[float, float]
    contrast: tuple[object, ...]  # equal for the frames of one echo or image type
    time_order: tuple[float, ...]
    segment: int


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
    frames: tuple[Frame, ...]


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
        frames=_frames(path, dataset, pixels.frame_count) if has_frames else (),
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


def _frames(path: Path, dataset: Dataset, count: int) -> tuple[Frame, ...]:
    per_frame = items(dataset, "PerFrameFunctionalGroupsSequence")
    shared = first_item(dataset, "SharedFunctionalGroupsSequence")
    if per_frame and len(per_frame) != count:
        raise UserError(f"holds {count} frames but describes {len(per_frame)}. {COPY_AGAIN}", path=path)
    if per_frame:
        return tuple(_frame(index, dataset, (own, shared)) for index, own in enumerate(per_frame))
    first = _frame(0, dataset, (shared,) if shared else ())
    if count == 1:
        return (first,)
    # Nuclear medicine places the first frame only; the others follow along its normal.
    detector = first_item(dataset, "DetectorInformationSequence")
    start = first.position_mm or numbers(detector, "ImagePositionPatient")
    cosines = first.cosines or numbers(detector, "ImageOrientationPatient")
    if len(start) != 3 or len(cosines) != 6 or not first.step_mm:
        return tuple(first._replace(number=index, position_mm=()) for index in range(count))
    row, column = cosines[:3], cosines[3:]
    normal = [row[axis - 2] * column[axis - 1] - row[axis - 1] * column[axis - 2] for axis in range(3)]
    positions = (
        tuple(at + index * first.step_mm * along for at, along in zip(start, normal, strict=True))
        for index in range(count)
    )
    return tuple(first._replace(number=n, position_mm=at, cosines=cosines) for n, at in enumerate(positions))


def _frame(index: int, dataset: Dataset, groups: tuple[Dataset, ...]) -> Frame:
    def place(sequence: str) -> Dataset:
        """The dataset that holds this functional group's values.

        Enhanced files keep a value per frame or for all frames; classic files, at the top.
        """
        return next(filter(None, (first_item(group, sequence) for group in groups)), dataset)

    measures, scaling = place("PixelMeasuresSequence"), place("PixelValueTransformationSequence")
    window, content = place("FrameVOILUTSequence"), place("FrameContentSequence")
    if content is dataset:
        contrast = (code(dataset, "ImageType"), code(dataset, "EchoNumbers") or code(dataset, "EchoTime"))
        time_order = (hint(dataset, "TemporalPositionIdentifier"), hint(dataset, "AcquisitionNumber"))
    else:
        echo_time = place("MREchoSequence").get("EffectiveEchoTime")
        contrast = (code(place("MRImageFrameTypeSequence"), "FrameType"), str(echo_time))
        time_order = (unsigned(content, "TemporalPositionIndex"), unsigned(content, "FrameAcquisitionNumber"))
    return Frame(
        number=index,
        position_mm=numbers(place("PlanePositionSequence"), "ImagePositionPatient"),
        cosines=numbers(place("PlaneOrientationSequence"), "ImageOrientationPatient"),
        row_column_spacing_mm=numbers(measures, "PixelSpacing") or numbers(dataset, "ImagerPixelSpacing"),
        thickness_mm=abs(hint(measures, "SliceThickness")),
        step_mm=hint(measures, "SpacingBetweenSlices"),
        slope=number(scaling, "RescaleSlope") or 1,
        intercept=number(scaling, "RescaleIntercept"),
        window_width_level=(hint(window, "WindowWidth"), hint(window, "WindowCenter")),
        contrast=contrast,
        time_order=time_order,
        segment=unsigned(place("SegmentIdentificationSequence"), "ReferencedSegmentNumber") if groups else 0,
    )
