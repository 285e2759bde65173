"""A study's labelled cases, and the time that one more takes."""

import statistics
from collections.abc import Iterable

from engine.curves import Answer, Stock, hours_outlook_sentence, outlook_sentence
from engine.project import Case
from engine.studies.records import StudyRecord
from engine.studies.study import Study

_MIN_TIMED_CASES = 3
# Anything shorter was a glance or a touch-up, not labelling.
_MIN_EDITING_S = 20


def measured_minutes_per_case(cases: Iterable[Case]) -> float | None:
    """The median labelling time of the cases labelled here; None if too few were timed.

    Correcting an imported mask is quicker, so those do not count.
    """
    seconds = [
        case.editing_seconds
        for case in cases
        if case.versions and case.versions[0].origin != "imported" and case.editing_seconds >= _MIN_EDITING_S
    ]
    return statistics.median(seconds) / 60 if len(seconds) >= _MIN_TIMED_CASES else None


def stock_of(study: Study, cases: Iterable[Case]) -> Stock:
    """The study's labelled cases, and the minutes that one more takes. What the user typed comes first."""
    record = study.record
    measured = None if record.minutes_per_case else measured_minutes_per_case(cases)
    return Stock(
        len(record.cases), len(record.split.pool), record.minutes_per_case or measured, bool(measured)
    )


def outlook_sizes(record: StudyRecord, stock: Stock) -> list[int]:
    """The training sizes that the user asked about, as cases or as hours of labelling."""
    return list(dict.fromkeys([*record.at, *filter(None, map(stock.size_after, record.at_hours))]))


def outlook_sentences(answer: Answer, record: StudyRecord, stock: Stock) -> list[str]:
    """What the cases and the hours that the user asked about would give."""
    return [
        *(outlook_sentence(answer, size) for size in record.at),
        *(hours_outlook_sentence(answer, stock, hours) for hours in record.at_hours),
    ]
