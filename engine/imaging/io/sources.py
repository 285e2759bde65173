"""A source: one scan or mask that can be read, and what its file name says about its format."""

from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Literal

from engine.core import Notice
from engine.imaging.io.formats import FORMATS, FileFormat, format_of_suffix

VOXEL_SUFFIXES = (".img.gz", ".img", ".raw.gz", ".raw", ".zraw")  # read through their header file
ADVICE_BY_SUFFIX = {
    **dict.fromkeys(
        (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".dcm.gz"),
        "is packed in a way that is not read (only zip archives are, one deep). Unpack it first.",
    ),
    **dict.fromkeys(
        (".mgz", ".mgh", ".mnc", ".par", ".brik", ".vtk", ".mrb"),
        "is in a format that is not read. Convert it to NIfTI or NRRD.",
    ),
    **dict.fromkeys(
        (".heic", ".webp", ".jp2", ".svs", ".ndpi", ".czi"),
        "is in a format that is not read. Save it, or tiles of it, as PNG or TIFF.",
    ),
}


@dataclass(frozen=True, slots=True)
class Source:
    """One thing that `read_scan` or `read_mask` can read: a file, or the files of a DICOM series."""

    path: Path  # what the user would call it: the file, or the series' folder (inside a zip: zip/member)
    name: str  # that path's name without its extensions; with the series' number if a folder has several
    role: Literal["scan", "mask", "unknown"] = "unknown"  # a volume file does not say which it is
    files: tuple[Path, ...] = ()  # a series' files
    # A PNG, JPEG, BMP or one-page TIFF, or a DICOM image without a position. Beside volumes, often a stray.
    is_picture: bool = False
    # The rest is known for DICOM only.
    modality: str | None = None
    description: str = ""
    patient_key: str | None = field(
        default=None, repr=False
    )  # identifying: to be coded, never shown or stored
    study_uid: str | None = None
    series_uid: str | None = None
    frame_of_reference_uid: str | None = None
    referenced_series_uid: str | None = None  # the series that a SEG or RTSTRUCT was drawn on
    identity_removed: bool = False  # the headers say that the patient's identity was taken out
    creator: str = field(default="", repr=False)  # who drew a SEG or RTSTRUCT, if it says: a person's name
    warnings: tuple[Notice, ...] = ()  # about files left out of the series; reading it repeats them


def split_name(path: PurePath) -> tuple[str, str]:
    """The name without its image extensions, and those in lower case. Other dots belong to the name."""
    lower = path.name.lower()
    known = (
        *(suffix for each in FORMATS.values() for suffix in each.suffixes),
        *VOXEL_SUFFIXES,
        *ADVICE_BY_SUFFIX,
    )
    suffix = max((suffix for suffix in known if lower.endswith(suffix)), key=len, default="")
    return path.name[: len(path.name) - len(suffix)], suffix


def format_of(path: Path) -> FileFormat | None:
    """The format that a file's name claims."""
    return format_of_suffix(split_name(path)[1])


def names_image_file(text: str) -> bool:
    """Whether text ends like the name of a scan or a mask."""
    suffix = split_name(PurePath(text))[1]
    return suffix in VOXEL_SUFFIXES or format_of_suffix(suffix) is not None
