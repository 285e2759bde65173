"""Predicted against reference volume."""

from collections.abc import Sequence
from statistics import StatisticsError, correlation

from engine.core import cases_text
from engine.metrics import LabelScores, mean_of_defined
from engine.report import style
from engine.report.analyses.panels import number, panel_grid, repeats_by_size
from engine.report.document import Picture, Section
from engine.studies import Analysis, MeasuredRun

_COLUMNS = 4
# Any two points lie on a line.
_MIN_CASES = 3


def volume_section(analysis: Analysis) -> Section:
    labels, by_size = analysis.study.record.labels, repeats_by_size(analysis)
    measured = (
        index
        for index in range(len(labels))
        if all(_volumes_ml(run.scores(index))[0] for runs in by_size.values() for run in runs)
    )
    return Section(
        f"Predicted against true {analysis.size_word}", [_picture(analysis, index) for index in measured]
    )


def volume_correlation(runs: Sequence[MeasuredRun], label_index: int) -> float | None:
    """Pearson's r over the cases of each run, averaged over the runs."""

    def of_run(run: MeasuredRun) -> float | None:
        references, predictions = _volumes_ml(run.scores(label_index))
        try:
            r = correlation(references, predictions)
        except StatisticsError:  # one side is the same in every case
            return None
        return r if len(references) >= _MIN_CASES else None

    return mean_of_defined(map(of_run, runs))


def _picture(analysis: Analysis, label_index: int) -> Picture:
    label, by_size = analysis.study.record.labels[label_index], repeats_by_size(analysis)
    columns = 3 if len(by_size) in (1, 2, 3, 5, 6, 9) else _COLUMNS
    figure, panels = panel_grid(len(by_size), columns, style.WIDTH_IN / columns * 0.85)
    for axes, (size, runs) in zip(panels, by_size.items(), strict=True):
        scores = [each for run in runs for each in run.scores(label_index)]
        references, predictions = _volumes_ml(scores)
        low, high = min(*references, *predictions), max(*references, *predictions)
        axes.plot([low, high], [low, high], color=style.MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
        axes.scatter(
            references, predictions, s=12, color=style.on_paper(label.colour), alpha=0.7, linewidths=0
        )
        axes.locator_params(nbins=4)
        r = number(volume_correlation(runs, label_index), ".2f")
        style.label_axes(axes, title=f"{cases_text(size)}, r = {r}")
    word, unit = analysis.size_word, analysis.grid.size_unit
    lettering = {"fontsize": style.FONT_PT, "color": style.INK}
    figure.supxlabel(style.literal(f"True {word} of {label.name} ({unit})"), **lettering)
    figure.supylabel(f"Predicted {word} ({unit})", **lettering)
    caption = (
        f"{label.name}, by the number of training cases. Each dot is one test case in one run; the "
        "dashed line is perfect agreement. Pearson's r is the mean over repeats, and does not show a bias."
    )
    return Picture(f"volumes-{label.value}", figure, caption)


def _volumes_ml(scores: Sequence[LabelScores]) -> list[list[float]]:
    """The reference volumes, and the predicted ones, of the structures that were drawn whole."""
    return [
        [ml for each in scores if (ml := each.metrics[key]) is not None]
        for key in ("truth_ml", "predicted_ml")
    ]
