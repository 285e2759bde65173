"""Where a case's mask goes in an output folder."""

import re
from pathlib import Path

from engine.imaging.writing import MASK_SUFFIXES, MaskFormat
from engine.storage.names import folder_name

FORMAT_TITLES: dict[MaskFormat, str] = {
    "nifti": "NIfTI",
    "seg.nrrd": "Slicer .seg.nrrd",
    "dicom-seg": "DICOM SEG",
    "rtstruct": "DICOM RTSTRUCT",
}

_SAFE_NAME = re.compile(r'(?!\.)[^<>:"/\\|?*\x00-\x1f]+')
_MAX_NAME_BYTES = 200


def file_stem(case_id: str) -> str:
    """The id itself, unless a file may not be called that."""
    is_safe = _SAFE_NAME.fullmatch(case_id) and len(case_id.encode(errors="replace")) <= _MAX_NAME_BYTES
    return case_id if is_safe else folder_name(case_id)


def mask_path(folder: Path, case_id: str, format: MaskFormat) -> Path:
    return folder / f"{file_stem(case_id)}{MASK_SUFFIXES[format]}"
