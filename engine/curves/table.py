"""Learning curves from a user's table: one row a run or a test case, or one column a structure."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engine.core import UserError
from engine.curves.cells import Cell, parse_errors, parse_scores, parse_sizes
from engine.curves.ladder import Ladder
from engine.curves.measure import ERROR, SCORE, Measure
from engine.curves.table_rows import ScoreRow, ladder_of_cases, ladder_of_runs
from engine.storage import Row, read_table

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
    "case": "case id, test case, scan id, image id",
    "patient": "patient id, subject, subject id",
    "repeat": "run, seed, rep, trial",
    "train_score": "training score",
}
_COLUMNS = {name: spellings.split(", ") for name, spellings in _SPELLINGS.items()}
_ERROR_COLUMNS = _COLUMNS | {"score": ["value", "y"]}
_NAMING = ("series", "dataset", "model", "structure", "metric")

_RUN_COLUMN = re.compile(r"(?:(?:dice|score)[\W_]*)?(?:run|fold|seed|rep|repeat|trial)[\W_]*\d+", re.I)
_DICE_COLUMN = re.compile(r"dice|dsc", re.I)
_ERROR_WORDS = re.compile(
    r"(?<![a-z])(?:hd|hausdorff|asd|assd|mm|ml|volume|loss|error|distance)(?![a-z])", re.I
)
# Words that mark a column of numbers as something other than a score.
_NOT_A_SCORE = re.compile(
    r"(?<![a-z])(?:sd|std|stdev|se|sem|ci|var|variance|min|max|run|runs|fold|folds|seed|"
    r"rep|repeat|repeats|trial|id|index|unnamed|n|num|count|cases|size|epochs?|steps|iterations|updates|time|"
    r"seconds|minutes|hours|year|date|lr)(?![a-z])"
    r"|(?<![a-z])(?:low|lower|high|upper)(?:[\W_]*bound)?$",
    re.I,
)


@dataclass(frozen=True, slots=True)
class CurveTable:
    """The ladders in a user's table.

    `remarks` say how the table was understood, where it could be read another way.
    """

    ladders: tuple[Ladder, ...]
    remarks: tuple[str, ...]


def read_curves(path: Path, lower_is_better: bool = False, share_above: float | None = None) -> CurveTable:
    """Reads a CSV or Excel table as one ladder for each series.

    `lower_is_better` reads errors such as HD95. `share_above` gives the share of cases above that score.
    """
    known = _ERROR_COLUMNS if lower_is_better else _COLUMNS
    rows = [row for row in read_table(path, known, ["size"]) if _is_measurement(row)]
    if not rows:
        raise UserError("has a header but no rows. Add a line for each training-set size.", path=path)
    by_case = any(row.cells.get("case") or row.cells.get("patient") for row in rows)
    if share_above is not None and not by_case:
        raise UserError(
            "has no 'case' column, so it gives no share of cases. Add a row for each case.", path=path
        )
    columns = _score_columns(path, rows, lower_is_better)
    unused = ", ".join(f"'{title}'" for title in rows[0].others if title not in columns)
    remarks = [f"Not read as scores: {unused}."] if unused and "score" not in rows[0].cells else []
    series = _series(path, rows, columns, lower_is_better, remarks)
    if len(series) > MAX_SERIES:
        raise UserError(
            f"holds {len(series):,} curves, above the limit of {MAX_SERIES:,}. Split it.", path=path
        )

    measure = _error_measure(list(columns)) if lower_is_better else SCORE
    ladders = []
    for name, entries in series.items():
        if len({entry.size for entry in entries}) > MAX_SIZES:
            raise UserError(
                f"'{name}' has more than {MAX_SIZES} different sizes. "
                "Check that the size column counts training cases.",
                path=path,
            )
        if share_above is not None:
            measure = Measure(
                f"share of cases above {share_above:g}", passing=f"a score above {share_above:g}"
            )
            entries = [
                each._replace(score=float(each.score > share_above), train_score=math.nan) for each in entries
            ]
        ladder = ladder_of_cases(path, name, entries) if by_case else ladder_of_runs(name, entries)
        ladders.append(replace(ladder, measure=measure, own_test_set=True))
    if any(point.runs > 1 for ladder in ladders for point in ladder.points):
        regardless = f", whatever they have under {unused}" if unused else ""
        remarks.append(f"Scores of the same series and size were averaged as repeats{regardless}.")
    return CurveTable(tuple(ladders), tuple(remarks))


def _series(
    path: Path, rows: Sequence[Row], columns: dict[str, list[Cell]], lower_is_better: bool, remarks: list[str]
) -> dict[str, list[ScoreRow]]:
    """The scores of each series, by its name. Adds to `remarks` how the columns were read."""
    parse = parse_errors if lower_is_better else parse_scores
    names = _row_names(path, rows)
    measured = [cell for cells in columns.values() for cell in cells if not cell.is_missing]
    sizes = parse_sizes(
        path, [Cell(row.line, row.titles["size"], row.cells["size"]) for row in rows], measured
    )
    # With several columns of scores, nothing says which of them an SD or a training score is for.
    is_single = len(columns) == 1
    stated = {row.line: cell for row in rows if is_single and (cell := _cell(row, "train_score"))}
    stated = {line: cell for line, cell in stated.items() if not cell.is_missing}
    train_scores = dict(
        zip(stated, parse(path, list(stated.values()), [None] * len(stated)).values, strict=True)
    )

    spelling: dict[str, str] = {}
    series: dict[str, list[ScoreRow]] = {}
    are_repeats = not is_single and all(_RUN_COLUMN.fullmatch(title) for title in columns)
    for title, cells in columns.items():
        present = [index for index, cell in enumerate(cells) if not cell.is_missing]
        sds = [_cell(rows[index], "sd") if is_single else None for index in present]
        scores = parse(path, [cells[index] for index in present], sds)
        if scores.were_percent:
            remarks.append(f"'{title}' was read as percentages.")
        if empty := [str(cell.line) for cell in cells if cell.is_missing]:
            listed = ", ".join(empty[:10]) + (" and others" if len(empty) > 10 else "")
            remarks.append(f"Lines without a '{title}' were left out: {listed}.")
        for index, score, sd in zip(present, scores.values, scores.sds, strict=True):
            if is_single or are_repeats:
                name = names[index] or (title if is_single else "score")
            else:
                name = f"{names[index]} / {title}" if names[index] else title
            line, said = rows[index].line, rows[index].cells
            repeat = title if are_repeats else said.get("repeat", "")
            who = said.get("case", ""), said.get("patient", "")
            entry = ScoreRow(sizes[index], score, sd, train_scores.get(line, math.nan), repeat, *who, line)
            series.setdefault(spelling.setdefault(_name_key(name), name), []).append(entry)
    return series


def _is_measurement(row: Row) -> bool:
    """Whether a row holds data. A comment or footnote is one cell of words on a line of its own."""
    filled = [text for text in (*row.cells.values(), *row.others.values()) if text]
    return len(filled) > 1 or Cell(row.line, "", filled[0] if filled else "").is_number


def _score_columns(path: Path, rows: Sequence[Row], lower_is_better: bool) -> dict[str, list[Cell]]:
    columns = {}
    if title := rows[0].titles.get("score"):
        columns[title] = [Cell(row.line, title, row.cells["score"]) for row in rows]
    wanted, unwanted = (_ERROR_WORDS, _DICE_COLUMN) if lower_is_better else (_DICE_COLUMN, _ERROR_WORDS)
    others = list(rows[0].others)
    if title or (lower_is_better and any(map(wanted.search, others))):
        others = [other for other in others if wanted.search(other)]
    for other in others:
        cells = [Cell(row.line, other, row.others[other]) for row in rows]
        is_run = not title and _RUN_COLUMN.fullmatch(other)
        could_be_score = is_run or not (_NOT_A_SCORE.search(other) or unwanted.search(other))
        if could_be_score and any(cell.is_number for cell in cells):
            columns[other] = cells
    if all(cell.is_missing for cells in columns.values() for cell in cells):
        remedy = (
            "Add a column named 'score' or 'dice', or one column for each structure, with values from 0 to 1 "
            "where higher is better. For an error such as HD95, say that lower is better."
        )
        if lower_is_better:
            remedy = (
                "Add a column named 'score', 'hd95' or 'error', with values from 0 up where lower is better."
            )
        raise UserError(f"has no scores. {remedy}", path=path)
    return columns


def _error_measure(titles: Sequence[str]) -> Measure:
    """An error is named after its column, if there is only one and its title says what it is."""
    return replace(ERROR, name=titles[0]) if len(titles) == 1 and _ERROR_WORDS.search(titles[0]) else ERROR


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


def _cell(row: Row, column: str) -> Cell | None:
    return Cell(row.line, row.titles[column], row.cells[column]) if column in row.cells else None
