"""A table that lists each case's files."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from engine.core import Notice, Progress, UserError
from engine.imaging import Source, find_sources, names_image_file
from engine.importing.deidentification import may_identify, uid_digest
from engine.importing.file_names import parse_name
from engine.importing.layouts.files import Group
from engine.importing.proposal import Entry, EntryRole
from engine.importing.table_columns import PATIENT_HEADERS, same_patient, stated
from engine.storage import Row, read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_MAX_ID_CHARACTERS = 200
_FILE_ENDINGS = ("", " path", " file", " filename", "s")
_COLUMNS = {
    "patient": PATIENT_HEADERS,
    "case": ("case id", "case name", "id", "scan id", "image id", "name"),
    "scan": [
        *(word + end for word in ("image", "scan", "volume", "img") for end in _FILE_ENDINGS),
        "path",
        "file",
    ],
    "mask": [word + end for word in ("mask", "label", "segmentation", "seg") for end in _FILE_ENDINGS],
    "channel": ("sequence",),
    "structure": (),
}
_NO_FILE = {"", "na", "n/a", "nan", "none", "null", "-"}


def read_manifest(path: Path, progress: Progress) -> tuple[list[Group], list[Notice]]:
    """The cases that a manifest lists, and its problems.

    Each group's `scans` hold its masks too. Rows that name one case are joined.
    """
    rows = _read_rows(path)
    file_columns = {title for row in rows for title, cell in row.others.items() if _names_file(title, cell)}
    if not any(True for row in rows for _ in _files(row, file_columns)):
        raise UserError(
            "lists no files. A manifest needs a column 'image', or one a channel, and may have "
            "'case', 'mask' and 'patient'. A table of cases and patients goes under --patients instead.",
            path=path,
        )
    groups: dict[object, Group] = {}
    problems: list[Notice] = []
    for done, row in enumerate(rows):
        progress(done, len(rows), f"Reading {path.name}")
        case_id = " ".join(row.cells.get("case", "").split())[:_MAX_ID_CHARACTERS]
        entries = []
        for role, name, cell in _files(row, file_columns):
            try:
                entries.append(Entry(_source(path.parent, cell), role, "", name))
            except UserError as error:
                message = f"{error} Mend line {row.line} of {path.name}."
                problems.append(Notice(error.notice.code, message, str(path.parent / cell), case_id))
        if not entries:
            continue
        group = groups.setdefault(case_id.casefold() or row.line, Group(case_id or _id_of(entries[0].source)))
        patient = stated(row.cells.get("patient", ""))
        if patient and group.patient and not same_patient(patient, group.patient):
            raise UserError(
                f"line {row.line} gives {group.id} a second patient. Keep one of them.", path=path
            )
        group.patient = group.patient or patient
        listed = {entry.source for entry in group.scans}
        group.scans += [entry for entry in entries if entry.source not in listed]
    for group in groups.values():
        group.patient = group.patient or next((e.source.patient_key or "" for e in group.scans), "")
        if not group.patient and "patient" in rows[0].cells:
            message = f"It gives no patient for {group.id}, which so counts as a patient of its own."
            problems.append(Notice("no-patient", message, str(path), group.id))
    return list(groups.values()), problems


def _read_rows(path: Path) -> list[Row]:
    try:
        return read_table(path, _COLUMNS, required=["scan"])
    except UserError:
        with suppress(UserError):  # it may have a column for each channel instead
            return read_table(path, _COLUMNS, required=["case"])
        raise


def _names_file(title: str, cell: str) -> bool:
    return bool(names_image_file(cell) or (parse_name(title).channel and "/" in cell.replace("\\", "/")))


def _files(row: Row, file_columns: set[str]) -> Iterator[tuple[EntryRole, str, str]]:
    """Each file's role, its channel or structure, and its cell."""
    listed: list[tuple[EntryRole, str, str]] = [
        ("scan", row.cells.get("channel", ""), row.cells.get("scan", "")),
        ("mask", row.cells.get("structure", ""), row.cells.get("mask", "")),
    ]
    for title, cell in row.others.items():
        if title in file_columns:
            name = parse_name(title.casefold().removesuffix("path").removesuffix("file").strip(" _-"))
            listed.append(
                ("mask", name.plain, cell) if name.says_mask else ("scan", name.channel or name.plain, cell)
            )
    return (each for each in listed if each[2].casefold() not in _NO_FILE)


def _source(folder: Path, cell: str) -> Source:
    path = folder / cell.replace("\\", "/")
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise UserError("No such file or folder.")
    if folder.is_relative_to(path.resolve()):
        raise UserError("This is a folder above the manifest, not one scan.")
    sources, problems = find_sources(path)
    if len(sources) != 1:
        raise UserError(problems[0].text if problems else f"It holds {len(sources)} scans or masks, not one.")
    return sources[0]


def _id_of(source: Source) -> str:
    name = parse_name(source.name.removesuffix("_0000")).trimmed or source.path.parent.name
    if source.series_uid and may_identify(name, source):
        return f"case-{uid_digest(source.series_uid)[:8]}"
    return name
