"""Learning curves as figures for paper."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from engine.core import UserError
from engine.curves import Backtest, hardest, headline
from engine.report import style
from engine.report.traces import Trace, score_limits, size_limits, size_ticks, trace_of
from engine.storage import OutputWriter
from engine.studies import Study, study_answers

_SENTENCE_WIDTH = 82
_SIZE_AXIS = "Training cases"


def save_curve_picture(study: Study, path: Path, overwrite: bool = False) -> None:
    """Writes the hardest structure's curve under its answer, as PNG or SVG."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("png", "svg"):
        raise UserError("a picture's file name must end in .png or .svg.", path=path)
    answers = study_answers(study, study.results())[-len(study.record.labels) :]
    answer = answers[hardest(answers)]
    figure = curve_figure(trace_of(answer, answer.ladder.name, style.ACCENT), height_in=4.3)
    sentence = style.literal(textwrap.fill(headline(answers), _SENTENCE_WIDTH))
    figure.suptitle(sentence, x=0.01, ha="left", fontsize=9.5, fontweight="bold", color=style.INK)
    OutputWriter(path.parent, [path], str(study.record.created), overwrite=overwrite).write_bytes(
        path, style.figure_bytes(figure, kind)
    )


def curve_figure(trace: Trace, height_in: float = 3.8) -> Figure:
    """One learning curve with its points, forecast and target."""
    figure, (axes,) = style.new_figure(height_in)
    _draw_answer(axes, trace, most_ticks=14)
    style.label_axes(axes, _SIZE_AXIS, _score_axis(trace))
    if trace.trained_sizes:  # below the plot, where it can hide no point and no target
        figure.legend(loc="outside lower center", ncols=3, fontsize=style.FONT_PT - 1, frameon=False)
    return figure


def structures_figure(traces: Sequence[Trace]) -> Figure:
    """A figure with a panel for each curve, two abreast."""
    rows = math.ceil(len(traces) / 2)
    figure, panels = style.new_figure(2.3 * rows, rows, 2)
    for axes, trace in zip(panels, traces, strict=False):
        _draw_answer(axes, trace, most_ticks=7)
        style.label_axes(axes, _SIZE_AXIS, textwrap.fill(trace.measure.title, 26), trace.short_name)
    for axes in panels[len(traces) :]:
        axes.set_visible(False)
    return figure


def sites_figure(whole: Trace, sites: Sequence[Trace]) -> Figure:
    """Each site's measured scores, beside those of all test cases together."""
    figure, (axes,) = style.new_figure(3.0)
    for trace in (whole, *sites):
        ladder = trace.answer.ladder
        ink, width = (style.INK, 2) if trace is whole else (style.on_paper(trace.colour), 1.2)
        name = "All sites" if trace is whole else style.literal(f"Site {trace.short_name}")
        axes.plot(ladder.usable_sizes, ladder.usable_scores, "o-", color=ink, lw=width, ms=4, label=name)
    sizes = list(whole.trained_sizes)
    style.size_axis(axes, size_ticks(sizes, (min(sizes) / 1.25, max(sizes) * 1.25), 14))
    style.label_axes(axes, "Training cases, from all sites", _score_axis(whole))
    figure.legend(loc="outside right upper", fontsize=style.FONT_PT - 1, frameon=False)
    return figure


def backtest_figure(trace: Trace, backtest: Backtest) -> Figure:
    """The forecast from the smaller sizes, against the scores measured at the larger ones."""
    figure, (axes,) = style.new_figure(2.7)
    seen, hidden = backtest.curve.ladder.usable, backtest.comparisons
    line = backtest.curve.plot_sizes(hidden[-1].observed.size / backtest.curve.largest)
    axes.plot(line, backtest.curve.score(line), color=trace.colour, linewidth=1.2, linestyle=(0, (4, 3)))
    sizes, scores = [point.size for point in seen], [point.score for point in seen]
    axes.plot(sizes, scores, "o", color=trace.colour, markersize=5, label="Sizes that the forecast saw")
    for rank, each in enumerate(hidden):
        observed = each.observed
        for size, score, span, marker, colour, name in (
            (observed.size / 1.02, each.predicted, (each.low, each.high), "D", trace.colour, "Forecast"),
            (observed.size * 1.02, observed.score, observed.interval, "o", style.INK, "Measured"),
        ):
            if span and None not in span:
                axes.plot([size, size], np.array(span), color=colour, linewidth=1.1, marker="_")
            label = None if rank else name
            axes.plot(size, score, marker, color=colour, markerfacecolor="white", markersize=5, label=label)
    sizes += [each.observed.size for each in hidden]
    style.size_axis(axes, size_ticks(sizes, (sizes[0], sizes[-1]), 14))
    style.label_axes(axes, _SIZE_AXIS, _score_axis(trace))
    style.add_legend(axes)
    return figure


def _score_axis(trace: Trace) -> str:
    return textwrap.fill(f"{trace.measure.title} on the test cases", 40)


def _draw_answer(axes: Axes, trace: Trace, most_ticks: int) -> None:
    sizes = size_limits([trace])
    _draw_points(axes, trace)
    _draw_curve(axes, trace, sizes[1])
    axes.set_ylim(score_limits([trace], trace.answer.target, sizes[1]))
    _draw_target(axes, trace, sizes)
    if trace.ceiling is not None:
        name = f"Second reader {trace.ceiling:.3f}"
        axes.axhline(trace.ceiling, color=style.MUTED, linewidth=1.1, linestyle=":", label=name)
    style.size_axis(axes, size_ticks(list(trace.trained_sizes), sizes, most_ticks))
    axes.set_xlim(sizes)


def _draw_points(axes: Axes, trace: Trace) -> None:
    ladder, colour = trace.answer.ladder, trace.colour
    repeated = len(trace.runs) > len(ladder.usable)
    if repeated:
        runs = np.array(trace.runs)
        axes.scatter(runs[:, 0], runs[:, 1], s=9, color=colour, alpha=0.45, linewidths=0, zorder=3)
    if ladder.usable:
        axes.errorbar(
            ladder.usable_sizes,
            ladder.usable_scores,
            [point.run_sd or 0 for point in ladder.usable] if repeated else None,
            fmt="o",
            color=colour,
            markersize=5.5,
            markeredgecolor="white",
            markeredgewidth=0.8,
            elinewidth=1,
            zorder=4,
            label="Measured: mean ± SD of repeats" if repeated else "Measured",
        )
    if trace.chosen_runs:
        name = "Cases picked by a model, not fitted"
        axes.plot(*np.transpose(trace.chosen_runs), "s", color=colour, fillstyle="none", label=name)
    for sizes, marker, name in (
        (ladder.collapsed_sizes, "v", "Collapsed, not fitted"),
        (trace.unscored_sizes, "x", "Run without a score"),
    ):
        if sizes:
            floor = axes.get_xaxis_transform()
            axes.plot(sizes, [0.03] * len(sizes), marker, color=style.FAILED, transform=floor, label=name)


def _draw_curve(axes: Axes, trace: Trace, largest_shown: float) -> None:
    curve, colour = trace.answer.curve, trace.colour
    if curve is None:
        return
    for band, dashes, alpha, name in (
        (trace.fitted, "-", 0.2, f"Fit, {curve.level:.0%} band"),
        (trace.forecast, (0, (4, 3)), 0.1, "Extrapolation"),
    ):
        if band:
            axes.plot(band.sizes, band.score, color=colour, linewidth=1.6, linestyle=dashes, label=name)
            if band.low is not None and band.high is not None:
                axes.fill_between(band.sizes, band.low, band.high, color=colour, alpha=alpha, linewidth=0)
    if trace.forecast:
        axes.axvspan(curve.largest, largest_shown, color=style.GRID, alpha=0.4, linewidth=0, zorder=0)


def _draw_target(axes: Axes, trace: Trace, limits: tuple[float, float]) -> None:
    target, size = trace.answer.target, trace.answer.required.size
    if target is None:
        return
    axes.axhline(
        target, color=style.TARGET, linewidth=0.9, label=f"Target {trace.measure.target_text(target)}"
    )
    if (span := trace.required_span) and trace.answer.curve:
        name = f"Cases needed, {trace.answer.curve.level:.0%} range"
        axes.hlines(target, span.low, span.high, color=style.TARGET, linewidth=5, alpha=0.4, label=name)
        for end, is_open, marker in ((span.low, span.open_low, "<"), (span.high, span.open_high, ">")):
            marker = marker if is_open else "|"
            axes.plot(end, target, marker, color=style.TARGET, markersize=7, clip_on=False)
    if size:
        axes.plot(size, target, "D", color=style.TARGET, markeredgecolor="white", markersize=7, zorder=5)
        position = math.log(size / limits[0]) / math.log(limits[1] / limits[0])
        side = "right" if position > 0.75 else "left"
        # On the side that the curve has left, if there is room.
        low, high = axes.get_ylim()
        offset = (0, -15 if trace.measure.higher_is_better and target - low > 0.15 * (high - low) else 8)
        label = axes.annotate(trace.required_text, (size, target), offset, textcoords="offset points")
        label.set(ha=side, color=style.TARGET, fontsize=style.FONT_PT, fontweight="bold")
