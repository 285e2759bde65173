"""A cohort's evaluations as plain data: what `evaluate` prints, and writes as JSON and CSV."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from engine.core import texts
from engine.imaging import Grid
from engine.importing import label_key
from engine.metrics import BIN_NAMES, METRICS, LabelScores, add_tallies
from engine.prediction.evaluate import Evaluation

ScoreColumns = dict[str, tuple[str, str]]  # by JSON key: heading and number format

LESION_COLUMNS: ScoreColumns = {
    "true": ("True", "d"),
    "predicted": ("Predicted", "d"),
    "dice": ("Dice", ".3f"),
    "true_positive_rate": ("True-positive rate", ".3f"),
    "false_positive_rate": ("False-positive rate", ".3f"),
}


def metric_columns(cases: Sequence[Evaluation]) -> ScoreColumns:
    """A column for each metric, in each unit in which it was measured."""
    grids = {(case.grid.is_picture, case.grid.calibrated): case.grid for case in cases}.values()
    return {
        _key_on(key, grid): (metric.title_on(grid), metric.format_on(grid))
        for key, metric in METRICS.items()
        for grid in grids
    }


def evaluation_summary(cases: Sequence[Evaluation], lesion_values: Sequence[int]) -> dict[str, Any]:
    """Each case's scores, their means, the false positives on healthy cases, and the lesion bins."""
    values = sorted({value for case in cases for value in case.labels})
    names = {value: case.names[value] for case in cases for value in case.names}
    holding = {value: [case for case in cases if value in case.labels] for value in values}
    return {
        "cases": [
            {
                "id": case.pair.id,
                "predicted": str(case.pair.predicted.path),
                "truth": str(case.pair.truth.path),
                "labels": {
                    value: {"name": case.names.get(value)}
                    | dict.fromkeys(METRICS)
                    | _keyed(scores, case.grid)
                    for value, scores in case.labels.items()
                },
                "warnings": texts(case.warnings),
            }
            for case in cases
        ],
        "mean": {value: {"name": names.get(value)} | _means(holding[value], value) for value in values},
        "empty_references": {
            value: found
            for value in values
            if (found := _false_positives(cases, value, names.get(value, "")))
        },
        "lesions": {
            value: _bins([case.labels[value] for case in holding.get(value, [])]) for value in lesion_values
        },
    }


def _key_on(key: str, grid: Grid) -> str:
    """A metric's key on this grid, where a millimetre may be only a pixel."""
    stated, unit = METRICS[key].unit, METRICS[key].unit_on(grid)
    return key if unit == stated else f"{key.removesuffix(f'_{stated}')}_{unit.replace('²', '2')}"


def _keyed(scores: LabelScores, grid: Grid) -> dict[str, float | None]:
    return {_key_on(key, grid): score for key, score in scores.metrics.items()}


def _means(cases: Sequence[Evaluation], value: int) -> dict[str, float | None]:
    means: dict[str, float | None] = dict.fromkeys(METRICS)
    for key, metric in METRICS.items():
        by_unit = defaultdict(list)
        for case in cases:
            by_unit[_key_on(key, case.grid)].append(case.labels[value].metrics[key])
        means |= {own_key: metric.pool(scores) for own_key, scores in by_unit.items()}
    return means


def _false_positives(cases: Sequence[Evaluation], value: int, name: str) -> dict[str, Any] | None:
    """How a label fared in the cases whose reference was drawn whole, and lacks it."""
    healthy = [
        case
        for case in cases
        if not case.is_partly_drawn
        and (case.drawn is None or value in case.labels or label_key(name) in case.drawn)
        and (value not in case.labels or not case.labels[value].metrics["truth_ml"])
    ]
    if not healthy:
        return None
    wrong = [case for case in healthy if value in case.labels]
    units = {case.grid.size_unit for case in healthy}
    sizes = [case.labels[value].metrics["predicted_ml"] or 0 for case in wrong]
    return {
        "cases": len(healthy),
        "false_positives": len(wrong),
        "false_positive_rate": len(wrong) / len(healthy),
        "false_positive_cases": [case.pair.id for case in wrong],
        "mean_size": fmean(sizes) if sizes and len(units) == 1 else None,
        "unit": units.pop() if len(units) == 1 else None,
    }


def _bins(scores: Sequence[LabelScores]) -> list[dict[str, Any]]:
    tallies = (add_tallies(each.lesions[index] for each in scores) for index in range(len(BIN_NAMES)))
    return [
        {"bin": name} | {key: getattr(tally, key) for key in LESION_COLUMNS}
        for name, tally in zip(BIN_NAMES, tallies, strict=True)
    ]
