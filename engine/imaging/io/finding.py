"""Finds the scans and masks in a file or folder, from names and headers alone."""

import re
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

from engine.core import Notice, Progress, UserError, no_progress
from engine.imaging.io.files import blaming, file_exists, list_files, open_file
from engine.imaging.io.formats import format_of_suffix
from engine.imaging.io.sources import ADVICE_BY_SUFFIX, VOXEL_SUFFIXES, Source, format_of, split_name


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
            if (format := format_of_suffix(suffix)) and format.loader:
                is_picture = (
                    resolve_name(format.picture_test)(file) if format.picture_test else format.holds_one_slice
                )
                sources.append(
                    Source(
                        file, stem, "mask" if format.holds_only_masks else "unknown", is_picture=is_picture
                    )
                )
            elif suffix in ADVICE_BY_SUFFIX:
                problems.append(Notice("unsupported-format", ADVICE_BY_SUFFIX[suffix], str(file)))
            elif header := _header_of(file):
                sources += [Source(header, stem)] if is_one_file else []
            elif _is_dicom(file):
                from engine.imaging.io.dicom.series_finder import SeriesFinder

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
    # Paths themselves sort without regard to case on Windows.
    return sorted(sources, key=lambda source: (source.path.parts, source.name)), problems


def without_stray_pictures(sources: Sequence[Source]) -> list[Source]:
    """The sources without the previews and screenshots, if any of them is a volume."""
    has_volumes = any(not source.is_picture and source.role != "mask" for source in sources)
    return [source for source in sources if not (has_volumes and source.is_picture)]


def _header_of(file: Path) -> Path | None:
    stem, suffix = split_name(file)
    endings = (".hdr", ".HDR", ".hdr.gz", ".mhd", ".nhdr") if suffix in VOXEL_SUFFIXES else ()
    return next(filter(file_exists, (file.with_name(stem + ending) for ending in endings)), None)


def _is_dicom(file: Path) -> bool:
    if format_of(file):  # one without a loader
        return True
    with blaming(file), open_file(file) as stream:
        start = stream.read(132)
    # Old scanners and some planning systems leave out the preamble, and begin with a low tag.
    return start[128:] == b"DICM" or re.match(rb"[\x02\x08]\x00[\x00-\x18]\x00", start) is not None
