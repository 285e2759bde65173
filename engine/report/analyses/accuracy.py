"""Overlap, boundary distance and volume error, by size and label."""

from collections.abc import Callable, Sequence

from engine.metrics import DEFAULT_TOLERANCE_MM, LabelScores, mean_of_defined
from engine.report import style
from engine.report.analyses.panels import SIZE_AXIS, legend_below, number, panel_grid, plot_by_size
from engine.report.document import Paragraph, Picture, Section, Table
from engine.report.scores import scores_by_size
from engine.studies import Analysis, MeasuredRun

Measure = Callable[[LabelScores], float | None]


def _unsigned_percent(scores: LabelScores) -> float | None:
    percent = scores.volume_error_percent
    return None if percent is None else abs(percent)


# Each with its number format.
_MEASURES: dict[str, tuple[Measure, str]] = {
    "HD95 (mm)": (lambda scores: scores.hd95_mm, ".1f"),
    "Surface Dice": (lambda scores: scores.surface_dice, ".3f"),
    "Volume error (%)": (_unsigned_percent, ".1f"),
    "Volume bias (ml)": (lambda scores: scores.volume_error_ml, "+.2f"),
}


def accuracy_section(analysis: Analysis) -> Section:
    explanation = Paragraph(
        "HD95 is the distance within which 95% of either surface lies from the other. Surface Dice is the "
        f"share of both surfaces that lies within {DEFAULT_TOLERANCE_MM:g} mm of the other. The volume error "
        "has no sign; the bias is predicted minus true. Each is a mean over cases, and then over repeats."
    )
    tables = [_table(analysis, index) for index in range(len(analysis.study.record.labels))]
    return Section("Overlap, boundaries and volume", [explanation, _picture(analysis), *tables])


def _mean(runs: Sequence[MeasuredRun], label_index: int, measure: Measure) -> float | None:
    return mean_of_defined(mean_of_defined(map(measure, run.scores(label_index))) for run in runs)


def _picture(analysis: Analysis) -> Picture:
    by_size, labels = analysis.by_size, analysis.study.record.labels
    shown: dict[str, Measure] = {"Dice": lambda scores: scores.dice}
    shown |= {name: measure for name, (measure, _) in list(_MEASURES.items())[:3]}
    figure, panels = panel_grid(len(shown), 2, 1.9)
    for axes, (name, measure) in zip(panels, shown.items(), strict=True):
        for index, label in enumerate(labels):
            means = (_mean(runs, index, measure) for runs in by_size.values())
            plot_by_size(axes, list(by_size), means, style.on_paper(label.colour), label.name)
        style.label_axes(axes, SIZE_AXIS, title=name)
        if "Dice" not in name:
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    legend_below(figure, panels[0], 4)
    return Picture("measures", figure, "Four measures of accuracy against the number of training cases.")


def _table(analysis: Analysis, label_index: int) -> Table:
    results = [(each.run, each.result) for each in analysis.runs]
    by_size = analysis.by_size
    rows = [
        [
            f"{dice.size:,}",
            *map(number, (dice.mean, dice.case_sd, dice.repeat_sd)),
            *(
                number(_mean(by_size[dice.size], label_index, measure), layout)
                for measure, layout in _MEASURES.values()
            ),
        ]
        for dice in scores_by_size(analysis.study, results, label_index)
    ]
    caption = f"{analysis.study.record.labels[label_index].name}."
    scores = [each for run in analysis.runs for each in run.scores(label_index)]
    if lopsided := sum(each.hd95_mm is None and each.dice is not None for each in scores):
        caption += (
            f" In {lopsided:,} of {len(scores):,} results, only the mask or only the prediction has it. "
            "These score 0 on both kinds of Dice but have no HD95, so the HD95 shown is too good."
        )
    return Table([SIZE_AXIS, "Dice", "SD over cases", "SD over repeats", *_MEASURES], rows, caption)
