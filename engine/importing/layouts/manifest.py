"""A table that lists each case's files."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from engine.core import Notice, Progress, UserError
from engine.imaging import Source, enclosing_archive, find_sources, names_image_file
from engine.importing.deidentification import may_identify, uid_digest
from engine.importing.file_names import parse_name
from engine.importing.layouts.files import Group
from engine.importing.proposal import Entry, EntryRole, id_key
from engine.importing.table_columns import (
    PATIENT_HEADERS,
    SITE_HEADERS,
    column_like_patients,
    same_patient,
    stated,
)
from engine.storage import Row, header_key, read_table

_MAX_ID_CHARACTERS = 200
_FILE_ENDINGS = ("", " path", " file", " filename", "s")
_COLUMNS = {
    "patient": PATIENT_HEADERS,
    "case": ("case id", "case name", "id", "scan id", "image id", "name", "case no", "case number"),
    "site": SITE_HEADERS,
    "scan": [
        *(word + end for word in ("image", "scan", "volume", "img") for end in _FILE_ENDINGS),
        *("path", "file", "file path", "filename"),
    ],
    "mask": [word + end for word in ("mask", "label", "segmentation", "seg") for end in _FILE_ENDINGS],
    "role": ("use as",),
    "channel": ("sequence",),
    "structure": (),
    "reader": ("rater", "annotator", "observer"),
    "series": (),
}
_ROLES: dict[str, EntryRole] = {
    **{"scan": "scan", "image": "scan", "mask": "mask", "label": "mask"},
    **{"skip": "ignore", "ignore": "ignore"},
}

_Search = Callable[[Path], tuple[list[Source], list[Notice]]]


@dataclass(slots=True)
class Manifest:
    """The cases that a manifest lists, and its problems. Each group's `scans` hold its masks too."""

    path: Path
    has_patients: bool  # whether it has that column, even an empty one
    groups: list[Group] = field(default_factory=list)
    skipped: list[Entry] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)
    # A column of unknown heading that may give the patients: its title, and each case's cell.
    doubtful_title: str = ""
    doubtful_cells: dict[Group, str] = field(default_factory=dict)

    @property
    def entries(self) -> list[Entry]:
        return [*(entry for group in self.groups for entry in group.scans), *self.skipped]


def read_manifest(path: Path, progress: Progress) -> Manifest | None:
    """A table as a manifest, in which rows that name one case are joined; None if it lists no files."""
    rows = _read_rows(path)
    file_columns = {title for row in rows for title, cell in row.others.items() if _names_file(title, cell)}
    has_roles = any(header_key(row.cells.get("role", "")) in _ROLES for row in rows)
    files = [list(_files(row, file_columns, _role(path, row) if has_roles else "scan")) for row in rows]
    if not any(files):
        return None
    manifest = Manifest(path, "patient" in rows[0].cells)
    if not manifest.has_patients:
        manifest.doubtful_title = column_like_patients(
            rows, [t for t in rows[0].others if t not in file_columns]
        )
    search = functools.lru_cache(maxsize=8)(find_sources)
    groups: dict[object, Group] = {}
    for done, (row, listed) in enumerate(zip(rows, files, strict=True)):
        progress(done, len(rows), f"Reading {path.name}")
        case_id = " ".join(row.cells.get("case", "").split())[:_MAX_ID_CHARACTERS]
        if not (entries := list(_entries(manifest, row, listed, case_id, search))):
            continue
        group = groups.setdefault(id_key(case_id) or row.line, Group(case_id or _id_of(entries[0].source)))
        patient = stated(row.cells.get("patient", ""))
        if patient and group.patient and not same_patient(patient, group.patient):
            raise UserError(
                f"line {row.line} gives {group.id} a second patient. Keep one of them.", path=path
            )
        group.patient = group.patient or patient
        sources = {entry.source for entry in group.scans}
        group.scans += [entry for entry in entries if entry.source not in sources]
        if cell := stated(row.others.get(manifest.doubtful_title, "")):
            manifest.doubtful_cells[group] = cell
    manifest.groups = list(groups.values())
    if not has_roles and manifest.has_patients:
        for group in (g for g in manifest.groups if not g.patient and not g.scans[0].source.patient_key):
            message = f"It gives no patient for {group.id}, which so counts as a patient of its own."
            manifest.problems.append(Notice("no-patient", message, str(path), group.id))
    return manifest


def _read_rows(path: Path) -> list[Row]:
    try:
        return read_table(path, _COLUMNS, required=["scan"])
    except UserError:
        for required in ("case", "patient"):  # it may have a column for each channel instead
            with suppress(UserError):
                return read_table(path, _COLUMNS, required=[required])
        raise


def _names_file(title: str, cell: str) -> bool:
    return bool(names_image_file(cell) or (parse_name(title).channel and "/" in cell.replace("\\", "/")))


def _role(path: Path, row: Row) -> EntryRole:
    cell = row.cells["role"]
    if header_key(cell) not in _ROLES and row.cells.get("scan"):
        raise UserError(f"line {row.line} has the role {cell!r}. Write scan, mask or skip.", path=path)
    return _ROLES.get(header_key(cell), "ignore")


def _files(row: Row, file_columns: set[str], role: EntryRole) -> Iterator[tuple[EntryRole, str, str]]:
    """Each file's role, its channel or structure, and its cell. `role` is that of the column `file`."""
    channel, structure = row.cells.get("channel", ""), row.cells.get("structure", "")
    listed: list[tuple[EntryRole, str, str]] = [
        (role, structure if role == "mask" else channel, row.cells.get("scan", "")),
        ("mask", structure, row.cells.get("mask", "")),
    ]
    for title, cell in row.others.items():
        if title in file_columns:
            name = parse_name(title.casefold().removesuffix("path").removesuffix("file").strip(" _-"))
            listed.append(
                ("mask", name.plain, cell) if name.says_mask else ("scan", name.channel or name.plain, cell)
            )
    return (each for each in listed if stated(each[2]))


def _entries(
    manifest: Manifest, row: Row, listed: Sequence[tuple[EntryRole, str, str]], case_id: str, search: _Search
) -> Iterator[Entry]:
    """The entries for the files of one row that are used. The others go to the manifest's own lists."""
    folder = manifest.path.parent
    for role, name, cell in listed:
        try:
            source = _source(folder, cell, row.cells.get("series", ""), role, search)
        except UserError as error:
            if role != "ignore":
                message = f"{error} Mend line {row.line} of {manifest.path.name}."
                manifest.problems.append(Notice(error.notice.code, message, str(folder / cell), case_id))
            continue
        reader = stated(row.cells.get("reader", "")) if role != "scan" else ""
        entry = Entry(source, role, case_id, name, reader=reader, site=stated(row.cells.get("site", "")))
        if role == "ignore":
            manifest.skipped.append(entry)
        else:
            yield entry


def _source(folder: Path, cell: str, series: str, role: EntryRole, search: _Search) -> Source:
    path = Path(os.path.normpath(folder / cell.replace("\\", "/")))
    # Path.exists raises on a name that is too long.
    if not os.path.exists(path) and not ("\0" not in cell and enclosing_archive(path)):  # noqa: PTH110
        raise UserError("No such file or folder.")
    if not series and folder.is_relative_to(path.resolve()):
        raise UserError("This is a folder above the manifest, not one scan.")
    # Asked of one file, the search reads every header beside it; asked of their folder, it does so once.
    sources, problems = search(path.parent if series and role == "scan" and path.is_file() else path)
    sources = [each for each in sources if (each.path, each.name) == (path, series)] or search(path)[0]
    if sources[1:]:  # a series' folder may hold the SEG that was drawn on it
        sources = [each for each in sources if (each.role == "mask") == (role == "mask")] or sources
    if len(sources) != 1:
        raise UserError(problems[0].text if problems else f"It holds {len(sources)} scans or masks, not one.")
    return sources[0]


def _id_of(source: Source) -> str:
    name = parse_name(source.name.removesuffix("_0000")).trimmed or source.path.parent.name
    if source.series_uid and may_identify(name, source):
        return f"case-{uid_digest(source.series_uid)[:8]}"
    return name
