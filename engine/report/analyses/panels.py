"""What the analyses' figures and tables share."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from engine.report import style
from engine.report.traces import size_ticks
from engine.studies import Analysis, MeasuredRun, pooled_results

SIZE_AXIS = "Training cases"


def repeats_by_size(analysis: Analysis) -> dict[int, list[MeasuredRun]]:
    """Each size's repeats. The folds of a repeat are merged, and a repeat that lacks one is left out."""
    cases = {each.run: each.cases for each in analysis.runs}
    repeats = defaultdict(list)
    for pooled in pooled_results(analysis.study, [(each.run, each.result) for each in analysis.runs]):
        merged = {case: row for run in pooled.runs for case, row in cases[run].items()}
        no_history = np.zeros((0, 2), np.float32)
        repeats[pooled.size].append(MeasuredRun(pooled.runs[0], pooled.result, merged, no_history))
    return dict(repeats)


def panel_grid(count: int, columns: int, row_height_in: float) -> tuple[Figure, list[Axes]]:
    """A figure with exactly `count` panels, and those panels."""
    rows = math.ceil(count / columns)
    figure, panels = style.new_figure(row_height_in * rows + 0.3, rows, columns)
    for axes in panels[count:]:
        axes.remove()
    return figure, panels[:count]


def plot_by_size(
    axes: Axes, sizes: Sequence[int], values: Iterable[float | None], colour: str, name: str
) -> None:
    """Plots one line against the training size. An undefined value leaves a gap."""
    points = np.array(list(values), float)
    axes.plot(sizes, points, "o-", color=colour, markersize=3.5, linewidth=1.3, label=style.literal(name))
    limits = (sizes[0] / 1.25, sizes[-1] * 1.25)
    style.size_axis(axes, size_ticks(list(sizes), (sizes[0], sizes[-1]), 6) if sizes[1:] else sizes)
    axes.set_xlim(limits)


def legend_below(figure: Figure, axes: Axes, columns: int) -> None:
    lines = axes.get_lines()
    names = [textwrap.shorten(str(line.get_label()), 60) for line in lines]
    figure.legend(
        lines, names, loc="outside lower center", ncols=columns, fontsize=style.FONT_PT - 1, frameon=False
    )


def shades(count: int) -> list[str]:
    """Colours from light to dark, for things in order."""
    return [to_hex(colormaps["viridis"](share)) for share in np.linspace(0.05, 0.88, count)[::-1]]


def number(value: float | None, layout: str = ".3f") -> str:
    """A formatted number, or a dash for None."""
    return "–" if value is None else format(value, layout)
