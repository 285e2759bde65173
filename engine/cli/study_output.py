"""A study's results as text or JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from engine.cli.output import note, print_json, print_table
from engine.core import Notice, disk_text, duration_text, texts
from engine.curves import Answer
from engine.runner import Estimate
from engine.studies import (
    Run,
    RunResult,
    Study,
    healthy_cases,
    labelling_sentence,
    study_answers,
    training_length_sentence,
)


def announce_run(study: Study, run: Run) -> None:
    """Prints a finished run's score, and the answer so far, to standard error."""
    results = study.results()
    result = next(result for each, result in results if each == run)
    note(f"Size {run.size}, repeat {run.repeat}: {result.failure or f'Dice {_score(result.dice())}'}")
    if len(results) < len(study.runs):
        so_far = study_answers(study, results, study.record.target)[0]
        if so_far.curve:
            note(f"  So far: {so_far.sentence}")


def print_estimate(study: Study, estimate: Estimate, devices: str, as_json: bool) -> None:
    record = study.record
    if as_json:
        print_json({**asdict(estimate), "sizes": record.sizes, "repeats": len(record.orders)})
        return
    print(f"Sizes {', '.join(map(str, record.sizes))}, {len(record.orders)} of each, with {devices}.")
    print(f"About {duration_text(estimate.seconds)} and {disk_text(estimate.disk_bytes)} of disk.")


def print_study(study: Study, as_json: bool) -> None:
    record, results = study.record, study.results()
    answers = study_answers(study, results, record.target)
    snapshot = study.project.snapshot()
    validity = study.validity(snapshot)
    outdated = validity.notices()
    if as_json:
        print_json(
            {
                "name": study.name,
                "test_cases": record.split.test,
                "budget": record.training_length
                and record.training_length.model_dump(exclude={"scaled_between_sizes"}),
                "runs": [_run_json(study, run, result) for run, result in results],
                "training_revision": record.training_revision,
                "outdated": [{"code": each.code, "message": each.text} for each in outdated],
                **_answer_json(answers[0], outdated),
                "labels": {
                    label.value: {"name": label.name, **_answer_json(each, outdated)}
                    for label, each in zip(record.labels, answers[-len(record.labels) :], strict=True)
                },
            }
        )
        return
    print(f"{study.name}: {len(record.split.pool)} cases to train on, {len(record.split.test)} to test on.")
    print(f"{training_length_sentence(record)}\n")
    labels = [None, *range(len(record.labels))][: len(answers)]
    print_table(
        ["Cases", "Repeat", *(each.ladder.name for each in answers), "Seconds"],
        [
            [run.size, run.repeat, *(_score(result.dice(label)) for label in labels), f"{result.seconds:.0f}"]
            for run, result in results
        ],
    )
    print()
    if outdated:
        print(validity.heading, *texts(outdated))
    for each in answers:
        print(f"{each.ladder.name}: {each.sentence}")
    mean = answers[0]
    extras = (
        mean.doubling_sentence,
        labelling_sentence(study, mean, snapshot.cases.values()),
        mean.plateau_sentence,
        mean.backtest_sentence,
    )
    for sentence in filter(None, (*extras, *texts(mean.notes))):
        print(f"- {sentence}")


def _run_json(study: Study, run: Run, result: RunResult) -> dict[str, Any]:
    values = study.record.label_values
    return {
        "size": run.size,
        "repeat": run.repeat,
        "dice": result.dice(),
        "seconds": round(result.seconds, 2),
        "steps": run.steps,
        "device": result.device,
        "failure": result.failure,
        "train_cases": run.train_cases,
        "labels": {value: result.dice(index) for index, value in enumerate(values)},
        "healthy": {
            value: healthy_cases(study, result, index)._asdict() for index, value in enumerate(values)
        },
        "cases": {
            case: {value: each.dice for value, each in zip(values, row, strict=True)}
            for case, row in result.overlaps.items()
        },
    }


def _answer_json(answer: Answer, outdated: Sequence[Notice]) -> dict[str, Any]:
    return {
        "required": asdict(answer.required),
        "answer": answer.sentence,
        "notes": [*texts(outdated), *texts(answer.notes)],
        "plateau": answer.plateau and asdict(answer.plateau),
    }


def _score(dice: float | None) -> str:
    return "–" if dice is None else f"{dice:.3f}"
