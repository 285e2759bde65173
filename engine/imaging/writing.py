"""The door through which every mask goes out."""

from pathlib import Path
from typing import Literal

from engine.errors import UserError
from engine.imaging.nifti import write_nifti
from engine.imaging.sources import Source
from engine.imaging.volume import Mask

MaskFormat = Literal["nifti", "seg.nrrd", "dicom-seg", "rtstruct"]

MASK_SUFFIXES: dict[MaskFormat, str] = {
    "nifti": ".nii.gz",
    "seg.nrrd": ".seg.nrrd",
    "dicom-seg": ".seg.dcm",
    "rtstruct": ".rtstruct.dcm",
}
# The formats that reference a source series, and so need one.
DICOM_FORMATS: tuple[MaskFormat, ...] = ("dicom-seg", "rtstruct")


def write_mask(
    mask: Mask, path: Path, format: MaskFormat, series: Source | None = None, automatic: bool = False
) -> None:
    """The DICOM formats take patient and study from `series`. `automatic` marks a model's unchecked work."""
    if format != "nifti":
        raise UserError(f"{path}: {format} cannot be written yet. Choose NIfTI.")
    write_nifti(mask.volume, path)
