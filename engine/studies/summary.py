"""Sentences about a study that the window, the terminal and the report share."""

import math
import statistics
from collections.abc import Iterable

from engine.core import duration_text
from engine.curves import Answer
from engine.project import Case
from engine.studies.records import StudyRecord
from engine.studies.study import Study
from engine.studies.training_length import is_converged, steps_for_size

_MIN_TIMED_CASES = 3
# Anything shorter was a glance or a touch-up, not labelling.
_MIN_EDITING_S = 20
# Between test cases, where the project has not yet measured it.
_TYPICAL_DICE_SD = 0.06


def training_length_sentence(record: StudyRecord) -> str:
    """How many steps the runs had, why, and whether training had converged."""
    training_length = record.training_length
    if training_length is None:
        return "The number of steps is still being found, on cases held out of the training pool."
    if training_length.source == "recipe":
        fewest, most = (steps_for_size(record, record.sizes[end]) for end in (0, -1))
        return f"As the recipe prescribes, runs had {fewest:,} to {most:,} steps."
    if training_length.source == "probe":
        shorter, longer = training_length.pilots[-2:]
        reason = (
            f"on cases held out of the training pool, half as many gave Dice {shorter.dice:.3f} against "
            f"{longer.dice:.3f}, so training {'had' if training_length.converged else 'had not'} converged"
        )
        if training_length.converged and not is_converged(record):
            reason += f" for {training_length.checked_size} cases; larger sizes were not checked"
        return f"Every run had {training_length.steps:,} steps: {reason}."
    origin = {"user": "as asked", "time_limit": "to fit the time limit", "plan": "as the plan expects"}
    steps = training_length.steps
    return f"Every run had {steps:,} steps, {origin[training_length.source]}; convergence was not checked."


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


def labelling_sentence(study: Study, answer: Answer, cases: Iterable[Case]) -> str | None:
    """What the next doubling, and the required size, would cost in labelling."""
    if answer.curve is None:
        return None
    measured = measured_minutes_per_case(cases)
    minutes = measured or study.record.minutes_per_case
    if minutes is None:
        return None
    labelled = len(study.record.split.pool)
    costs = [
        f"{goal} means labelling {size - labelled:,} more cases, "
        f"about {duration_text((size - labelled) * minutes * 60)}"
        for goal, size in (
            ("the doubling", 2 * answer.ladder.points[-1].size),
            ("the target", answer.required.size),
        )
        if size and size > labelled
    ]
    source = "as measured in the editor" if measured else "your figure"
    return f"At {minutes:.3g} minutes a case ({source}), {'; '.join(costs)}." if costs else None


def precision_sentence(study: Study) -> str:
    """How closely the study's test set will give the mean Dice."""
    from scipy.special import stdtrit

    measured_sd = None
    for earlier in Study.all(study.project):
        results = earlier.intact_results()
        if results and earlier.record.label_values == study.record.label_values:
            scores = list(results[-1][1].case_dice().values())
            measured_sd = statistics.stdev(scores) if len(scores) > 2 else measured_sd
    dice_sd, patients = measured_sd or _TYPICAL_DICE_SD, study.record.patient_count(study.record.split.test)
    margin = float(stdtrit(max(1, patients - 1), 0.975)) * dice_sd / math.sqrt(patients)
    source = "an assumption until a study has run" if measured_sd is None else "as in your last study"
    return (
        f"This test set gives the mean Dice to about ±{margin:.2g}, "
        f"if cases differ by {dice_sd:.2g} ({source})."
    )
