"""Groups DICOM files into series."""

import contextlib
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from engine.core import Notice, UserError
from engine.imaging.io.dicom.headers import Header, read_header
from engine.imaging.io.dicom.stacking import main_frames
from engine.imaging.io.files import files_beside
from engine.imaging.io.sources import Source, split_name

SeriesKey = tuple[str, str, str, int, Path | None]

_SLICE_CLASSES = (uid.CTImageStorage, uid.MRImageStorage, uid.PositronEmissionTomographyImageStorage)


@dataclass(slots=True)
class _Part:
    """One folder's share of a series. Only its first header is kept, so that memory stays flat."""

    first: Header
    files: list[Path]
    instance_numbers: NDArray[np.float64]
    warnings: tuple[Notice, ...]
    is_picture: bool


class SeriesFinder:
    """Collects DICOM files into series and masks. It takes the files folder by folder."""

    def __init__(self, problems: list[Notice]) -> None:
        self._problems = problems
        self._masks: list[Source] = []
        self._parts: dict[SeriesKey, list[_Part]] = defaultdict(list)
        self._folder: Path | None = None
        self._in_folder: dict[SeriesKey, list[Header]] = defaultdict(list)
        self._unreadable_in_folder = 0

    def add(self, file: Path) -> None:
        if file.parent != self._folder:
            self._close_folder()
            self._folder = file.parent
        try:
            header = read_header(file)
        except UserError:
            self._unreadable_in_folder += 1
            raise
        if header.kind == "image":
            self._in_folder[_key(header)].append(header)
        elif header.kind != "other":
            self._masks.append(replace(_source(header, file, [file]), role="mask"))

    def add_rest_of_series(self, chosen: Path) -> None:
        """Adds the files that share a series with `chosen`, the only one added so far."""
        for file in files_beside(chosen) if any(key[-1] is None for key in self._in_folder) else ():
            with contextlib.suppress(UserError):
                header = read_header(file)
                if file != chosen and header.kind == "image" and _key(header) in self._in_folder:
                    self._in_folder[_key(header)].append(header)

    def sources(self, named_by_file: bool) -> list[Source]:
        """Every series and mask found. With `named_by_file`, a series of one file takes that file's name."""
        self._close_folder()
        series = [part for parts in self._parts.values() for part in _joined(parts)]
        folders = [Path(os.path.commonpath({file.parent for file in part.files})) for part in series]
        series_in_folder, names = Counter(folders), Counter[Path]()
        sources = list(self._masks)
        for part, folder in zip(series, folders, strict=True):
            is_shared = series_in_folder[folder] > 1
            is_file = len(part.files) == 1 and (is_shared or named_by_file)
            source = _source(part.first, part.files[0] if is_file else folder, sorted(part.files))
            if is_shared and not is_file:
                name = f"{source.name}_{part.first.series_number}"
                names[folder / name] += 1
                source = replace(
                    source, name=name if names[folder / name] == 1 else f"{name}-{names[folder / name]}"
                )
            sources.append(replace(source, warnings=part.warnings, is_picture=part.is_picture))
        return sources

    def _close_folder(self) -> None:
        for key, headers in self._in_folder.items():
            folder = headers[0].path.parent
            try:
                images, warnings = main_frames(folder, headers)
            except UserError as error:
                problem, first = error.about(folder), headers[0]
                series = f"series {first.series_number} {first.description}".strip()
                self._problems.append(replace(problem, text=f"{series}: {problem.text}"))
                continue
            is_picture = images[0].header.is_picture
            if (count := self._unreadable_in_folder) and not is_picture:
                warnings += (
                    Notice(
                        "unreadable-slices",
                        f"{count} of the files in the series' folder could not be read. Slices may be "
                        f"missing.",
                    ),
                )
            files = list(dict.fromkeys(image.header.path for image in images))
            numbers = np.unique([header.instance_number for header in headers])
            first = replace(images[0].header, frames=())
            self._parts[key].append(_Part(first, files, numbers, warnings, is_picture))
        self._in_folder.clear()
        self._unreadable_in_folder = 0


def _key(header: Header) -> SeriesKey:
    """What a series' files share. Each picture stands alone; slices that lost their position do not."""
    is_alone = header.is_picture and not header.frames[0].is_placed and header.class_uid not in _SLICE_CLASSES
    return (
        header.patient_key,
        header.study_uid,
        header.series_uid,
        header.series_number,
        header.path if is_alone else None,
    )


def _joined(parts: list[_Part]) -> list[_Part]:
    """Joins the parts of a series that a disc has spread over folders.

    Where instance numbers recur, each folder is a copy or another scan, and they stay apart.
    """
    numbers = np.concatenate([part.instance_numbers for part in parts])
    if not parts[0].first.series_uid or len(np.unique(numbers)) < len(numbers):
        return parts
    files = [file for part in parts for file in part.files]
    return [
        replace(parts[0], files=files, warnings=tuple(warning for part in parts for warning in part.warnings))
    ]


def _source(header: Header, path: Path, files: list[Path]) -> Source:
    return Source(
        path=path,
        name=split_name(Path(os.path.abspath(path)))[0],  # noqa: PTH100 (a link keeps its own name)
        role="scan",
        files=tuple(files),
        modality=header.modality or None,
        description=header.description,
        patient_key=header.patient_key or None,
        study_uid=header.study_uid or None,
        series_uid=header.series_uid or None,
        frame_of_reference_uid=header.frame_of_reference_uid or None,
        identity_removed=header.identity_removed,
        creator=header.creator,
        referenced_series_uid=header.referenced_series_uid or None,
    )
