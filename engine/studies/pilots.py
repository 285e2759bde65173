"""Pilot runs on the training pool, which choose a study's start and then its training length.

They only choose: no pilot's network or score is on the curve.
"""

from collections.abc import Callable, Sequence

from engine.studies.records import StartPilot
from engine.studies.runs import Run
from engine.studies.study import Study
from engine.studies.subsets import Subset
from engine.studies.training_length import first_pilot_steps, length_from_pilots, pilot_cases, steps_for_size

# Trains these runs, each of its own study, while showing this text.
TrainPilots = Callable[[Sequence[tuple[Study, Run]], str], None]

_TOLERATED_LAG = 0.005  # in Dice


def with_start_chosen(study: Study, train: TrainPilots) -> Study:
    """The study under the better start, not yet stored.

    Both are tried at the largest size, where a pretrained start gains least. So a tie goes to that one.
    """
    starts = {each.record.start: each for each in study.candidates}
    runs = {start: pilot_run(each) for start, each in starts.items()}
    train(
        [(starts[start], run) for start, run in runs.items()],
        "Choosing the start: trying scratch and pretrained",
    )
    results = {start: starts[start].result_of(run) for start, run in runs.items()}
    dice = {start: (result and result.dice()) or 0 for start, result in results.items()}
    pilot = StartPilot(size=runs["scratch"].size, scratch=dice["scratch"], pretrained=dice["pretrained"])
    return starts["scratch" if pilot.scratch - pilot.pretrained > _TOLERATED_LAG else "pretrained"].changed(
        start_pilot=pilot
    )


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


def pilot_run(study: Study, steps: int | None = None) -> Run:
    """A pilot run; by default as long as the study's largest run is expected to be."""
    train, held_out = pilot_cases(study.record, study.groups)
    return study.make_run(Subset(0, train, held_out), steps or steps_for_size(study.record, len(train)))
