"""Fits a study or a table as the user has chosen. All of it runs off the GUI thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle

from engine.curves import PLATEAU_GAIN, Answer, Backtest, Ladder, Method, answer_from, backtest_first, bill_of
from engine.project import default_colour
from engine.report import Trace, trace_of
from engine.studies import Study, TrainingLength, stock_of, study_answers, training_length_sentence
from gui.common.theme import ACCENT
from gui.curve.watching import StudiesState

# More curves than this cannot be told apart in one plot.
MAX_DRAWN = 8
_OVERLAY_COLOURS = ("#f27cff", "#2ee6d6", "#e3e7ee", "#b6e34b")


@dataclass(frozen=True, slots=True)
class Choices:
    """What the user has set in the curve's controls."""

    target: float | None = None
    focus: int = 0  # which series the answer and the side panel speak of
    draw_all: bool = False
    method: Method = "auto"
    plateau_gain: float = PLATEAU_GAIN
    first_sizes: int | None = None


@dataclass(frozen=True, slots=True)
class FitResults:
    """Everything that the plot and its panels show, for one set of choices."""

    traces: list[Trace]  # to draw; the first is in focus
    others: list[Trace]  # whose answers are listed under the first one's
    # The forecast from the first sizes alone, if that was asked for and can be made.
    holdout: Backtest | None = None
    planned_sizes: tuple[int, ...] = ()
    labelling: str | None = None
    training_length: str | None = None
    training_length_figure: str = ""
    remarks: list[str] = field(default_factory=list)


def series_names(study: Study) -> list[str]:
    """The names of a study's curves: one for each structure, after their mean if there are several."""
    names = [label.name for label in study.record.labels]
    return ["Mean of the structures", *names] if len(names) > 1 else names


def fit_study(shown: StudiesState, study: Study, choices: Choices) -> FitResults:
    """Fits the study's curves, and those of the studies that are drawn over it."""

    def answers_of(each: Study) -> list[Answer]:
        results = shown.results[each.name]
        return study_answers(each, results, choices.target, choices.method, choices.plateau_gain)

    record, answers = study.record, answers_of(study)
    colours = [ACCENT, *(label.colour for label in record.labels)]
    series = [Trace(each.ladder.name, colour, each) for each, colour in zip(answers, colours, strict=False)]
    fit = _fit_results(series, choices)
    focus = fit.traces[0]

    overlays, remarks = [], []
    compared = [each for each in shown.studies if each is not study and each.name in shown.results]
    for other, colour in zip(compared, cycle(_OVERLAY_COLOURS)):
        theirs = answers_of(other)
        match = [each for each in theirs if each.ladder.name == focus.name] if choices.focus else theirs
        if not match:
            remarks.append(f"{other.name} has no structure named {focus.name}, so it is not drawn.")
            continue
        overlays.append(trace_of(match[0], other.name, colour))
        if other.record.split.test != record.split.test:
            remarks.append(f"{other.name} has other test cases, which alone may shift its curve.")
        if not choices.focus and other.record.label_values != record.label_values:
            remarks.append(f"{other.name} scores other structures, so its curve is not comparable.")
    return replace(
        fit,
        traces=[*fit.traces, *overlays],
        others=[*fit.others, *overlays],
        planned_sizes=record.sizes,
        labelling=bill_of([focus.answer], stock_of(study, shown.cases or ())).sentence,
        training_length=training_length_sentence(record),
        training_length_figure=_training_length_figure(record.training_length),
        remarks=remarks,
    )


def fit_ladders(ladders: Sequence[Ladder], converged: bool, choices: Choices) -> FitResults:
    """Fits a table's series. Of a long table, only `MAX_DRAWN` in a row, among them the one in focus."""
    start = max(0, min(choices.focus, len(ladders) - MAX_DRAWN))
    series = [
        Trace(
            ladder.name,
            default_colour(index + 3),  # from blue on
            answer_from(
                ladder,
                choices.target,
                method=choices.method,
                converged=converged,
                plateau_gain=choices.plateau_gain,
            ),
        )
        for index, ladder in enumerate(ladders[start : start + MAX_DRAWN], start)
    ]
    return _fit_results(series, replace(choices, focus=choices.focus - start))


def _fit_results(series: list[Trace], choices: Choices) -> FitResults:
    focus = series[choices.focus]
    others = [each for each in series if each is not focus]
    holdout = None
    if choices.first_sizes:
        holdout = backtest_first(focus.answer.ladder, choices.first_sizes, choices.method)
    traces = [trace_of(focus.answer, focus.name, focus.colour, holdout.curve if holdout else None)]
    if choices.draw_all:
        traces += [trace_of(each.answer, each.name, each.colour) for each in others[:MAX_DRAWN]]
    return FitResults(traces, others, holdout)


def _training_length_figure(training_length: TrainingLength | None) -> str:
    if training_length is None:
        return "being found"
    return "by the recipe" if training_length.source == "recipe" else f"{training_length.steps:,} steps"
