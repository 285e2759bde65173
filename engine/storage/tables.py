"""Tables as people save them: CSV with any usual separator, or an Excel workbook."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from engine.core import UserError
from engine.storage.atomic import write_bytes

MAX_TABLE_BYTES = 50_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 1000
_HEADER_SEARCH_ROWS = 50
_SEPARATORS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Columns = Mapping[str, Sequence[str]]
_Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table.

    `cells` holds each known column that the table has; `others` the rest, by their own headers.
    """

    line: int
    cells: dict[str, str]
    others: dict[str, str] = field(default_factory=dict)
    titles: Mapping[str, str] = field(default_factory=dict)
    """How the table spells each known column."""


def read_table(path: Path, columns: Columns, required: Sequence[str]) -> list[Row]:
    """The rows under the first line that names every required column.

    `columns` maps each name to its other spellings, best first; case, spaces and punctuation
    do not count. Cells are trimmed, and empty rows and repeats of the header are left out.
    """
    spellings = {name: [header_key(text) for text in (name, *others)] for name, others in columns.items()}
    try:
        _require_small(path, path.stat().st_size)
        is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
        for lines in _sheets(path) if is_workbook else _splittings(path):
            for _, header in islice(lines, _HEADER_SEARCH_ROWS):
                positions = _positions(header, spellings)
                if positions and all(name in positions for name in required):
                    return _rows(path, header, positions, lines)
    except OSError as error:
        raise UserError(f"could not be read ({error.strerror}). Check the file's name.", path=path) from error
    except UnicodeDecodeError:
        raise UserError("is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.", path=path) from None
    except csv.Error as error:
        raise UserError(f"is not a readable table ({error}). Save it again as CSV.", path=path) from None
    wanted = " and ".join(
        f"'{name}' (or {', '.join(columns[name][:5])})" if columns[name] else f"'{name}'" for name in required
    )
    raise UserError(f"no line names {wanted}. Add a header line with these column names.", path=path)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a CSV file atomically.

    None becomes an empty cell. Text that a spreadsheet would run as a formula gets a leading quote.
    """
    text = io.StringIO()
    csv.writer(text).writerows([_formula_escaped(cell) for cell in row] for row in (header, *rows))
    content = text.getvalue()
    # Excel needs the byte order mark to show accents, but scripts trip over it.
    write_bytes(path, content.encode("ascii" if content.isascii() else "utf-8-sig", errors="replace"))


def header_key(text: str) -> str:
    """A column's title without case, spaces and punctuation, for comparing titles."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def _formula_escaped(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _formula_restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.startswith(_FORMULA_STARTS, 1) else cell


def _require_small(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_TABLE_BYTES:
        raise UserError(
            f"holds more than the {MAX_TABLE_BYTES // 1_000_000} MB that a table may have. "
            "Check that this is the right file, or split it.",
            path=path,
        )


def _splittings(path: Path) -> Iterator[_Lines]:
    """The file split by each separator, the likeliest first."""
    text = path.read_text(encoding="utf-8-sig")
    opening = text[:10_000]
    for separator in sorted(_SEPARATORS, key=opening.count, reverse=True):
        yield _split(text, separator)


def _split(text: str, separator: str) -> _Lines:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(trimmed := [_formula_restored(cell.strip()) for cell in cells]):
            yield reader.line_num, trimmed


def _sheets(path: Path) -> Iterator[_Lines]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            _require_small(path, sum(member.file_size for member in archive.infolist()))
        workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()
            lines = []
            for line, values in enumerate(islice(sheet.values, MAX_ROWS + _HEADER_SEARCH_ROWS + 1), start=1):
                if any(cells := ["" if value is None else str(value).strip() for value in values]):
                    lines.append((line, cells))
            yield iter(lines)
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise UserError(f"is not a readable workbook ({error}). Save it again as .xlsx.", path=path) from None


def _positions(header: list[str], spellings: Mapping[str, list[str]]) -> dict[str, int]:
    keys = [header_key(cell) for cell in header[:MAX_COLUMNS]]
    positions: dict[str, int] = {}
    for name, accepted in spellings.items():
        found = (keys.index(key) for key in accepted if key in keys)
        position = next((index for index in found if index not in positions.values()), None)
        if position is not None:
            positions[name] = position
    return positions


def _rows(path: Path, header: list[str], positions: dict[str, int], lines: _Lines) -> list[Row]:
    if len(header) > MAX_COLUMNS:
        raise UserError(f"has more than {MAX_COLUMNS} columns. Remove those that are not needed.", path=path)
    keys = [header_key(title) for title in header]
    for index in positions.values():
        if keys.count(keys[index]) > 1:
            raise UserError(f"two columns are named '{header[index]}'. Rename or remove one.", path=path)
    others = {
        title if title not in header[:index] else f"{title} (column {index + 1})": index
        for index, title in enumerate(header)
        if title and index not in positions.values()
    }
    titles = {name: header[index] for name, index in positions.items()}
    rows: list[Row] = []
    for line, cells in lines:
        if any(cells[len(header) :]):
            raise UserError(
                f"line {line} has {len(cells)} cells but the header has {len(header)}. "
                "Put quotes around any value that contains the separator.",
                path=path,
            )
        if len(rows) == MAX_ROWS:
            raise UserError(f"has more than {MAX_ROWS:,} rows. Split it into smaller tables.", path=path)
        cells += [""] * (len(header) - len(cells))
        known = {name: cells[index] for name, index in positions.items()}
        if known != titles:
            rows.append(Row(line, known, {title: cells[index] for title, index in others.items()}, titles))
    return rows
