"""Fits a study or a table as the user has chosen. All of it runs off the GUI thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle

from engine.curves.answer import PLATEAU_GAIN, Answer, answer
from engine.curves.backtest import Backtest, backtest_first
from engine.curves.curve import Method
from engine.curves.ladder import Ladder
from engine.project.records import default_colour
from engine.report.traces import Trace, trace_of
from engine.studies.answers import study_answers
from engine.studies.describing import budget_sentence, labelling_sentence
from engine.studies.records import Budget
from engine.studies.study import Study
from gui.curve.watching import Snapshot
from gui.theme import ACCENT

# More curves than this cannot be told apart in one plot.
MAX_DRAWN = 8
_OVERLAY_COLOURS = ("#f27cff", "#2ee6d6", "#e3e7ee", "#b6e34b")


@dataclass(frozen=True, slots=True)
class Choices:
    target: float | None = None
    focus: int = 0  # which series the answer and the side panel speak of
    draw_all: bool = False
    method: Method = "auto"
    plateau_gain: float = PLATEAU_GAIN
    first_sizes: int | None = None


@dataclass(frozen=True, slots=True)
class Reading:
    traces: list[Trace]  # to draw; the first is in focus
    others: list[Trace]  # whose answers are listed under the first one's
    # The forecast from the first sizes alone, if that was asked for and can be made.
    holdout: Backtest | None = None
    planned_sizes: tuple[int, ...] = ()
    labelling: str | None = None
    budget: str | None = None
    budget_figure: str = ""
    remarks: list[str] = field(default_factory=list)


def series_names(study: Study) -> list[str]:
    names = [label.name for label in study.record.labels]
    return ["Mean of the structures", *names] if len(names) > 1 else names


def read_study(snapshot: Snapshot, study: Study, choices: Choices) -> Reading:
    def answers_of(each: Study) -> list[Answer]:
        results = snapshot.results[each.name]
        return study_answers(each, results, choices.target, choices.method, choices.plateau_gain)

    record, answers = study.record, answers_of(study)
    colours = [ACCENT, *(label.colour for label in record.labels)]
    series = [Trace(each.ladder.name, colour, each) for each, colour in zip(answers, colours, strict=False)]
    reading = _reading(series, choices)
    focus = reading.traces[0]

    overlays, remarks = [], []
    compared = [each for each in snapshot.studies if each is not study and each.name in snapshot.results]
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
        reading,
        traces=[*reading.traces, *overlays],
        others=[*reading.others, *overlays],
        planned_sizes=record.sizes,
        labelling=labelling_sentence(study, focus.answer, snapshot.cases),
        budget=budget_sentence(record),
        budget_figure=_budget_figure(record.budget),
        remarks=remarks,
    )


def read_ladders(ladders: Sequence[Ladder], converged: bool, choices: Choices) -> Reading:
    """Of a long table, only the series in focus and those that follow it."""
    start = max(0, min(choices.focus, len(ladders) - MAX_DRAWN))
    series = [
        Trace(
            ladder.name,
            default_colour(index + 3),  # from blue on
            answer(
                ladder,
                choices.target,
                method=choices.method,
                converged=converged,
                plateau_gain=choices.plateau_gain,
            ),
        )
        for index, ladder in enumerate(ladders[start : start + MAX_DRAWN], start)
    ]
    return _reading(series, replace(choices, focus=choices.focus - start))


def _reading(series: list[Trace], choices: Choices) -> Reading:
    focus = series[choices.focus]
    others = [each for each in series if each is not focus]
    holdout = None
    if choices.first_sizes:
        holdout = backtest_first(focus.answer.ladder, choices.first_sizes, choices.method)
    traces = [trace_of(focus.answer, focus.name, focus.colour, holdout.curve if holdout else None)]
    if choices.draw_all:
        traces += [trace_of(each.answer, each.name, each.colour) for each in others[:MAX_DRAWN]]
    return Reading(traces, others, holdout)


def _budget_figure(budget: Budget | None) -> str:
    if budget is None:
        return "being found"
    return "by the recipe" if budget.source == "recipe" else f"{budget.steps:,} updates"
