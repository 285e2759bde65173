"""The `evaluate` command."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.cli.options import Overwrite
from engine.cli.output import note, print_json, print_problems, print_table, problems_json, terminal_progress
from engine.core import UserError, cases_text, number_text


def evaluate(
    predicted: Path,
    truth: Path,
    /,
    *,
    tolerance_mm: float = 2.0,
    lesions: tuple[int, ...] = (),
    ignore_value: int | None = None,
    csv: Path | None = None,
    overwrite: Overwrite = False,
    json: bool = False,
) -> None:
    """Score predicted masks against true ones: Dice, HD95, surface Dice and volume error.

    Parameters
    ----------
    predicted
        A mask in any format that `import` reads, or a folder of them.
    truth
        The true mask, or a folder of them with the same names.
    tolerance_mm
        How near the other surface counts as right, for surface Dice. Without a pixel size, in pixels.
    lesions
        A label to score lesion by lesion too, in seven bins of volume. Repeat it for several.
    ignore_value
        Leave out the voxels where a true mask holds this value. One named "ignore" is always left out.
    csv
        Also write the scores to this table.
    json
        Print one JSON object.
    """
    from engine.imaging import MAX_LABEL
    from engine.importing import sources_digest
    from engine.prediction import (
        LESION_COLUMNS,
        evaluate_pairs,
        evaluation_summary,
        find_mask_pairs,
        metric_columns,
    )
    from engine.storage import OutputWriter

    if not 0 <= tolerance_mm < math.inf:
        raise UserError(f"--tolerance-mm is {tolerance_mm}; it must be a distance of 0 or more.")
    if ignore_value is not None and not 0 < ignore_value <= MAX_LABEL:
        raise UserError(f"--ignore-value is {ignore_value}; it must be a mask value from 1 to {MAX_LABEL}.")
    with terminal_progress() as progress:
        pairs, problems = find_mask_pairs(predicted, truth, progress)
        if csv:
            sources = [source for pair in pairs for source in (pair.predicted, pair.truth)]
            inputs = [*(source.path for source in sources), *(Path(each.path) for each in problems)]
            writer = OutputWriter(csv.parent, [csv], lambda _: sources_digest(sources), inputs, overwrite)
        cases, failures = evaluate_pairs(pairs, tolerance_mm, lesions, ignore_value, progress)
    problems += failures
    print_problems(
        [*(replace(each, case=case.pair.id) for case in cases for each in case.warnings), *problems]
    )
    if not cases:
        raise UserError(
            f"none of its masks could be scored against {truth}, as listed above.", path=predicted
        )
    if problems:
        note(f"Warning: the scores leave out the {len(problems):,} files or pairs listed above.")
    result, columns = evaluation_summary(cases, lesions), metric_columns(cases)
    result.update(tolerance_mm=tolerance_mm, problems=problems_json(problems))
    # A case with no label in either mask keeps a row.
    rows = [
        (case["id"], value, each)
        for case in result["cases"]
        for value, each in (case["labels"] or {None: {}}).items()
    ]
    if csv:
        cells = ([case, value, *map(each.get, ["name", *columns])] for case, value, each in rows)
        writer.write_csv(csv, ["case", "label", "name", *columns], cells)
    if json:
        print_json(result)
        return
    if len(cases) > 1:
        rows += [("Mean", value, means) for value, means in result["mean"].items()]
    _print(("Case", "Label"), [(case, value or "none", each) for case, value, each in rows], columns)
    _print_labels(result)
    if bins := [(value, each["bin"], each) for value, own in result["lesions"].items() for each in own]:
        print()
        _print(("Label", "Lesion volume"), bins, LESION_COLUMNS)


def _print_labels(result: dict[str, Any]) -> None:
    """Each label's name, and how it fared where the reference lacks it."""
    lines = []
    for value, means in result["mean"].items():
        sentences = [f"{means['name']}."] if means["name"] not in (None, f"Label {value}") else []
        if healthy := result["empty_references"].get(value):
            size = (
                f", of {number_text(healthy['mean_size'])} {healthy['unit']} on average"
                if healthy["mean_size"]
                else ""
            )
            sentences.append(
                f"False positives in {healthy['false_positives']:,} of {cases_text(healthy['cases'])} "
                f"with an empty reference{size}."
            )
        lines += [f"Label {value}: {' '.join(sentences)}"] if sentences else []
    if lines:
        print("", *lines, sep="\n")


def _print(
    titles: tuple[str, str],
    rows: Sequence[tuple[object, object, dict[str, Any]]],
    columns: dict[str, tuple[str, str]],
) -> None:
    def cells(scores: dict[str, Any]) -> list[str]:
        return [
            "-" if scores.get(key) is None else format(scores[key], layout)
            for key, (_, layout) in columns.items()
        ]

    header = [*titles, *(heading for heading, _ in columns.values())]
    print_table(header, ([first, second, *cells(scores)] for first, second, scores in rows))
