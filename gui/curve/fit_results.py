"""Fits a study or a table as the user has chosen. All of it runs off the GUI thread."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle

from engine.core import Notice, UserError
from engine.curves import (
    PLATEAU_GAIN,
    Answer,
    Backtest,
    Ladder,
    Method,
    Stock,
    answer_from,
    backtest_first,
    by_weight,
    hardest,
    hardest_title,
    headline_notes,
    paired_difference,
    table_stock,
)
from engine.project import default_colour
from engine.report import Trace, site_traces, trace_of
from engine.studies import (
    Study,
    StudyRequest,
    TrainingLength,
    comparison_notices,
    site_results,
    start_sentence,
    stock_of,
    study_answers,
    training_length_sentence,
    unlabelled_sentence,
    with_goal,
)
from gui.common.theme import ACCENT
from gui.curve.watching import StudiesState

# More curves than this cannot be told apart in one plot.
MAX_DRAWN = 8
_OVERLAY_COLOURS = ("#f27cff", "#2ee6d6", "#e3e7ee", "#b6e34b")


@dataclass(frozen=True, slots=True)
class Choices:
    """What the user has set in the curve's controls."""

    target: float | None = None
    own_targets: Mapping[int, float] = field(default_factory=dict)  # by series; they override `target`
    # Which series the answer and the side panel speak of. None is a study's hardest, or a table's first.
    focus: int | None = None
    draw_all: bool = False
    draw_sites: bool = False
    method: Method = "auto"
    plateau_gain: float = PLATEAU_GAIN
    first_sizes: int | None = None


@dataclass(frozen=True, slots=True)
class FitResults:
    """Everything that the plot and its panels show, for one set of choices."""

    choices: Choices
    focus: int
    subject: str  # what the answer speaks of
    traces: list[Trace]  # to draw; the first is in focus
    others: list[Trace]  # which are listed under the answer
    notes: Sequence[Notice]
    billed: Sequence[Answer]  # whose targets the bill is for
    stock: Stock
    # The forecast from the first sizes alone, if that was asked for and can be made.
    holdout: Backtest | None = None
    planned_sizes: tuple[int, ...] = ()
    training: str | None = None
    training_figure: str = ""


def series_names(study: Study) -> list[str]:
    """The names of a study's curves: one for each structure, after their mean if there are several."""
    names = [label.name for label in study.record.labels]
    return ["Mean of the structures", *names] if len(names) > 1 else names


def label_targets(study: Study, choices: Choices) -> dict[int, float]:
    """The series' own targets, by label value as a study stores them."""
    values = study.record.label_values
    return {values[index - 1]: target for index, target in choices.own_targets.items()}


def fit_study(shown: StudiesState, study: Study, choices: Choices) -> FitResults:
    """Fits the study's curves, and those of its sites or of the studies that are drawn over it."""
    record, results = study.record, shown.results[study.name]
    aimed = study.changed(target=choices.target, label_targets=label_targets(study, choices))
    answers = study_answers(aimed, results, None, choices.method, choices.plateau_gain)
    colours = [ACCENT, *(label.colour for label in record.labels)]
    series = [Trace(each.ladder.name, colour, each) for each, colour in zip(answers, colours, strict=False)]
    by_label = answers[-len(record.labels) :]
    worst = len(answers) - len(by_label) + hardest(by_label)
    focus = worst if choices.focus is None else choices.focus
    fit = _fit_results(series, focus, choices, stock_of(study, shown.cases or ()))
    if len(by_label) > 1:
        fit = replace(fit, subject=series_names(study)[focus])
        if focus == worst and answers[focus].ladder.points:
            fit = replace(
                fit, subject=hardest_title(by_label), notes=headline_notes(by_label), billed=by_label
            )

    drawn, remarks = [], []
    for each in _comparisons(shown, aimed, fit):
        if isinstance(each, Trace):
            drawn.append(each)
        else:
            remarks.append(each)
    listed = [*drawn, *fit.others]
    if choices.draw_sites and not focus:
        sites = site_traces(site_results(aimed, results))
        drawn, listed = [*drawn, *sites[:MAX_DRAWN]], [*drawn, *sites]
    return replace(
        fit,
        traces=[*fit.traces, *drawn],
        others=listed,
        notes=by_weight([*remarks, *fit.notes]),
        planned_sizes=record.sizes,
        training=" ".join(
            filter(
                None, (start_sentence(record), unlabelled_sentence(study), training_length_sentence(record))
            )
        ),
        training_figure="" if record.trained_by else _training_figure(record.training_length),
    )


def fit_ladders(ladders: Sequence[Ladder], converged: bool, choices: Choices) -> FitResults:
    """Fits a table's series. Of a long table, only `MAX_DRAWN` in a row, among them the one in focus."""
    focus = choices.focus or 0
    start = max(0, min(focus, len(ladders) - MAX_DRAWN))
    series = [
        Trace(
            ladder.name,
            default_colour(index + 3),  # from blue on
            answer_from(
                ladder,
                choices.own_targets.get(index, choices.target),
                method=choices.method,
                converged=converged,
                plateau_gain=choices.plateau_gain,
            ),
        )
        for index, ladder in enumerate(ladders[start : start + MAX_DRAWN], start)
    ]
    return replace(_fit_results(series, focus - start, choices, table_stock(ladders[focus])), focus=focus)


def _fit_results(series: list[Trace], index: int, choices: Choices, stock: Stock) -> FitResults:
    focus = series[index]
    others = [each for each in series if each is not focus]
    holdout = None
    if choices.first_sizes:
        holdout = backtest_first(focus.answer.ladder, choices.first_sizes, choices.method)
    traces = [trace_of(focus.answer, focus.name, focus.colour, holdout.curve if holdout else None)]
    if choices.draw_all:
        traces += [trace_of(each.answer, each.name, each.colour) for each in others[:MAX_DRAWN]]
    return FitResults(
        choices, index, focus.name, traces, others, focus.answer.notes, [focus.answer], stock, holdout
    )


def _comparisons(shown: StudiesState, study: Study, fit: FitResults) -> Iterator[Trace | Notice]:
    """The curve of each study that is drawn over this one, with how the two differ, and any doubt on that."""
    record, focus, choices = study.record, fit.traces[0], fit.choices
    is_mean = len(record.labels) > 1 and not fit.focus
    compared = [each for each in shown.studies if each.name != study.name and each.name in shown.results]
    for other, colour in zip(compared, cycle(_OVERLAY_COLOURS)):
        names = [label.name for label in other.record.labels]
        if other.record.label_values != record.label_values if is_mean else focus.name not in names:
            yield Notice("not-comparable", f"{other.name} scores other structures, so it is not drawn.")
            continue
        try:
            alike = with_goal(other, StudyRequest(metric=record.metric)).changed(
                target=None, label_targets={}
            )
            answers = study_answers(
                alike, shown.results[other.name], focus.answer.target, choices.method, choices.plateau_gain
            )
            theirs = answers[0 if is_mean else names.index(focus.name) - len(names)]
            difference = paired_difference(focus.answer.ladder, theirs.ladder)
        except UserError as error:
            yield Notice("not-comparable", f"{other.name} is not drawn. {error}")
            continue
        remark = f"{difference.sentence(study.name, other.name)} {theirs.sentence}"
        yield replace(trace_of(theirs, other.name, colour), remark=remark)
        yield from comparison_notices(study, other, study.project.saved_snapshot(shown.cases))


def _training_figure(training_length: TrainingLength | None) -> str:
    if training_length is None:
        return "being found"
    return "by the recipe" if training_length.source == "recipe" else f"{training_length.steps:,} steps"
