"""Sizes and scores as people type them into a table's cells."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.core import UserError

MAX_SIZE = 1_000_000_000
_MAX_ERROR = 1e12

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_SCORE = re.compile(rf"({_NUMBER}) ?(%?)(?: ?(?:±|\+/?-|\() ?({_NUMBER}) ?(%?)\)?)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ’_])\d{3}(?:\1\d{3})*")
_MISSING = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}


@dataclass(frozen=True, slots=True)
class Cell:
    """One cell of the table, with its line and column for error messages."""

    line: int
    column: str
    text: str

    @property
    def plain(self) -> str:
        """The text without typographic spaces, or the quote with which spreadsheets mark text."""
        return unicodedata.normalize("NFKC", self.text).lstrip("'").strip()

    @property
    def is_missing(self) -> bool:
        return self.plain.casefold() in _MISSING

    @property
    def is_number(self) -> bool:
        return _SCORE.fullmatch(self.plain) is not None

    def fault(self, path: Path, cause_and_remedy: str) -> UserError:
        """The error for this cell."""
        return UserError(f"line {self.line}: {self.column} '{self.text[:40]}' {cause_and_remedy}", path=path)


@dataclass(frozen=True, slots=True)
class Scores:
    """A column's scores. `sds` is NaN where the table states no spread."""

    values: list[float]
    sds: list[float]
    were_percent: bool


def parse_sizes(path: Path, cells: Sequence[Cell], scores: Sequence[Cell]) -> list[int]:
    """The training-set sizes in these cells.

    '1.000' is a thousand, unless every size has decimals and the scores use the same mark.
    """
    decimal_marks = {mark for mark in ".," if any(mark in cell.text for cell in scores)}
    some_are_bare = any(cell.plain.isdecimal() for cell in cells)
    sizes = []
    for cell in cells:
        text = cell.plain
        if (grouped := _GROUPED.fullmatch(text)) and (some_are_bare or grouped[1] not in decimal_marks):
            text = text.replace(grouped[1], "")
        size = _number(text) if re.fullmatch(_NUMBER, text) else math.nan
        if not (1 <= size <= MAX_SIZE and size.is_integer()):
            raise cell.fault(path, "is not a number of cases. Write a whole number from 1 up, such as 32.")
        sizes.append(int(size))
    return sizes


def parse_scores(path: Path, cells: Sequence[Cell], sd_cells: Sequence[Cell | None]) -> Scores:
    """The scores in one column, with their SDs.

    A column with a value above 1 is in percent. Fractions among percentages are refused, not guessed.
    """
    numbers, sds, marked = [], [], []
    for cell, sd_cell in zip(cells, sd_cells, strict=True):
        match = _SCORE.fullmatch(cell.plain)
        if match is None or not 0 <= _number(match[1]) <= 100:
            raise cell.fault(path, "is not a score. Write a number from 0 to 1, or a percentage.")
        numbers.append(_number(match[1]))
        marked.append(bool(match[2] or match[4]))
        sds.append(_stated_sd(match, sd_cell))

    bare = [(cell, number) for cell, number, mark in zip(cells, numbers, marked, strict=True) if not mark]
    percents = [cell for cell, number in bare if number > 1]
    fractions = [cell for cell, number in bare if 0 < number <= 1 and "%" not in cell.column]
    if percents and fractions:
        odd, usual = (cells[0] for cells in sorted((percents, fractions), key=len))
        raise odd.fault(
            path,
            f"and '{usual.text}' on line {usual.line} are on different scales. "
            "Write every score from 0 to 1, or put % after each percentage.",
        )
    scales = [100 if mark or percents else 1 for mark in marked]
    return Scores(
        [round(number / scale, 12) for number, scale in zip(numbers, scales, strict=True)],
        [round(sd / scale, 12) for sd, scale in zip(sds, scales, strict=True)],
        100 in scales,
    )


def parse_errors(path: Path, cells: Sequence[Cell], sd_cells: Sequence[Cell | None]) -> Scores:
    """The errors in one column, such as distances, with their SDs. They keep the table's unit."""
    numbers, sds = [], []
    for cell, sd_cell in zip(cells, sd_cells, strict=True):
        match = _SCORE.fullmatch(cell.plain)
        if match is None or not 0 <= _number(match[1]) <= _MAX_ERROR:
            raise cell.fault(
                path,
                "is not an error. Write a number from 0 up; for a missed structure, a penalty such as the "
                "scan's diagonal.",
            )
        numbers.append(_number(match[1]))
        sds.append(_stated_sd(match, sd_cell))
    return Scores(numbers, sds, False)


def _stated_sd(score: re.Match[str], sd_cell: Cell | None) -> float:
    sd = _SCORE.fullmatch(sd_cell.plain) if sd_cell else None
    return abs(_number(sd[1] if sd else score[3] or "nan"))


def _number(text: str) -> float:
    return float(text.replace(",", "."))
