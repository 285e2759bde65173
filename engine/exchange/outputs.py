"""Where a case's mask goes in an output folder."""

from pathlib import Path

from engine.imaging.writing import MASK_SUFFIXES, MaskFormat
from engine.storage.names import file_stem

FORMAT_TITLES: dict[MaskFormat, str] = {
    "nifti": "NIfTI",
    "seg.nrrd": "Slicer .seg.nrrd",
    "dicom-seg": "DICOM SEG",
    "rtstruct": "DICOM RTSTRUCT",
}


def mask_path(folder: Path, case_id: str, format: MaskFormat) -> Path:
    return folder / f"{file_stem(case_id)}{MASK_SUFFIXES[format]}"
