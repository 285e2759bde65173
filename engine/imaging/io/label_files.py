"""Label names and colours: ITK-SNAP's, Slicer's and BIDS's label files, and NIfTI header extensions."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engine.core import UserError
from engine.imaging.colours import hex_colour, rgb_of
from engine.imaging.io.files import blaming, file_size, open_file
from engine.imaging.limits import MAX_LABEL
from engine.storage import Columns, read_table

MAX_LABEL_FILE_BYTES = 8_000_000

_LabelLine = tuple[int, str, str, str, str, str]  # line, value, name, red, green, blue

_REMEDY = "Save it again from ITK-SNAP (Export Label Descriptions) or as a Slicer colour table."
_NUMBER = r"\d+(?:[.,]\d+)?"
_RGB = r"(?P<r>\d{1,3})\s+(?P<g>\d{1,3})\s+(?P<b>\d{1,3})"
_ITK_SNAP_ROW = re.compile(rf"(?P<value>\d{{1,9}})\s+{_RGB}\s+{_NUMBER}\s+[01]\s+[01]\s+(?P<name>\S.*)")
_SLICER_ROW = re.compile(rf"(?P<value>\d{{1,9}}) (?P<name>\S.*?) {_RGB} {_NUMBER}(?: #.*)?")
_CSV_COLUMNS: Columns = {"LabelValue": [], "Name": [], "Color_R": [], "Color_G": [], "Color_B": []}
_CARET_LABEL = re.compile(r"<Label\s([^<>]*)>\s*+(?:<!\[CDATA\[(.{0,500}?)\]\]>\s*+|([^<]{0,500}))</Label>")


class LabelTable(NamedTuple):
    """Label names and colours, by label value."""

    names: dict[int, str]  # without the background
    colours: dict[int, str]  # "#rrggbb"


def one_line(name: str) -> str:
    """The name without line breaks and control characters, which the formats' headers cannot hold."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", name).split())


def read_label_file(path: Path) -> LabelTable:
    """Reads an ITK-SNAP label file or a Slicer colour table.

    It raises `UserError` if the file is neither, so it can be tried on any text file.
    """
    table = LabelTable({}, {})
    for line, value_text, name, *rgb in (
        _csv_rows(path) if path.suffix.lower() == ".csv" else _text_rows(path)
    ):
        try:
            value, colour = int(value_text.removesuffix(".0")), hex_colour(map(float, rgb))
        except ValueError:
            raise _no_label(path, line) from None
        if not 0 <= value <= MAX_LABEL:
            raise _no_label(path, line)
        name = one_line(name) or f"Label {value}"
        if table.names.get(value, name) != name:
            raise UserError(
                f"label {value} is named both '{table.names[value]}' and '{name}' (line {line}). "
                "Remove one of the two lines.",
                path=path,
            )
        if value:
            table.names[value], table.colours[value] = name, colour
    if not table.names:
        raise UserError(f"holds no labels. {_REMEDY}", path=path)
    return table


def read_bids_labels(path: Path) -> LabelTable:
    """Reads a BIDS dseg.tsv."""
    table = LabelTable({}, {})
    for row in read_table(path, {"index": [], "name": [], "color": ["colour"]}, ["index", "name"]):
        index, name = row.cells["index"].removesuffix(".0"), one_line(row.cells["name"])
        if not re.fullmatch("[0-9]{1,5}", index) or int(index) > MAX_LABEL or int(index) in table.names:
            raise UserError(
                f"line {row.line}: its index must be a new number from 0 to {MAX_LABEL}. Correct the line.",
                path=path,
            )
        if int(index) and name not in ("", "n/a"):
            table.names[int(index)] = name
            if re.fullmatch("#[0-9a-fA-F]{6}", colour := row.cells.get("color", "")):
                table.colours[int(index)] = colour.lower()
    return table


def _csv_rows(path: Path) -> Iterator[_LabelLine]:
    for row in read_table(path, _CSV_COLUMNS, list(_CSV_COLUMNS)):
        value, name, red, green, blue = (row.cells.get(column, "") for column in _CSV_COLUMNS)
        yield row.line, value, name, red, green, blue


def _text_rows(path: Path) -> Iterator[_LabelLine]:
    with blaming(path), open_file(path) as stream:
        if file_size(path) > MAX_LABEL_FILE_BYTES:
            raise UserError(
                f"is over {MAX_LABEL_FILE_BYTES // 10**6} MB, so no label file. {_REMEDY}", path=path
            )
        try:
            text = stream.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UserError("is not UTF-8 text. Save it as UTF-8.", path=path) from error
    is_title = True
    for number, line in enumerate(map(one_line, text.splitlines()), 1):
        is_title = is_title and not line[:1].isdigit()
        if is_title or not line or line.startswith("#"):
            continue
        if not (row := _ITK_SNAP_ROW.fullmatch(line[:1000]) or _SLICER_ROW.fullmatch(line[:1000])):
            raise _no_label(path, number)
        yield number, row["value"], row["name"].strip('"“” '), row["r"], row["g"], row["b"]


def _no_label(path: Path, line: int) -> UserError:
    return UserError(
        f"line {line} does not describe a label: it needs a value from 0 to {MAX_LABEL}, a name and "
        "a "
        f"colour. {_REMEDY}",
        path=path,
    )


def parse_caret_labels(xml: str) -> LabelTable:
    """The label table that TotalSegmentator and Connectome Workbench put in a NIfTI header."""
    # Not an XML parser: writers leave the text unescaped and pad it, and entities must not expand.
    table = LabelTable({}, {})
    for attribute_text, literal, escaped in _CARET_LABEL.findall(xml):
        attributes = dict(re.findall(r'\b(Key|Red|Green|Blue)="(\d{1,9}(?:\.\d+)?)"', attribute_text))
        value, name = int(float(attributes.get("Key", 0))), (literal or html.unescape(escaped)).strip()
        if name and 0 < value <= MAX_LABEL:
            table.names[value] = name
            if len(attributes) == 4:
                table.colours[value] = hex_colour((float(attributes[c]) for c in ("Red", "Green", "Blue")), 1)
    return table


def caret_labels_xml(table: LabelTable) -> str:
    """The label table as the XML that `parse_caret_labels` reads."""
    rows = []
    for value, name in table.names.items():
        parts = (
            zip(("Red", "Green", "Blue"), rgb_of(table.colours[value]), strict=True)
            if value in table.colours
            else ()
        )
        colour = "".join(f' {key}="{part / 255:.4f}"' for key, part in parts)
        rows.append(f'<Label Key="{value}"{colour} Alpha="1">{html.escape(name)}</Label>')
    return (
        '<?xml version="1.0" encoding="UTF-8"?><CaretExtension><VolumeInformation Index="0">'
        f"<LabelTable>{''.join(rows)}</LabelTable><VolumeType>Label</VolumeType>"
        "</VolumeInformation></CaretExtension>"
    )
