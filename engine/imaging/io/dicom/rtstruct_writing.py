"""Writes an RTSTRUCT whose contours enclose exactly the mask's voxel centres."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset

from engine.imaging.colours import rgb_of
from engine.imaging.contours import trace_polygons
from engine.imaging.io.dicom.derived import (
    PRODUCT,
    ReferencedStructures,
    decimals,
    draw_on,
    item,
    long_string,
    new_dataset,
    reference_to,
    save,
)
from engine.imaging.io.dicom.stacking import plane_axes_mm
from engine.imaging.io.sources import Source
from engine.imaging.structures import Structure
from engine.imaging.volume import Mask

_STUDY_CLASS_UID = "1.2.840.10008.3.1.2.3.1"


def write_rtstruct(mask: Mask, path: Path, series: Source, automatic: bool) -> None:
    drawing = draw_on(series, mask, path)
    dataset = new_dataset(drawing, uid.RTStructureSetStorage, "RTSTRUCT", automatic)
    referenced_series = item(
        SeriesInstanceUID=drawing.source_uid("series_uid"),
        ContourImageSequence=[reference_to(image) for image in drawing.slices],
    )
    referenced_study = item(
        ReferencedSOPClassUID=_STUDY_CLASS_UID,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[referenced_series],
    )
    dataset.update(
        item(
            OperatorsName="",
            StructureSetLabel=PRODUCT,
            StructureSetDate=dataset.InstanceCreationDate,
            StructureSetTime=dataset.InstanceCreationTime,
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[
                item(
                    FrameOfReferenceUID=dataset.FrameOfReferenceUID,
                    RTReferencedStudySequence=[referenced_study],
                )
            ],
            StructureSetROISequence=[],
            ROIContourSequence=[],
            RTROIObservationsSequence=[],
        )
    )
    for structure in drawing.structures:
        number = structure.value or 1
        dataset.StructureSetROISequence.append(
            item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=dataset.FrameOfReferenceUID,
                ROIName=long_string(structure.name),
                ROIGenerationAlgorithm="AUTOMATIC" if automatic else "SEMIAUTOMATIC",
            )
        )
        drawn = item(ReferencedROINumber=number, ROIDisplayColor=list(rgb_of(structure.shown_colour)))
        if contours := list(_contours(structure, drawing)):
            drawn.ContourSequence = contours
        dataset.ROIContourSequence.append(drawn)
        dataset.RTROIObservationsSequence.append(
            item(
                ObservationNumber=number,
                ReferencedROINumber=number,
                RTROIInterpretedType="",
                ROIInterpreter="",
            )
        )
    # Explicit VR cannot hold a contour longer than 64 kB.
    save(dataset, path, uid.ImplicitVRLittleEndian)


def _contours(structure: Structure, drawing: ReferencedStructures) -> Iterator[Dataset]:
    corner = np.array([side.start for side in structure.box[:2]])
    for k in structure.used_slices:
        image = drawing.slices[k]
        in_plane_mm = plane_axes_mm(image.frame)[:2]
        for polygon in trace_polygons(structure.inside[:, :, k - structure.box[2].start]):
            points_mm = (polygon + corner) @ in_plane_mm + image.frame.position_mm
            contour = item(
                ContourImageSequence=[reference_to(image)],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(polygon),
            )
            # Implicit VR stores no type, so ready-made text spares pydicom an object for each number.
            text = "\\".join(decimals(points_mm.round(4).ravel().tolist()))
            contour.add_new("ContourData", "OB", (text + " " * (len(text) % 2)).encode())
            yield contour
