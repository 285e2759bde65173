"""Label names and colours: ITK-SNAP label files, Slicer colour tables and NIfTI header extensions."""

import html
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from engine.errors import UserError
from engine.imaging.files import blaming, file_size, open_file
from engine.imaging.limits import MAX_LABEL

MAX_LABEL_FILE_BYTES = 8_000_000

_NUMBER = r"\d+(?:[.,]\d+)?"
_RGB = r"(?P<r>\d{1,3})\s+(?P<g>\d{1,3})\s+(?P<b>\d{1,3})"
_ITK_SNAP_ROW = re.compile(rf"(?P<value>\d{{1,9}})\s+{_RGB}\s+{_NUMBER}\s+[01]\s+[01]\s+(?P<name>\S.*)")
_SLICER_ROW = re.compile(rf"(?P<value>\d{{1,9}}) (?P<name>\S.*?) {_RGB} {_NUMBER}(?: #.*)?")
_SLICER_CSV_ROW = re.compile(
    r'(?P<value>\d{1,9})(?P<cut>[,;])(?P<name>"[^"]*"|[^,;]*)(?P=cut)'
    r"(?P<r>\d{1,3})(?P=cut)(?P<g>\d{1,3})(?P=cut)(?P<b>\d{1,3})(?:(?P=cut).*)?"
)
_ROWS = (_ITK_SNAP_ROW, _SLICER_ROW, _SLICER_CSV_ROW)
_CARET_LABEL = re.compile(r"<Label\s([^<>]*)>\s*(?:<!\[CDATA\[(.{0,500}?)\]\]>\s*|([^<]{0,500}))</Label>")


class LabelTable(NamedTuple):
    names: dict[int, str]  # without the background
    colours: dict[int, str]  # "#rrggbb"


def hex_colour(rgb: Iterable[float], full: float = 255) -> str:
    red, green, blue = (round(min(max(float(part) / full, 0), 1) * 255) for part in rgb)
    return f"#{red:02x}{green:02x}{blue:02x}"


def rgb_of(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue


def read_label_file(path: Path) -> LabelTable:
    """Raises `UserError` if the file is no label file, so it can be tried on any text file."""
    remedy = "Save it again from ITK-SNAP (Export Label Descriptions) or as a Slicer colour table (.ctbl)."
    with blaming(path), open_file(path) as stream:
        if file_size(path) > MAX_LABEL_FILE_BYTES:
            raise UserError(f"{path}: is over {MAX_LABEL_FILE_BYTES // 10**6} MB, so no label file. {remedy}")
        try:
            text = stream.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UserError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error

    table = LabelTable({}, {})
    for number, raw_line in enumerate(text.splitlines(), 1):
        line = " ".join(raw_line.split())
        is_title = not table.names and not line[:1].isdigit()
        if not line.strip(",; ") or line.startswith("#") or is_title:
            continue
        row = next(filter(None, (pattern.fullmatch(line[:1000]) for pattern in _ROWS)), None)
        if not row or int(row["value"]) > MAX_LABEL:
            raise UserError(f"{path}: line {number} does not describe a label ({line[:60]!r}). {remedy}")
        value, name = int(row["value"]), row["name"].strip("\"'“” ") or f"Label {row['value']}"
        if table.names.get(value, name) != name:
            raise UserError(
                f"{path}: label {value} is named both '{table.names[value]}' and '{name}' (line {number}). "
                "Remove one of the two lines."
            )
        if value:
            table.names[value] = name
            table.colours[value] = hex_colour(map(int, row.group("r", "g", "b")))
    if not table.names:
        raise UserError(f"{path}: holds no labels. {remedy}")
    return table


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
