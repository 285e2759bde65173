"""What SEG and RTSTRUCT share: the source series' identity, read again, and the mask on its slices."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import UID, generate_uid

from engine.core import UserError
from engine.imaging.grid import Grid
from engine.imaging.io.dicom.headers import DicomFrame, Header
from engine.imaging.io.dicom.series import stacks_of
from engine.imaging.io.dicom.tags import code, read_dataset
from engine.imaging.io.files import blaming, file_exists
from engine.imaging.io.label_files import one_line
from engine.imaging.io.notes import note_line
from engine.imaging.io.sources import Source
from engine.imaging.reference_grid import resample_to_reference
from engine.imaging.structures import Structure, split_structures
from engine.imaging.volume import Mask, Volume
from engine.storage import replacing

PRODUCT = "segladder"
_ALWAYS_COPIED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"),
    *("AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator"),
)
_SHORT_STRING_LENGTH = 16
_PRIVATE_GROUP = 0x0009
_COPIED_IF_PRESENT = (
    *("IssuerOfPatientID", "TypeOfPatientID", "PatientAge", "PatientSize", "PatientWeight"),
    *("StudyDescription", "IssuerOfAccessionNumberSequence", "LongitudinalTemporalInformationModified"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence"),
    *("ClinicalTrialSponsorName", "ClinicalTrialProtocolID", "ClinicalTrialProtocolName"),
    *("ClinicalTrialSiteID", "ClinicalTrialSiteName", "ClinicalTrialSubjectID"),
    *("ClinicalTrialSubjectReadingID", "ClinicalTrialTimePointID", "ClinicalTrialTimePointDescription"),
)


@dataclass(frozen=True, slots=True, eq=False)
class ReferencedStructures:
    """A mask's structures on the source series. Their third axis counts its stored slices."""

    structures: list[Structure]
    slices: list[DicomFrame]
    grid: Grid
    note: str

    def source_uid(self, name: Literal["study_uid", "series_uid", "frame_of_reference_uid"]) -> str:
        """A UID of the source series.

        Anonymisers often remove these. One made from the first slice's UID is the same at each export.
        """
        header = self.slices[0].header
        return getattr(header, name) or generate_uid(entropy_srcs=[name, header.instance_uid])


def draw_on(series: Source, mask: Mask, path: Path) -> ReferencedStructures:
    """The mask's structures on the slices of `series`. `path` names the output in errors."""
    if missing := next((file for file in series.files if not file_exists(file)), None):
        raise UserError(
            f"{missing}: this file of the source series has moved. Choose the series' new folder."
        )
    found = stacks_of(series)
    stacked = next(
        (each for each in found if each.grid.to_ras().matches(mask.volume.grid.to_ras())), found[0]
    )
    slices = [images[0] for images in stacked.slices]
    first = slices[0].header
    if not stacked.grid.sides_known or not (first.class_uid and first.instance_uid):
        raise UserError(
            "has no position or no UIDs to refer to. Export the mask as NIfTI or PNG.", path=series.path
        )
    if first.mosaic:
        raise UserError(
            "is a mosaic, which has no slices to refer to. Export the mask as NIfTI.", path=series.path
        )
    if series.series_uid not in (None, first.series_uid):
        raise UserError("now holds another series. Choose the folder of the original one.", path=series.path)
    placed = resample_to_reference(replace(mask, warnings=()), stacked.grid, path)
    voxels = placed.volume.voxels
    if stacked.grid.acquired_k:
        voxels = voxels[:, :, np.rint(stacked.grid.acquired_k).astype(int)]
    structures = list(split_structures(replace(placed, volume=Volume(voxels, stacked.grid))))
    return ReferencedStructures(structures or [Structure.empty("Label 1")], slices, stacked.grid, mask.note)


def item(**values: Any) -> Dataset:
    """A dataset with these attributes, by keyword."""
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def reference_to(picture: DicomFrame, with_frame: bool = True) -> Dataset:
    """A sequence item that refers to a source image, and to its frame if the file has several."""
    header = picture.header
    reference = item(ReferencedSOPClassUID=header.class_uid, ReferencedSOPInstanceUID=header.instance_uid)
    if with_frame and header.pixels.frame_count > 1:
        reference.ReferencedFrameNumber = picture.frame.number + 1
    return reference


def long_string(name: str) -> str:
    """A name as a DICOM long string (LO), which allows 64 characters and reads a backslash as a separator."""
    return one_line(name.replace("\\", "/")).encode()[:64].decode(errors="ignore")


def decimals(values: Any) -> list[str]:
    """Numbers as DICOM decimal strings (DS), which allow 16 characters each."""
    return [f"{value:.9g}" for value in values]


def new_dataset(drawing: ReferencedStructures, class_uid: UID, modality: str, automatic: bool) -> Dataset:
    """The attributes that SEG and RTSTRUCT share: new UIDs, and the source's patient and study."""
    header = drawing.slices[0].header
    now = datetime.now()
    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=class_uid,
        SOPInstanceUID=generate_uid(None),
        InstanceCreationDate=f"{now:%Y%m%d}",
        InstanceCreationTime=f"{now:%H%M%S}",
        InstanceNumber=1,
        Modality=modality,
        StudyInstanceUID=drawing.source_uid("study_uid"),
        SeriesInstanceUID=generate_uid(None),
        SeriesNumber=1000 + header.series_number % 1000,
        SeriesDescription=f"{PRODUCT} {'unchecked model output' if automatic else 'mask'} (research use)",
        FrameOfReferenceUID=drawing.source_uid("frame_of_reference_uid"),
        Manufacturer=PRODUCT,
        ManufacturerModelName=PRODUCT,
        DeviceSerialNumber="0",
        SoftwareVersions=version(PRODUCT),
    )
    dataset.update(item(**dict.fromkeys(_ALWAYS_COPIED, "")))
    dataset.update(copied_from(header, (*_ALWAYS_COPIED, *_COPIED_IF_PRESENT)))
    for keyword in ("StudyID", "AccessionNumber"):
        # Anonymisers overfill these. Empty is valid; cut short, it could name another study.
        if len(code(dataset, keyword)) > _SHORT_STRING_LENGTH:
            setattr(dataset, keyword, "")
    has_method = dataset.get("DeidentificationMethod") or dataset.get("DeidentificationMethodCodeSequence")
    if dataset.get("PatientIdentityRemoved") == "YES" and not has_method:
        dataset.DeidentificationMethod = "As in the source series"  # the standard asks for one
    if drawing.note:
        own = dataset.private_block(_PRIVATE_GROUP, PRODUCT, create=True)
        own.add_new(1, "UT", f"{note_line(drawing.note)}\n")
    return dataset


def copied_from(header: Header, keywords: Iterable[str]) -> Dataset:
    """Those of the attributes that a file has, unchanged but for their character set."""
    copies = Dataset()
    with blaming(header.path):
        source = read_dataset(header.path)
        for keyword in (keyword for keyword in keywords if keyword in source):
            with suppress(ValueError):  # a garbled weight is not worth the export
                element = source[keyword]
                for nested in element.value if element.VR == "SQ" else ():
                    nested.decode()
                copies.add_new(
                    element.tag, element.VR, str(element.value) if element.VR == "PN" else element.value
                )
    return copies


def save(dataset: Dataset, path: Path, syntax: UID) -> None:
    """Writes a DICOM file atomically, in this transfer syntax."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    with replacing(path) as temporary:
        dataset.save_as(temporary, enforce_file_format=True)
