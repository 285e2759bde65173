"""Finds the scans and masks in a file or folder, from headers alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from engine.errors import Problem
from engine.progress import Progress, no_progress


@dataclass(frozen=True, slots=True)
class Source:
    """One thing that `read_scan` or `read_mask` can read: a file, or the files of a DICOM series."""

    path: Path  # what the user would call it: the file, or the series' folder (inside a zip: zip/member)
    name: str  # that path's name without its extensions
    role: Literal["scan", "mask", "unknown"] = "unknown"  # a volume file does not say which it is
    files: tuple[Path, ...] = ()  # a series' files
    # The rest is known for DICOM only.
    modality: str | None = None
    description: str = ""
    patient_key: str | None = None  # identifying: to be coded, never shown or stored
    study_uid: str | None = None
    series_uid: str | None = None
    frame_of_reference_uid: str | None = None
    referenced_series_uid: str | None = None  # the series that a SEG or RTSTRUCT was drawn on


def find_sources(path: Path, progress: Progress = no_progress) -> tuple[list[Source], list[Problem]]:
    """Everything readable at or below `path`, in path order, and the image-like files that are not."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    found = [file for file in files if file.name.endswith((".nii", ".nii.gz")) and file.name[0] != "."]
    return [Source(file, file.name.removesuffix(".gz").removesuffix(".nii")) for file in found], []
