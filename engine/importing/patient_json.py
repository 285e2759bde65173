"""Reads a JSON file of cases and patients as the rows of a table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from engine.core import UserError
from engine.storage import MAX_TABLE_BYTES, Row, header_key

_SHAPES = 'Write it as {"case": "patient", …}, or as a CSV table with the columns case and patient.'


def read_json_rows(path: Path, columns: Mapping[str, Sequence[str]]) -> list[Row]:
    """The rows of `{case: patient}`, `{patient: [cases]}`, `{case: record}` or `[record]`.

    A record's keys are spelled as `columns` are. One enclosing key, such as "patients", is passed over.
    """
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UserError(f"is too large for a list of patients. {_SHAPES}", path=path)
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"could not be read ({error.strerror}). Check the file's name.", path=path) from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"is not readable JSON. {_SHAPES}", path=path) from error
    spellings = {header_key(text): name for name, others in columns.items() for text in (*others, name)}
    rows = [Row(number, cells) for number, cells in enumerate(_records(_unwrapped(content), spellings), 1)]
    if not rows or not all({"case", "patient"} <= row.cells.keys() for row in rows):
        raise UserError(f"does not give each case a patient. {_SHAPES}", path=path)
    known = {name for row in rows for name in row.cells}
    return [
        Row(row.line, dict.fromkeys(known, "") | row.cells, titles={name: name for name in known})
        for row in rows
    ]


def _unwrapped(content: Any) -> Any:
    if isinstance(content, dict) and len(content) == 1:
        ((key, inner),) = content.items()
        return inner if header_key(key) in ("patients", "subjects", "cases") else content
    return content


def _records(content: Any, spellings: Mapping[str, str]) -> Iterator[dict[str, str]]:
    items = (
        content.items()
        if isinstance(content, dict)
        else [("", each) for each in content]
        if isinstance(content, list)
        else []
    )
    for key, value in items:
        if isinstance(value, dict):
            cells = {
                spellings[header_key(name)]: _text(cell)
                for name, cell in value.items()
                if header_key(name) in spellings
            }
            yield ({"case": key} if key else {}) | cells
        elif isinstance(value, list):
            yield from ({"case": _text(case), "patient": key} for case in value)
        else:
            yield {"case": key, "patient": _text(value)} if key else {}


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()
