"""Lesion-wise scores by lesion volume and training size."""

from collections.abc import Callable, Iterator, Sequence

from engine.curves import Answer
from engine.metrics import BIN_NAMES, LesionTally, add_tallies, mean_of_defined
from engine.report import style
from engine.report.analyses.panels import (
    SIZE_AXIS,
    legend_below,
    number,
    panel_grid,
    plot_by_size,
    repeats_by_size,
    shades,
)
from engine.report.document import Block, Paragraph, Picture, Section, Table
from engine.report.figures import structures_figure
from engine.report.traces import trace_of
from engine.studies import Analysis, lesion_answers

# For each size, each run's tallies by bin.
Tallies = dict[int, list[list[LesionTally]]]

_RATES: dict[str, Callable[[LesionTally], float | None]] = {
    "Lesion-wise Dice": lambda tally: tally.dice,
    "True-positive rate": lambda tally: tally.true_positive_rate,
    "False-positive rate": lambda tally: tally.false_positive_rate,
}
_CURVES_PER_FIGURE = 4
_FEW_LESIONS = 10
_RULE = (
    "A lesion is a connected component of the mask. A true lesion is found if any predicted voxel lies in "
    "it, and its Dice is against all the predicted lesions that touch it, or 0 if it is missed. A predicted "
    "lesion is false if it shares no voxel with a true one. The true-positive rate is the share of true "
    "lesions found; the false-positive rate is the share of predicted lesions that are false, binned by "
    "their own volume."
)


def lesion_section(analysis: Analysis, label_index: int) -> Section:
    label = analysis.study.record.labels[label_index]
    tallies = {
        size: [
            [
                add_tallies(cases)
                for cases in zip(*(each.lesions for each in run.scores(label_index)), strict=True)
            ]
            for run in runs
        ]
        for size, runs in repeats_by_size(analysis).items()
    }
    counts = [tally.true for tally in tallies[max(tallies)][0]]
    answers = lesion_answers(analysis, label_index)
    name = f"lesions-{label.value}"
    blocks = [
        Paragraph(_RULE),
        _picture(name, tallies),
        *(_rate_table(title, tallies) for title in _RATES),
        _answer_table(answers, counts),
        *_curves(name, answers),
    ]
    return Section(f"Lesion-wise scores: {label.name}", blocks)


def _rates(title: str, runs: Sequence[Sequence[LesionTally]]) -> list[float | None]:
    """For each bin, the mean over repeats."""
    return [mean_of_defined(map(_RATES[title], repeats)) for repeats in zip(*runs, strict=True)]


def _picture(name: str, tallies: Tallies) -> Picture:
    figure, panels = panel_grid(len(_RATES), len(_RATES), 2.5)
    for axes, title in zip(panels, _RATES, strict=True):
        by_bin = zip(*(_rates(title, runs) for runs in tallies.values()), strict=True)
        for rates, colour, bin_name in zip(by_bin, shades(len(BIN_NAMES)), BIN_NAMES, strict=True):
            plot_by_size(axes, list(tallies), rates, colour, bin_name)
        style.label_axes(axes, SIZE_AXIS, title=title)
        axes.set_ylim(-0.04, 1.04)
    legend_below(figure, panels[0], 4)
    return Picture(name, figure, "Scores by lesion volume, over all the lesions of the test cases.")


def _rate_table(title: str, tallies: Tallies) -> Table:
    rows = [
        [f"{size:,}", *(number(rate, ".2f") for rate in _rates(title, runs))]
        for size, runs in tallies.items()
    ]
    return Table([SIZE_AXIS, *BIN_NAMES], rows, f"{title}. A dash means that the bin holds no lesion.")


def _answer_table(answers: Sequence[Answer], counts: Sequence[int]) -> Table:
    def sentence(answer: Answer, count: int) -> str:
        if not answer.ladder.points:
            return "The test cases have no lesion of this volume."
        is_doubtful = answer.curve is not None and count < _FEW_LESIONS
        return f"{answer.sentence} So few lesions make this unsure." if is_doubtful else answer.sentence

    rows = [
        [answer.ladder.name, f"{count:,}", sentence(answer, count)]
        for answer, count in zip(answers, counts, strict=True)
    ]
    caption = "The training cases needed for lesion-wise Dice to reach the study's target, bin by bin."
    return Table(["Volume", "Test lesions", "Cases needed"], rows, caption, text_columns=3)


def _curves(name: str, answers: Sequence[Answer]) -> Iterator[Block]:
    traces = [trace_of(each, each.ladder.name, style.ACCENT) for each in answers if each.curve]
    for part, start in enumerate(range(0, len(traces), _CURVES_PER_FIGURE), start=1):
        figure = structures_figure(traces[start : start + _CURVES_PER_FIGURE])
        caption = "Learning curves of lesion-wise Dice. The dashed line on grey is extrapolated."
        yield Picture(f"{name}-curves-{part}", figure, caption)
