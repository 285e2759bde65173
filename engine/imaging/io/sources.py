"""Finds the scans and masks in a file or folder, from names and headers alone."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from engine.core import Notice, Progress, UserError, no_progress
from engine.imaging.io.files import blaming, file_exists, list_files, open_file

NIFTI_SUFFIXES = (".nii.gz", ".nii", ".hdr.gz", ".hdr")
ITK_SUFFIXES = (".seg.nrrd", ".seg.nhdr", ".nrrd", ".nhdr", ".mha", ".mhd", ".gipl.gz", ".gipl")
_VOLUME_SUFFIXES = NIFTI_SUFFIXES + ITK_SUFFIXES
_DICOM_SUFFIXES = (".seg.dcm", ".rtstruct.dcm", ".dcm", ".dicom", ".ima", ".seg")
_VOXEL_SUFFIXES = (".img.gz", ".img", ".raw.gz", ".raw", ".zraw")  # read through their header file
_ADVICE_BY_SUFFIX = {
    **dict.fromkeys(
        (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".dcm.gz"),
        "is packed in a way that is not read (only zip archives are, one deep). Unpack it first.",
    ),
    **dict.fromkeys(
        (".mgz", ".mgh", ".mnc", ".par", ".brik", ".vtk", ".mrb"),
        "is in a format that is not read. Convert it to NIfTI or NRRD.",
    ),
}
_SUFFIXES = (*_VOLUME_SUFFIXES, *_DICOM_SUFFIXES, *_VOXEL_SUFFIXES, *_ADVICE_BY_SUFFIX)


@dataclass(frozen=True, slots=True)
class Source:
    """One thing that `read_scan` or `read_mask` can read: a file, or the files of a DICOM series."""

    path: Path  # what the user would call it: the file, or the series' folder (inside a zip: zip/member)
    name: str  # that path's name without its extensions; with the series' number if a folder has several
    role: Literal["scan", "mask", "unknown"] = "unknown"  # a volume file does not say which it is
    files: tuple[Path, ...] = ()  # a series' files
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
    warnings: tuple[Notice, ...] = ()  # about files left out of the series; reading it repeats them


def split_name(path: Path) -> tuple[str, str]:
    """The name without its image extensions, and those in lower case. Other dots belong to the name."""
    lower = path.name.lower()
    suffix = next((suffix for suffix in _SUFFIXES if lower.endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)], suffix


def find_sources(path: Path, progress: Progress = no_progress) -> tuple[list[Source], list[Notice]]:
    """Everything readable at or below `path`, in path order, and the image-like files that are not.

    One file of a DICOM series stands for the whole series.
    """
    problems: list[Notice] = []
    files = list(list_files(path, problems))
    is_one_file = files == [path]
    sources: list[Source] = []
    series = None
    for done, file in enumerate(files):
        progress(done, len(files), "Looking for scans and masks")
        stem, suffix = split_name(file)
        try:
            if suffix in _VOLUME_SUFFIXES:
                sources.append(Source(file, stem, "mask" if suffix.startswith(".seg.") else "unknown"))
            elif suffix in _ADVICE_BY_SUFFIX:
                problems.append(Notice("unsupported-format", _ADVICE_BY_SUFFIX[suffix], str(file)))
            elif header := _header_of(file):
                sources += [Source(header, stem)] if is_one_file else []
            elif _is_dicom(file):
                from engine.imaging.io.dicom.finding import SeriesFinder

                series = series or SeriesFinder(problems)
                series.add(file)
                if is_one_file:
                    series.add_rest_of_series(file)
            elif suffix.startswith(".img"):
                problems.append(
                    Notice("no-header", f"lacks its header. Put {stem}.hdr beside it.", str(file))
                )
        except UserError as error:
            problems.append(error.about(file))
    sources += series.sources(named_by_file=is_one_file) if series else []
    return sorted(sources, key=lambda source: (source.path, source.name)), problems


def _header_of(file: Path) -> Path | None:
    stem, suffix = split_name(file)
    endings = (".hdr", ".HDR", ".hdr.gz", ".mhd", ".nhdr") if suffix in _VOXEL_SUFFIXES else ()
    return next(filter(file_exists, (file.with_name(stem + ending) for ending in endings)), None)


def _is_dicom(file: Path) -> bool:
    if split_name(file)[1] in _DICOM_SUFFIXES:
        return True
    with blaming(file), open_file(file) as stream:
        start = stream.read(132)
    # Old scanners and some planning systems leave out the preamble, and begin with a low tag.
    return start[128:] == b"DICM" or re.match(rb"[\x02\x08]\x00[\x00-\x18]\x00", start) is not None
