"""Writes a proposal as a manifest, for a person to correct and import."""

from contextlib import suppress
from pathlib import Path

from engine.importing.layouts.dicom import patient_in_header
from engine.importing.proposal import Entry, ImportProposal, Interpretation, Question
from engine.storage import OutputExists, OutputWriter

_HEADER = ("case", "patient", "site", "role", "channel", "structure", "reader", "file", "series", "note")
_FIELD_BY_COLUMN = {"case": "case_id", "channel": "name", "structure": "name"}


def write_manifest(proposal: ImportProposal, wanted: Path) -> Path:
    """Writes a line for each entry to `wanted`, or under a numbered name if that is someone's work."""
    notes: dict[Entry, str] = {}
    for number, question in enumerate(proposal.questions, 1):
        notes |= dict.fromkeys(question.entries, f"Question {number}: check the {question.column}")
    folder = wanted.absolute().parent
    lines = [_line(entry, folder, notes.get(entry, entry.reason)) for entry in proposal.entries]
    origin = "\n".join(sorted(str(entry.source.path) for entry in proposal.entries))
    path, number = wanted, 1
    while True:
        with suppress(OutputExists):
            OutputWriter(path.parent, [path], origin).write_csv(path, _HEADER, lines)
            return path
        number += 1
        path = wanted.with_stem(f"{wanted.stem}-{number}")


def edit_text(question: Question, answer: Interpretation) -> str:
    """How to edit a manifest to give this answer instead of the question's first."""
    values = list(answer.changes.values())
    cells = {each.get(_FIELD_BY_COLUMN.get(question.column, question.column)) for each in values}
    if len(cells) > 1:
        had_readers = any(each.get("reader") for each in question.answers[0].changes.values())
        reader = ", and clear 'reader'," if had_readers else ""
        return f"Change the column '{question.column}'{reader} in the marked lines."
    edit = (
        f"Write '{cell}' under '{question.column}'" if (cell := cells.pop()) else f"Clear '{question.column}'"
    )
    reader = f", and '{values[0]['reader']}' under 'reader'," if values[0].get("reader") else ""
    return f"{edit}{reader} in the marked lines."


def _line(entry: Entry, folder: Path, note: str) -> tuple[str, ...]:
    source = entry.source
    is_below = source.path.is_relative_to(folder) and source.path != folder
    return (
        entry.case_id,
        "" if entry.patient == patient_in_header(source) else entry.patient,  # it is read from there again
        entry.site,
        "skip" if entry.role == "ignore" else entry.role,
        "" if entry.role == "mask" else entry.name,
        "" if entry.role == "scan" else entry.name,
        entry.reader,
        source.path.relative_to(folder).as_posix() if is_below else str(source.path),
        source.name if source.files else "",
        note,
    )
