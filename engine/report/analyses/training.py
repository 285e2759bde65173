"""Training curves, and how steady training was."""

import numpy as np
from numpy.typing import NDArray

from engine.core import cases_text
from engine.metrics import mean_of_defined
from engine.report import style
from engine.report.analyses.panels import SIZE_AXIS, legend_below, number, panel_grid, shades
from engine.report.document import Picture, Section, Table
from engine.studies import Analysis

History = NDArray[np.float32]

_LOSS, _DICE = 0, 1
_MAX_POINTS = 60


def training_section(analysis: Analysis) -> Section:
    histories = {
        size: kept
        for size, runs in analysis.by_size.items()
        if (kept := [run.history for run in runs if len(run.history)])
    }
    return Section("Training", [_picture(histories), _table(histories)] if histories else [])


def _picture(histories: dict[int, list[History]]) -> Picture:
    figure, panels = panel_grid(2, 2, 2.5)
    for axes, column, title in zip(panels, (_DICE, _LOSS), ("Training Dice", "Loss"), strict=True):
        for (size, repeats), colour in zip(histories.items(), shades(len(histories)), strict=True):
            values = np.mean([history[:, column] for history in repeats], axis=0)
            spans = np.array_split(np.arange(len(values)), min(_MAX_POINTS, len(values)))
            steps, means = [span.mean() + 1 for span in spans], [values[span].mean() for span in spans]
            axes.plot(steps, means, color=colour, linewidth=1.2, label=cases_text(size))
        style.label_axes(axes, "Steps", title=title)
    legend_below(figure, panels[0], 6)
    caption = "Soft Dice and loss on the training batches, averaged over repeats and neighbouring steps."
    return Picture("training", figure, caption)


def _table(histories: dict[int, list[History]]) -> Table:
    rows = []
    for size, repeats in histories.items():
        whole = [history[:, _DICE] for history in repeats]
        late = [dice[len(dice) // 2 :] for dice in whole]
        rows.append(
            [
                f"{size:,}",
                f"{len(whole[0]):,}",
                number(mean_of_defined(float(dice.mean()) for dice in late)),
                *(
                    number(mean_of_defined(float(dice.var()) for dice in part), ".4f")
                    for part in (whole, late)
                ),
            ]
        )
    header = [
        SIZE_AXIS,
        "Steps",
        "Training Dice, second half",
        "Variance, whole run",
        "Variance, second half",
    ]
    caption = (
        "Stability, as the variance of the training Dice from step to step. Over the whole run it also "
        "grows with slow learning; over the second half it shows only how unsettled training stayed."
    )
    return Table(header, rows, caption)
