"""What SEG and RTSTRUCT share: the source series' identity, read again, and the mask on its slices."""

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
from engine.imaging.io.dicom.series import stack_of
from engine.imaging.io.dicom.stacking import DicomFrame
from engine.imaging.io.dicom.tags import code, read_dataset, text
from engine.imaging.io.files import blaming, file_exists
from engine.imaging.io.label_files import one_line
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
_COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")


@dataclass(frozen=True, slots=True, eq=False)
class ReferencedStructures:
    """A mask's structures on the source series. Their third axis counts its stored slices."""

    structures: list[Structure]
    slices: list[DicomFrame]
    grid: Grid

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
    stacked = stack_of(series)
    slices = [images[0] for images in stacked.slices]
    first = slices[0].header
    if not stacked.grid.sides_known or not (first.class_uid and first.instance_uid):
        raise UserError("has no position or no UIDs to refer to. Export the mask as NIfTI.", path=series.path)
    if series.series_uid not in (None, first.series_uid):
        raise UserError("now holds another series. Choose the folder of the original one.", path=series.path)
    placed = resample_to_reference(replace(mask, warnings=()), stacked.grid, path)
    voxels = placed.volume.voxels
    if stacked.grid.acquired_k:
        voxels = voxels[:, :, np.rint(stacked.grid.acquired_k).astype(int)]
    structures = list(split_structures(replace(placed, volume=Volume(voxels, stacked.grid))))
    return ReferencedStructures(structures or [Structure.empty("Label 1")], slices, stacked.grid)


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
    with blaming(header.path):
        source = read_dataset(header.path)
        for keyword in _ALWAYS_COPIED + _COPIED_IF_PRESENT:
            if keyword in _ALWAYS_COPIED or code(source, keyword):
                value = text(source, keyword)
                # Anonymisers overfill these. Empty is valid; cut short, it could name another study.
                overlong = keyword in ("StudyID", "AccessionNumber") and len(value) > _SHORT_STRING_LENGTH
                setattr(dataset, keyword, "" if overlong else value)
    return dataset


def save(dataset: Dataset, path: Path, syntax: UID) -> None:
    """Writes a DICOM file atomically, in this transfer syntax."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    with replacing(path) as temporary:
        dataset.save_as(temporary, enforce_file_format=True)
