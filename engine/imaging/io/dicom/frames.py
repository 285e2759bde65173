"""What a DICOM file says about each of its frames."""

from pathlib import Path
from typing import NamedTuple

from pydicom.dataset import Dataset

from engine.core import UserError
from engine.imaging.io.dicom.dimensions import Contrast, Moment, classic_dimensions, enhanced_dimensions
from engine.imaging.io.dicom.tags import binary_numbers, first_item, hint, items, number, numbers, unsigned
from engine.imaging.io.files import COPY_AGAIN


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
    contrast: Contrast
    moment: Moment
    segment: int

    @property
    def is_placed(self) -> bool:
        """Whether the frame has a position, an orientation and a pixel spacing."""
        return (len(self.position_mm), len(self.cosines), len(self.row_column_spacing_mm)) == (3, 6, 2)


def frames_of(path: Path, dataset: Dataset, count: int) -> tuple[Frame, ...]:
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
    # A gated or dynamic study goes through its slices several times.
    slice_numbers = binary_numbers(dataset, "SliceVector", "u2")
    positions = (
        tuple(at + index * first.step_mm * along for at, along in zip(start, normal, strict=True))
        for index in ([n - 1 for n in slice_numbers] if len(slice_numbers) == count else range(count))
    )
    return tuple(first._replace(number=n, position_mm=at, cosines=cosines) for n, at in enumerate(positions))


def _frame(index: int, dataset: Dataset, groups: tuple[Dataset, ...]) -> Frame:
    def place(sequence: str) -> Dataset:
        """The dataset that holds this functional group's values.

        Enhanced files keep a value per frame or for all frames; classic files, at the top.
        """
        return next(filter(None, (first_item(group, sequence) for group in groups)), dataset)

    measures, scaling = place("PixelMeasuresSequence"), place("PixelValueTransformationSequence")
    window = place("FrameVOILUTSequence")
    contrast, moment = enhanced_dimensions(dataset, place) if groups else classic_dimensions(dataset)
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
        moment=moment,
        segment=unsigned(place("SegmentIdentificationSequence"), "ReferencedSegmentNumber") if groups else 0,
    )
