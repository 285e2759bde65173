"""The one way in which a mask is written."""

from pathlib import Path
from typing import Literal

from engine.core import UserError
from engine.imaging.io.label_files import LabelTable
from engine.imaging.io.slicer import write_seg_nrrd
from engine.imaging.io.sources import Source
from engine.imaging.volume import Mask
from engine.storage import file_stem

MaskFormat = Literal["nifti", "seg.nrrd", "dicom-seg", "rtstruct"]

MASK_SUFFIXES: dict[MaskFormat, str] = {
    "nifti": ".nii.gz",
    "seg.nrrd": ".seg.nrrd",
    "dicom-seg": ".seg.dcm",
    "rtstruct": ".rtstruct.dcm",
}
# The formats that reference a source series, and so need one.
DICOM_FORMATS: tuple[MaskFormat, ...] = ("dicom-seg", "rtstruct")
FORMAT_TITLES: dict[MaskFormat, str] = {
    "nifti": "NIfTI",
    "seg.nrrd": "Slicer .seg.nrrd",
    "dicom-seg": "DICOM SEG",
    "rtstruct": "DICOM RTSTRUCT",
}


def write_mask(
    mask: Mask, path: Path, format: MaskFormat, series: Source | None = None, automatic: bool = False
) -> None:
    """The DICOM formats take patient and study from `series`. `automatic` marks a model's unchecked work."""
    if format == "nifti":
        from engine.imaging.io.nifti import write_nifti

        write_nifti(mask.volume, path, LabelTable(mask.names, mask.colours))
    elif format == "seg.nrrd":
        write_seg_nrrd(mask, path)
    elif series is None or series.role != "scan" or not series.files:
        raise UserError(
            "a DICOM SEG or RTSTRUCT refers to the DICOM series that the mask was drawn on, and "
            "there "
            "is none. Choose that series, or export NIfTI or .seg.nrrd.",
            path=path,
        )
    elif format == "dicom-seg":
        from engine.imaging.io.dicom.seg_writing import write_seg

        write_seg(mask, path, series, automatic)
    else:
        from engine.imaging.io.dicom.rtstruct_writing import write_rtstruct

        write_rtstruct(mask, path, series, automatic)


def mask_path(folder: Path, case_id: str, format: MaskFormat) -> Path:
    return folder / f"{file_stem(case_id)}{MASK_SUFFIXES[format]}"
