"""Pilot runs on the training pool, which choose a study's start and then its training length.

They only choose: no pilot's network or score is on the curve.
"""

from collections.abc import Callable, Sequence

from engine.studies.records import StartPilot
from engine.studies.request import Start
from engine.studies.runs import Run
from engine.studies.study import Study
from engine.studies.subsets import Subset
from engine.studies.training_length import first_pilot_steps, length_from_pilots, pilot_cases, steps_for_size

# Trains these runs, each of its own study, while showing this text.
TrainPilots = Callable[[Sequence[tuple[Study, Run]], str], None]

# A pretrained start's lead shrinks as cases are added, so a clear lead at the largest size holds below it.
_CLEAR_LEAD = 0.02
_TOLERATED_LAG = 0.005
_SMALL_SIZE = 8


def with_start_chosen(study: Study, train: TrainPilots) -> Study:
    """The study under the better start, not yet stored.

    Both are tried at the largest size. If that is a tie, a small size decides: it is where labels are saved.
    """
    largest = _try_starts(study, study.record.sizes[-1], train)
    pilots, lead = [largest], largest.pretrained - largest.scratch
    is_tie = -_TOLERATED_LAG <= lead < _CLEAR_LEAD
    small_size = min(_SMALL_SIZE, largest.size // 4)
    if is_tie and small_size >= study.record.sizes[0] and not study.record.max_steps:
        pilots.append(_try_starts(study, small_size, train))
    start: Start = (
        "pretrained" if lead >= -_TOLERATED_LAG and pilots[-1].pretrained > pilots[-1].scratch else "scratch"
    )
    chosen = next(each for each in study.candidates if each.record.start == start)
    return chosen.changed(start_pilots=tuple(pilots))


def with_length_found(study: Study, train: TrainPilots) -> Study:
    """The study with the length at which twice the steps no longer help, not yet stored."""
    lengths = first_pilot_steps(study.record)
    while True:
        runs = [pilot_run(study, steps) for steps in reversed(lengths)]
        train([(study, run) for run in runs], f"Finding how long to train: trying {lengths[-1]:,} steps")
        results = {run.steps: result for run in runs if (result := study.result_of(run))}
        if training_length := length_from_pilots(study.record, results):
            return study.changed(training_length=training_length)
        lengths.append(2 * lengths[-1])


def pilot_run(study: Study, steps: int | None = None, size: int | None = None) -> Run:
    """A pilot run; by default as long and as large as the study's largest run is expected to be."""
    train, held_out = pilot_cases(study.record, study.groups)
    return study.make_run(
        Subset(0, train[:size], held_out), steps or steps_for_size(study.record, len(train))
    )


def _try_starts(study: Study, size: int, train: TrainPilots) -> StartPilot:
    runs = [(each, pilot_run(each, size=size)) for each in study.candidates]
    size = runs[0][1].size
    train(runs, f"Choosing the start: trying scratch and pretrained at size {size:,}")
    dice = {
        each.record.start: (result.dice() if (result := each.result_of(run)) else 0) or 0
        for each, run in runs
    }
    return StartPilot(size=size, scratch=dice["scratch"], pretrained=dice["pretrained"])
