"""Writes a binary DICOM SEG on the source series' own slices."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.tag import Tag

from engine.imaging.io.dicom.colours import cielab_from_colour
from engine.imaging.io.dicom.derived import (
    PRODUCT,
    ReferencedStructures,
    copied_from,
    decimals,
    draw_on,
    item,
    long_string,
    new_dataset,
    reference_to,
    save,
)
from engine.imaging.io.dicom.headers import DicomFrame
from engine.imaging.io.dicom.stacking import plane_axes_mm
from engine.imaging.io.sources import Source
from engine.imaging.io.stored import RAS_FROM_LPS
from engine.imaging.structures import Structure
from engine.imaging.volume import Mask

_TISSUE = ("85756007", "SCT", "Tissue")
_SEGMENTATION = ("113076", "DCM", "Segmentation")
_SOURCE_IMAGE = ("121322", "DCM", "Source image for image processing operation")


def write_seg(mask: Mask, path: Path, series: Source, automatic: bool) -> None:
    drawing = draw_on(series, mask, path)
    dataset = new_dataset(drawing, uid.SegmentationStorage, "SEG", automatic)
    # A SEG must hold a frame, even if the mask is empty.
    frames = [(n, k) for n, s in enumerate(drawing.structures, 1) for k in s.used_slices] or [(1, 0)]
    slice_ranks = {k: rank for rank, k in enumerate(sorted({k for _, k in frames}), 1)}
    instances = {image.header.instance_uid: image for image in drawing.slices}.values()
    organisation = uid.generate_uid(None)
    dataset.update(
        item(
            ImageType=["DERIVED", "PRIMARY"],
            ContentDate=dataset.InstanceCreationDate,
            ContentTime=dataset.InstanceCreationTime,
            ContentLabel="SEGMENTATION",
            ContentDescription="",
            ContentCreatorName="",
            SegmentationType="BINARY",
            SegmentsOverlap="NO",
            SegmentSequence=[_segment(n, s, automatic) for n, s in enumerate(drawing.structures, 1)],
            ReferencedSeriesSequence=[
                item(
                    SeriesInstanceUID=drawing.source_uid("series_uid"),
                    ReferencedInstanceSequence=[reference_to(image, with_frame=False) for image in instances],
                )
            ],
            DimensionOrganizationSequence=[item(DimensionOrganizationUID=organisation)],
            DimensionIndexSequence=[
                _dimension(organisation, "SegmentIdentificationSequence", "ReferencedSegmentNumber"),
                _dimension(organisation, "PlanePositionSequence", "ImagePositionPatient"),
            ],
            SharedFunctionalGroupsSequence=[_shared_groups(drawing)],
            PerFrameFunctionalGroupsSequence=[
                _frame_groups(n, slice_ranks[k], drawing.slices[k]) for n, k in frames
            ],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            NumberOfFrames=len(frames),
            Columns=drawing.grid.shape_ijk[0],
            Rows=drawing.grid.shape_ijk[1],
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            PixelRepresentation=0,
            LossyImageCompression="00",
        )
    )
    if lossy := next((image.header for image in drawing.slices if image.header.is_lossy), None):
        dataset.LossyImageCompression = "01"
        dataset.update(copied_from(lossy, ("LossyImageCompressionRatio", "LossyImageCompressionMethod")))
    dataset.add_new("PixelData", "OB", b"".join(_packed(drawing, frames)))
    save(dataset, path, uid.ExplicitVRLittleEndian)


def _coded(concept: tuple[str, str, str]) -> list[Dataset]:
    value, scheme, meaning = concept
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def _segment(number: int, structure: Structure, automatic: bool) -> Dataset:
    return item(
        SegmentNumber=number,
        SegmentLabel=long_string(structure.name),
        SegmentedPropertyCategoryCodeSequence=_coded(_TISSUE),
        SegmentedPropertyTypeCodeSequence=_coded(_TISSUE),
        SegmentAlgorithmType="AUTOMATIC" if automatic else "SEMIAUTOMATIC",
        SegmentAlgorithmName=PRODUCT,
        RecommendedDisplayCIELabValue=cielab_from_colour(structure.shown_colour),
    )


def _dimension(organisation: str, group: str, keyword: str) -> Dataset:
    return item(
        DimensionOrganizationUID=organisation,
        DimensionIndexPointer=Tag(keyword),
        FunctionalGroupPointer=Tag(group),
    )


def _shared_groups(drawing: ReferencedStructures) -> Dataset:
    frame = drawing.slices[0].frame
    step_mm = decimals([abs(plane_axes_mm(frame)[2] @ (RAS_FROM_LPS @ drawing.grid.affine)[:3, 2])])
    measures = item(
        PixelSpacing=decimals(frame.row_column_spacing_mm),
        SliceThickness=step_mm,
        SpacingBetweenSlices=step_mm,
    )
    return item(
        PixelMeasuresSequence=[measures],
        PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(frame.cosines))],
    )


def _frame_groups(segment_number: int, slice_rank: int, image: DicomFrame) -> Dataset:
    source = reference_to(image)
    source.PurposeOfReferenceCodeSequence = _coded(_SOURCE_IMAGE)
    source.SpatialLocationsPreserved = "YES"
    return item(
        DerivationImageSequence=[
            item(SourceImageSequence=[source], DerivationCodeSequence=_coded(_SEGMENTATION))
        ],
        FrameContentSequence=[item(DimensionIndexValues=[segment_number, slice_rank])],
        PlanePositionSequence=[item(ImagePositionPatient=decimals(image.frame.position_mm))],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=segment_number)],
    )


def _packed(drawing: ReferencedStructures, frames: list[tuple[int, int]]) -> Iterator[bytes]:
    """The frames as packed bits, eight at a time: those fill whole bytes, whatever their size."""
    columns, rows, _ = drawing.grid.shape_ijk
    for start in range(0, len(frames), 8):
        some = frames[start : start + 8]
        bits = np.zeros((len(some), rows, columns), bool)
        for frame, (number, k) in zip(bits, some, strict=True):
            structure = drawing.structures[number - 1]
            if structure.inside.size:
                frame.T[structure.box[:2]] = structure.inside[:, :, k - structure.box[2].start]
        yield np.packbits(bits, bitorder="little").tobytes()
