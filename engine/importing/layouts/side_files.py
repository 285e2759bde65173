"""The files that lie with the scans and are none: tables, and what nothing reads."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from engine.core import Notice, counted
from engine.imaging import list_files, names_image_file
from engine.importing.file_names import folder_role
from engine.importing.layouts.files import Found
from engine.importing.proposal import ImportProposal
from engine.project import PROJECT_FILE

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_MOST_TABLES = 50
# Documents, scripts and sidecars, and the endings that DICOM files have when they have any.
_NO_IMAGE = re.compile(
    r"|\.(\d+|md|rst|pdf|html?|docx?|rtf|xlsx?|xlsm|[ct]sv|log|cfg|ini|ya?ml|toml|py|ipynb|sh|m|r|db|bib|"
    r"bval|bvec|tfm|label|ctbl|mrml|itksnap|md5|sha\d*|lnk|url|onnx|(.{6,}))"
)
# Not one scan's sidecar, which has a number; nor what describes the columns of a BIDS table.
_JSON_OF_PATIENTS = re.compile(r"(?i)\D*(patient|subject)\D*\.json")
_MAYBE_OUTLINES = (".json", ".xml", ".txt")


def list_side_files(paths: Sequence[Path], found: Sequence[Found], problems: Sequence[Notice]) -> list[Path]:
    """The files in the chosen folders that are no scan or mask, no listed problem, and no project's."""
    claimed = {file for each in found for file in (each.source.path, *each.source.files)}
    claimed |= {Path(problem.path) for problem in problems}
    files = [file for path in paths for file in list_files(path, []) if file not in claimed]
    projects = [file.parent for file in files if file.name == PROJECT_FILE]
    return [file for file in files if not any(map(file.is_relative_to, projects))]


def tables_around(
    proposal: ImportProposal, side_files: Sequence[Path], roots: Sequence[Path], chosen: Collection[Path]
) -> list[Path]:
    """The tables that may list patients: those in the chosen folders, and beside a chosen `images` or file.

    The tables that were `chosen` themselves are not among them.
    """
    files = list(side_files)
    for folder in {root.parent for root in roots if root.is_file() or folder_role(root.name)[0]}:
        with suppress(OSError):
            files += (file for file in folder.iterdir() if not file.name.startswith("."))
    tables = {
        file
        for file in files
        if file.suffix.lower() in TABLE_SUFFIXES
        or re.fullmatch(r"(?i).*(patient|subject|case|cohort|mapping|meta).*\.txt", file.name)
        or (_JSON_OF_PATIENTS.fullmatch(file.name) and not file.with_suffix(".tsv").exists())
    }
    tables -= set(chosen)
    cases = proposal.cases()[0] if tables else []
    cases_below = Counter(folder for case in cases for folder in case.path.parents)
    shared = (file for file in tables if cases_below[file.parent] != 1 or len(cases) == 1)
    return sorted(shared, key=lambda file: (len(file.parts), file))[:_MOST_TABLES]


def unread_files(side_files: Sequence[Path], has_masks: bool) -> Iterator[Notice]:
    """A notice for each kind of file that may hold images or outlines, but that nothing reads."""
    by_suffix: dict[str, list[Path]] = defaultdict(list)
    for file in side_files:
        if not names_image_file(file.name) and not _NO_IMAGE.fullmatch(file.suffix.lower()):
            by_suffix[file.suffix.lower()].append(file)
    for suffix, files in by_suffix.items():
        if (
            suffix in _MAYBE_OUTLINES
        ):  # usually a sidecar or a read-me, unless there is one a case and no mask
            files = [] if has_masks or len(files) < 2 else [f for f in files if not _is_sidecar(f)]
        if files:
            more = f" The same holds for {counted(len(files) - 1, 'more file')}." if files[1:] else ""
            yield Notice(
                "unread-files",
                f"Not used: {suffix} files are not read. Convert scans and masks to NIfTI or PNG.{more}",
                str(files[0]),
            )


def _is_sidecar(file: Path) -> bool:
    is_of_cohort = re.match(r"(?i)readme|licen[sc]e|dataset|participants|labels?\.", file.name)
    return bool(is_of_cohort) or any(file.with_suffix(ending).exists() for ending in (".nii", ".nii.gz"))
