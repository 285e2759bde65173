"""The `evaluate` command."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.cli.output import note, print_json, print_problems, print_table, problems_json, terminal_progress
from engine.core import Notice, UserError, texts

if TYPE_CHECKING:
    from engine.metrics import LabelScores
    from engine.prediction import Evaluation, MaskPair

# JSON key: heading and number format.
_LESION_COLUMNS = {
    "true": ("True", "d"),
    "predicted": ("Predicted", "d"),
    "dice": ("Dice", ".3f"),
    "true_positive_rate": ("True-positive rate", ".3f"),
    "false_positive_rate": ("False-positive rate", ".3f"),
}


def evaluate(
    predicted: Path,
    truth: Path,
    /,
    *,
    tolerance_mm: float = 2.0,
    lesions: tuple[int, ...] = (),
    csv: Path | None = None,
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
        How near the other surface counts as right, for surface Dice.
    lesions
        A label to score lesion by lesion too, in seven bins of volume. Repeat it for several.
    csv
        Also write the scores to this table.
    json
        Print one JSON object.
    """
    from engine.core import parallel_map
    from engine.metrics import METRICS
    from engine.prediction import evaluate_pair, find_mask_pairs
    from engine.storage import OutputWriter

    if not 0 <= tolerance_mm < math.inf:
        raise UserError(f"--tolerance-mm is {tolerance_mm}; it must be a distance of 0 or more.")

    def attempt(pair: "MaskPair") -> "Evaluation | Notice":
        try:
            return evaluate_pair(pair, tolerance_mm, lesions)
        except UserError as error:
            if len(pairs) == 1:
                raise
            return error.about(pair.predicted.path)

    cases: list[Evaluation] = []
    with terminal_progress() as progress:
        pairs, problems = find_mask_pairs(predicted, truth, progress)
        for done, outcome in enumerate(parallel_map(attempt, pairs), start=1):
            progress(done, len(pairs), "Comparing the masks")
            if isinstance(outcome, Notice):
                problems.append(outcome)
            else:
                cases.append(outcome)
    print_problems(
        [*(replace(each, case=case.pair.id) for case in cases for each in case.warnings), *problems]
    )
    if not cases:
        raise UserError(
            f"none of its masks could be scored against {truth}, as listed above.", path=predicted
        )
    if problems:
        note(f"Warning: the scores leave out the {len(problems):,} files or pairs listed above.")
    result = _result(cases, lesions)
    result.update(tolerance_mm=tolerance_mm, problems=problems_json(problems))
    rows = [(case["id"], value, each) for case in result["cases"] for value, each in case["labels"].items()]
    if csv:
        writer = OutputWriter([csv], replaceable=[csv], inputs=[predicted, truth])
        cells = ([case, value, each["name"], *map(each.get, METRICS)] for case, value, each in rows)
        writer.write_csv(csv, ["case", "label", "name", *METRICS], cells)
    if json:
        print_json(result)
        return
    if len(cases) > 1:
        rows += [("Mean", value, means) for value, means in result["mean"].items()]
    _print(
        ("Case", "Label"),
        rows,
        {key: (metric.title, metric.number_format) for key, metric in METRICS.items()},
    )
    if bins := [(value, each["bin"], each) for value, own in result["lesions"].items() for each in own]:
        print()
        _print(("Label", "Lesion volume"), bins, _LESION_COLUMNS)


def _result(cases: Sequence["Evaluation"], lesion_values: Sequence[int]) -> dict[str, Any]:
    from engine.metrics import BIN_NAMES, METRICS, add_tallies, pooled

    def fields(source: object, columns: dict[str, tuple[str, str]]) -> dict[str, Any]:
        return {key: getattr(source, key) for key in columns}

    def bins(scores: Sequence["LabelScores"]) -> list[dict[str, Any]]:
        return [
            {"bin": name} | fields(add_tallies(each.lesions[index] for each in scores), _LESION_COLUMNS)
            for index, name in enumerate(BIN_NAMES)
        ]

    values = sorted({value for case in cases for value in case.labels})
    by_value = {value: [case.labels[value] for case in cases if value in case.labels] for value in values}
    return {
        "cases": [
            {
                "id": case.pair.id,
                "predicted": str(case.pair.predicted.path),
                "truth": str(case.pair.truth.path),
                "labels": {
                    value: {"name": case.names.get(value)} | scores.metrics
                    for value, scores in case.labels.items()
                },
                "warnings": texts(case.warnings),
            }
            for case in cases
        ],
        "mean": {value: {key: pooled(key, scores) for key in METRICS} for value, scores in by_value.items()},
        "lesions": {value: bins(by_value.get(value, [])) for value in lesion_values},
    }


def _print(
    titles: tuple[str, str],
    rows: Sequence[tuple[object, object, dict[str, Any]]],
    columns: dict[str, tuple[str, str]],
) -> None:
    def cells(scores: dict[str, Any]) -> list[str]:
        return [
            "-" if scores[key] is None else format(scores[key], layout)
            for key, (_, layout) in columns.items()
        ]

    header = [*titles, *(heading for heading, _ in columns.values())]
    print_table(header, ([first, second, *cells(scores)] for first, second, scores in rows))
