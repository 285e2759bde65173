"""Overlap, boundary distance and volume error, by size and label."""

from collections.abc import Sequence

import numpy as np

from engine.metrics import METRICS, Metric, mean_of_defined, pooled
from engine.report import style
from engine.report.analyses.panels import (
    SIZE_AXIS,
    legend_below,
    number,
    panel_grid,
    plot_by_size,
    repeats_by_size,
)
from engine.report.document import Paragraph, Picture, Section, Table
from engine.report.scores import scores_by_size
from engine.studies import Analysis, MeasuredRun, healthy_cases


def accuracy_section(analysis: Analysis) -> Section:
    words = {"size": analysis.size_word, "length": analysis.grid.length_unit}
    definitions = (metric.definition.format(**words) for metric in _scores().values() if metric.definition)
    explanation = Paragraph(" ".join([*definitions, "Each is a mean over cases, and then over repeats."]))
    tables = [_table(analysis, index) for index in range(len(analysis.study.record.labels))]
    return Section(
        f"Overlap, boundaries and {analysis.size_word}", [explanation, _picture(analysis), *tables]
    )


def false_positive_section(analysis: Analysis) -> Section:
    """For each structure that some test cases lack: how often it was predicted in them, by size."""
    study, by_size, columns = analysis.study, repeats_by_size(analysis), {}
    for index, label in enumerate(study.record.labels):
        totals = [
            np.sum([healthy_cases(study, run.result, index) for run in runs], axis=0)
            for runs in by_size.values()
        ]
        if any(cases for cases, _ in totals):
            columns[label.name] = [f"{found:,} of {cases:,}" for cases, found in totals]
    rows = [[f"{size:,}", *cells] for size, *cells in zip(by_size, *columns.values(), strict=True)]
    caption = "Test cases that lack a structure but in which it was predicted, added up over the repeats."
    return Section(
        "False positives in healthy cases", [Table([SIZE_AXIS, *columns], rows, caption)] if columns else []
    )


def _scores() -> dict[str, Metric]:
    """The metrics that can be better or worse."""
    return {key: metric for key, metric in METRICS.items() if metric.better}


def _mean(runs: Sequence[MeasuredRun], label_index: int, key: str) -> float | None:
    return mean_of_defined(pooled(key, run.scores(label_index)) for run in runs)


def _picture(analysis: Analysis) -> Picture:
    by_size, labels = repeats_by_size(analysis), analysis.study.record.labels
    shown = {key: metric for key, metric in METRICS.items() if metric.better in ("higher", "lower")}
    figure, panels = panel_grid(len(shown), 2, 1.9)
    for axes, (key, metric) in zip(panels, shown.items(), strict=True):
        for index, label in enumerate(labels):
            means = (_mean(runs, index, key) for runs in by_size.values())
            plot_by_size(axes, list(by_size), means, style.on_paper(label.colour), label.name)
        style.label_axes(axes, SIZE_AXIS, title=metric.title_on(analysis.grid))
        if metric.better == "lower":
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    legend_below(figure, panels[0], 4)
    return Picture("measures", figure, "Measures of accuracy against the number of training cases.")


def _table(analysis: Analysis, label_index: int) -> Table:
    results = [(each.run, each.result) for each in analysis.runs]
    by_size, others = (
        repeats_by_size(analysis),
        {key: metric for key, metric in _scores().items() if key != "dice"},
    )
    rows = [
        [
            f"{dice.size:,}",
            *map(number, (dice.mean, dice.case_sd, dice.repeat_sd)),
            *(
                number(_mean(by_size[dice.size], label_index, key), metric.format_on(analysis.grid))
                for key, metric in others.items()
            ),
        ]
        for dice in scores_by_size(analysis.study, results, label_index)
    ]
    caption = f"{analysis.study.record.labels[label_index].name}."
    scores = [each.metrics for run in analysis.runs for each in run.scores(label_index)]
    if partial := sum(each["truth_ml"] is None and each["dice"] is not None for each in scores):
        caption += f" In {partial:,} of {len(scores):,} results it was only partly drawn, so has only a Dice."
    if lopsided := sum(each["hd95_mm"] is None and each["surface_dice"] is not None for each in scores):
        caption += (
            f" In {lopsided:,} of {len(scores):,} results, only the mask or only the prediction has it. "
            "These score 0 on both kinds of Dice but have no HD95, so the HD95 shown is too good."
        )
    return Table(
        [
            SIZE_AXIS,
            "Dice",
            "SD over cases",
            "SD over repeats",
            *(metric.title_on(analysis.grid) for metric in others.values()),
        ],
        rows,
        caption,
    )
