"""Learning curves from a user's table: one row a run, or one column a structure."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.core import UserError
from engine.curves.ladder import Ladder
from engine.storage import Row, read_table

MAX_SIZE = 1_000_000_000

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_SCORE = re.compile(rf"({_NUMBER}) ?(%?)(?: ?(?:±|\+/?-|\() ?({_NUMBER}) ?(%?)\)?)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ’_])\d{3}(?:\1\d{3})*")
_MISSING = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
MAX_SERIES = 2000
MAX_SIZES = 500

_SPELLINGS = {
    "size": "training size, cases, n_train, training cases, train size, training set size, train cases, "
    "number of training cases, num training cases, num train, dataset size, sample size, number of cases, "
    "num cases, n cases, no of cases, sizes, training samples, n samples, num samples, numTraining, samples, "
    "training images, scans, images, subjects, patients, n, x",
    "score": "dice, mean dice, test dice, dsc, dice score, dice mean, mean dsc, dice coefficient, "
    "foreground mean dice, foreground mean, val dice, validation dice, mean validation dice, scores, "
    "mean score, iou, miou, mean iou, jaccard, f1, accuracy, auc, auroc, value, y",
    "sd": "std, stdev, std dev, standard deviation, dice sd, dice std, sd dice, std dice",
    "series": "curve, series name, name, group",
    "dataset": "task, cohort",
    "model": "method, network, architecture, configuration, config, trainer, recipe",
    "structure": "label, class, organ, region, tissue, roi",
    "metric": "measure",
}
_COLUMNS = {name: spellings.split(", ") for name, spellings in _SPELLINGS.items()}
_NAMING = ("series", "dataset", "model", "structure", "metric")

_RUN_COLUMN = re.compile(r"(?:(?:dice|score)[\W_]*)?(?:run|fold|seed|rep|repeat|trial)[\W_]*\d+", re.I)
_DICE_COLUMN = re.compile(r"dice|dsc", re.I)
# Words that mark a column of numbers as something other than a score.
_NOT_A_SCORE = re.compile(
    r"(?<![a-z])(?:sd|std|stdev|se|sem|ci|var|variance|min|max|run|runs|fold|folds|seed|"
    r"rep|repeat|repeats|trial|id|index|unnamed|n|num|count|cases|size|epochs?|steps|iterations|updates|time|"
    r"seconds|minutes|hours|year|date|hd|hausdorff|asd|assd|mm|ml|volume|loss|error|lr)(?![a-z])"
    r"|(?<![a-z])(?:low|lower|high|upper)(?:[\W_]*bound)?$",
    re.I,
)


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
    """A column's scores, in 0..1. `sds` is NaN where the table states no spread."""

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
        sd_match = _SCORE.fullmatch(sd_cell.plain) if sd_cell else None
        numbers.append(_number(match[1]))
        marked.append(bool(match[2] or match[4]))
        sds.append(abs(_number(sd_match[1] if sd_match else match[3] or "nan")))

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


def _number(text: str) -> float:
    return float(text.replace(",", "."))


@dataclass(frozen=True, slots=True)
class CurveTable:
    """The ladders in a user's table.

    `remarks` say how the table was understood, where it could be read another way.
    """

    ladders: tuple[Ladder, ...]
    remarks: tuple[str, ...]


def read_curves(path: Path) -> CurveTable:
    """Reads a CSV or Excel table as one ladder for each series."""
    rows = [row for row in read_table(path, _COLUMNS, ["size"]) if _is_measurement(row)]
    if not rows:
        raise UserError("has a header but no rows. Add a line for each training-set size.", path=path)
    columns = _score_columns(path, rows)
    names = _row_names(path, rows)
    measured = [cell for cells in columns.values() for cell in cells if not cell.is_missing]
    sizes = parse_sizes(
        path, [Cell(row.line, row.titles["size"], row.cells["size"]) for row in rows], measured
    )

    unused = ", ".join(f"'{title}'" for title in rows[0].others if title not in columns)
    remarks = [f"Not read as scores: {unused}."] if unused and "score" not in rows[0].cells else []
    spelling: dict[str, str] = {}
    runs: dict[str, list[tuple[int, float, float]]] = {}
    one_curve_a_name = len(columns) == 1 or all(_RUN_COLUMN.fullmatch(title) for title in columns)
    for title, cells in columns.items():
        present = [index for index, cell in enumerate(cells) if not cell.is_missing]
        sds = [_sd_cell(rows[index]) if len(columns) == 1 else None for index in present]
        scores = parse_scores(path, [cells[index] for index in present], sds)
        if scores.were_percent:
            remarks.append(f"'{title}' was read as percentages.")
        if empty := [str(cell.line) for cell in cells if cell.is_missing]:
            listed = ", ".join(empty[:10]) + (" and others" if len(empty) > 10 else "")
            remarks.append(f"Lines without a '{title}' were left out: {listed}.")
        for index, score, sd in zip(present, scores.values, scores.sds, strict=True):
            if one_curve_a_name:
                name = names[index] or (title if len(columns) == 1 else "score")
            else:
                name = f"{names[index]} / {title}" if names[index] else title
            runs.setdefault(spelling.setdefault(_name_key(name), name), []).append((sizes[index], score, sd))

    if len(runs) > MAX_SERIES:
        raise UserError(
            f"holds {len(runs):,} curves, above the limit of {MAX_SERIES:,}. Split it.", path=path
        )
    ladders = tuple(_ladder(path, name, entries) for name, entries in runs.items())
    if any(point.runs > 1 for ladder in ladders for point in ladder.points):
        regardless = f", whatever they have under {unused}" if unused else ""
        remarks.append(f"Scores of the same series and size were averaged as repeats{regardless}.")
    return CurveTable(ladders, tuple(remarks))


def _is_measurement(row: Row) -> bool:
    """Whether a row holds data. A comment or footnote is one cell of words on a line of its own."""
    filled = [text for text in (*row.cells.values(), *row.others.values()) if text]
    return len(filled) > 1 or Cell(row.line, "", filled[0] if filled else "").is_number


def _score_columns(path: Path, rows: Sequence[Row]) -> dict[str, list[Cell]]:
    columns = {}
    if title := rows[0].titles.get("score"):
        columns[title] = [Cell(row.line, title, row.cells["score"]) for row in rows]
    for other in rows[0].others:
        if title and not _DICE_COLUMN.search(other):
            continue
        cells = [Cell(row.line, other, row.others[other]) for row in rows]
        could_be_score = (not title and _RUN_COLUMN.fullmatch(other)) or not _NOT_A_SCORE.search(other)
        if could_be_score and any(cell.is_number for cell in cells):
            columns[other] = cells
    if all(cell.is_missing for cells in columns.values() for cell in cells):
        raise UserError(
            "has no scores. Add a column named 'score' or 'dice', or one column for each structure, "
            "with values from 0 to 1 where higher is better.",
            path=path,
        )
    return columns


def _row_names(path: Path, rows: Sequence[Row]) -> list[str]:
    """Each row's series name: the first naming column, joined with any other that tells rows apart."""
    names = [""] * len(rows)
    for column in _NAMING:
        if any(row.cells.get(column) for row in rows):
            parts = _filled_down(path, rows, column)
            if not any(names):
                names = parts
            elif len(set(zip(names, parts, strict=True))) > len(set(names)):
                names = [f"{name} / {part}" for name, part in zip(names, parts, strict=True)]
    return names


def _filled_down(path: Path, rows: Sequence[Row], column: str) -> list[str]:
    """A column's names, with merged cells filled down.

    A merged cell leaves its name on the first row only; any other gap is a mistake.
    """
    texts = [" ".join(row.cells[column].split()) for row in rows]
    counts = Counter(text for text in texts if text)
    looks_merged = bool(texts[0]) and (len(counts) == 1 or max(counts.values()) == 1)
    for index, text in enumerate(texts):
        if not text and not looks_merged:
            raise UserError(
                f"line {rows[index].line} has no '{rows[0].titles[column]}'. Fill it in, or remove the line.",
                path=path,
            )
        texts[index] = text or texts[index - 1]
    return texts


def _name_key(name: str) -> str:
    """What series names are compared by.

    Letter case and a stray full stop make no new series; other punctuation may (ST and ST++).
    """
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".\0")


def _sd_cell(row: Row) -> Cell | None:
    return Cell(row.line, row.titles["sd"], row.cells["sd"]) if "sd" in row.cells else None


def _ladder(path: Path, name: str, runs: list[tuple[int, float, float]]) -> Ladder:
    sizes, scores, sds = zip(*sorted(runs, key=lambda run: run[:2]), strict=True)
    if len(set(sizes)) > MAX_SIZES:
        raise UserError(
            f"'{name}' has more than {MAX_SIZES} different sizes. "
            "Check that the size column counts training cases.",
            path=path,
        )
    return Ladder(name, sizes, scores, stated_sds=sds)
