"""What a plot of an answer shows, for the window and the figures alike. Nothing here draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np

from engine.core import cases_text
from engine.curves import HORIZON, Answer, Band, Curve, Measure
from engine.studies import SiteResult, StudyAnswer

_FITTED_STEPS = 33
_FORECAST_STEPS = 17
_MIN_REACH = 4
_SITE_COLOURS = ("#f27cff", "#2ee6d6", "#b6e34b", "#ff8a65", "#ffd54f", "#b39ddb", "#90a4ae", "#f48fb1")
_MAX_NAME_LETTERS = 32
# A tighter axis would make noise look like a trend.
_MIN_SCORE_SPAN = 0.05


class SizeSpan(NamedTuple):
    """The required size's range as drawn. An open end goes on past what is drawn."""

    low: int
    high: int
    open_low: bool
    open_high: bool


@dataclass(frozen=True, slots=True)
class Trace:
    """One answer as it is plotted: its name, colour and bands.

    `fitted` spans the measured sizes and `forecast` those beyond; neither exists without a curve.
    """

    name: str
    colour: str
    answer: Answer
    fitted: Band | None = None
    forecast: Band | None = None
    remark: str = ""
    """What is said of it beside another curve, in place of its answer."""

    @property
    def measure(self) -> Measure:
        return self.answer.ladder.measure

    @property
    def short_name(self) -> str:
        return self.name if len(self.name) <= _MAX_NAME_LETTERS else f"{self.name[: _MAX_NAME_LETTERS - 1]}…"

    @property
    def runs(self) -> list[tuple[int, float]]:
        """Size and score of each run that the fit uses."""
        ladder = self.answer.ladder
        return [
            (int(size), float(score))
            for size, score in zip(ladder.sizes, ladder.scores, strict=True)
            if math.isfinite(score) and size not in ladder.collapsed_sizes
        ]

    @property
    def chosen_runs(self) -> Sequence[tuple[int, float]]:
        """Size and score of each run on cases that a model picked, which the fit leaves out."""
        return self.answer.chosen_runs if isinstance(self.answer, StudyAnswer) else ()

    @property
    def ceiling(self) -> float | None:
        """A second reader's agreement with the masks."""
        return self.answer.ceiling if isinstance(self.answer, StudyAnswer) else None

    @property
    def trained_sizes(self) -> set[int]:
        return {*map(int, self.answer.ladder.sizes), *(size for size, _ in self.chosen_runs)}

    @property
    def unscored_sizes(self) -> list[int]:
        """The sizes at which a run failed, or had nothing to score."""
        ladder = self.answer.ladder
        pairs = zip(ladder.sizes, ladder.scores, strict=True)
        return sorted({int(size) for size, score in pairs if math.isnan(score)})

    @property
    def required_span(self) -> SizeSpan | None:
        curve, required = self.answer.curve, self.answer.required
        if curve is None or required.size is None or not curve.has_interval:
            return None
        low, high = required.low, required.high
        return SizeSpan(low or curve.smallest, high or HORIZON * curve.largest, low is None, high is None)

    @property
    def required_text(self) -> str:
        curve, size = self.answer.curve, self.answer.required.size
        if curve is None or size is None:
            return ""
        return f"at most {cases_text(size)}" if size == curve.smallest else cases_text(size)


def trace_of(answer: Answer, name: str, colour: str, curve: Curve | None = None) -> Trace:
    """The trace of an answer. `curve` stands in for the answer's own, to show a fit to fewer sizes."""
    curve = curve or answer.curve
    if curve is None:
        return Trace(name, colour, answer)
    end = HORIZON * answer.ladder.points[-1].size
    fitted = curve.band(np.geomspace(curve.smallest, curve.largest, _FITTED_STEPS))
    # The answer names no size for a falling curve, so the plot promises no rise either.
    if curve.ladder.is_falling:
        return Trace(name, colour, answer, fitted)
    return Trace(name, colour, answer, fitted, curve.band(np.geomspace(curve.largest, end, _FORECAST_STEPS)))


def site_traces(sites: Sequence[SiteResult]) -> list[Trace]:
    """Each site's measured curve. A site has too few patients for a forecast or a band to be of use."""
    return [
        Trace(site.name, colour, site.answer, remark=site.sentence)
        for site, colour in zip(sites, cycle(_SITE_COLOURS))
    ]


def size_limits(traces: Sequence[Trace], planned: Sequence[int] = ()) -> tuple[float, float]:
    """The limits of the size axis: far enough to show the first trace's answer, and no further."""
    sizes = [*planned, *(size for trace in traces for size in trace.trained_sizes)] or [1, 10]
    answer, reach = traces[0].answer, 0.0
    if answer.curve and traces[0].forecast:
        horizon, required = HORIZON * answer.curve.largest, answer.required
        wanted = 0 if answer.target is None else 1.5 * (required.high or horizon)
        reach = min(horizon, max(_MIN_REACH * answer.curve.largest, wanted))
    return min(sizes) / 1.25, max(reach, max(sizes) * 1.25)


def score_limits(traces: Sequence[Trace], target: float | None, largest_size: float) -> tuple[float, float]:
    """The limits of the score axis.

    Collapsed sizes are left out, since they would flatten the rest; plots mark them on the axis.
    """
    scores = [score for trace in traces for _, score in (*trace.runs, *trace.chosen_runs)]
    if not scores:
        return 0, 1.02
    scores += [line for line in (target, traces[0].ceiling) if line is not None]
    for trace in traces:
        for point in trace.answer.ladder.usable:
            spread = point.run_sd or point.stated_sd or 0
            scores += [point.score - spread, point.score + spread]
        if trace.fitted:
            scores.append(float(trace.fitted.score[0]))
        if band := trace.forecast:
            edges = (edge for edge in (band.low, band.score, band.high) if edge is not None)
            scores += [float(np.interp(largest_size, band.sizes, edge)) for edge in edges]
    if not traces[0].measure.higher_is_better:
        # The band of a small error can run to many times it, which would flatten the curve.
        measured = max(score for trace in traces for _, score in (*trace.runs, *trace.chosen_runs))
        return 0, 1.12 * max(min(max(scores), 2 * measured), target or 0, 0.01)
    low, high = max(0.0, min(scores)), min(1.0, max(scores))
    margin = max(0.1 * (high - low), (_MIN_SCORE_SPAN - (high - low)) / 2)
    return max(-0.02, low - 1.4 * margin), min(1.02, high + margin)


def size_ticks(measured: Sequence[int], limits: tuple[float, float], most: int) -> list[int]:
    """Ticks for a logarithmic axis: the ladder's own sizes, then round numbers beyond, with room between."""
    rounds = [digit * 10**power for power in range(12) for digit in (1, 2, 5)]
    beyond = [size for size in rounds if max(measured, default=0) < size <= limits[1]]
    gap = math.log(limits[1] / limits[0]) / most
    ticks: list[int] = []
    for size in (*sorted(set(measured), reverse=True), *beyond):
        if all(abs(math.log(size / tick)) >= gap for tick in ticks):
            ticks.append(size)
    return sorted(ticks)
