"""A study's results as text or JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from engine.cli.output import note, print_json, print_table
from engine.core import Notice, disk_text, duration_text, texts
from engine.curves import (
    EXTEND_CODES,
    Answer,
    Measure,
    bill_of,
    bill_summary,
    difference_summary,
    hardest,
    headline,
    headline_notes,
    predicted_scores,
    untested_sizes_text,
)
from engine.runner import Estimate
from engine.studies import (
    Extension,
    Run,
    RunResult,
    SiteResult,
    Study,
    StudyComparison,
    StudyScores,
    advised_extension,
    healthy_cases,
    outlook_sentences,
    outlook_sizes,
    pooled_results,
    site_results,
    split_sentence,
    start_sentence,
    stock_of,
    study_answers,
    training_length_sentence,
    unlabelled_sentence,
)


def announce_run(study: Study, run: Run) -> None:
    """Prints a finished run's score, and the answer so far, to standard error."""
    result = study.result_of(run)
    assert result is not None
    outcome = f"Dice {Measure().number(dice)}" if (dice := result.dice()) is not None else "trained"
    note(f"{run.title}: {result.failure or outcome}")
    results = study.results()
    if len(results) < len(study.runs) and any(run in each.runs for each in pooled_results(study, results)):
        so_far = study_answers(study, results)[-len(study.record.labels) :]
        if so_far[hardest(so_far)].curve:
            note(f"  So far: {headline(so_far)}")


def print_estimate(study: Study, estimate: Estimate, devices: str, as_json: bool) -> None:
    record, runs = study.record, len(study.subsets)
    if as_json:
        design = {
            "sizes": record.sizes,
            "repeats": len(record.orders),
            "folds": len(record.split.folds) or None,
        }
        print_json({**asdict(estimate), **design, "runs": runs})
        return
    print(split_sentence(record))
    print(
        f"Sizes {', '.join(map(str, record.sizes))}, {len(record.orders)} of each: {runs} runs, with "
        f"{devices}."
    )
    print(f"About {duration_text(estimate.seconds)} and {disk_text(estimate.disk_bytes)} of disk.")


def print_study(study: Study, as_json: bool) -> None:
    record, results, snapshot = study.record, study.results(), study.project.snapshot()
    scores, answers, sites = (
        StudyScores.of(study, results),
        study_answers(study, results),
        site_results(study, results),
    )
    by_label = answers[-len(record.labels) :]
    worst, stock = by_label[hardest(by_label)], stock_of(study, snapshot.cases.values())
    bill, asked_sizes = bill_of(by_label, stock), outlook_sizes(record, stock)
    validity = study.validity(snapshot)
    outdated = validity.notices()
    if record.at_hours and not stock.minutes_per_case:
        note("Warning: hours cannot be turned into cases without --minutes-per-case.")
    if as_json:
        if untested := untested_sizes_text(answers[0], asked_sizes):
            note(f"Warning: {untested}")
        print_json(
            {
                "name": study.name,
                "metric": record.metric,
                "test_cases": record.split.test,
                "folds": len(record.split.folds) or None,
                "start": None if record.trained_by else record.start,
                "start_pilot": record.start_pilot and record.start_pilot.model_dump(),
                "trained_by": record.trained_by,
                "budget": record.training_length
                and record.training_length.model_dump(exclude={"scaled_between_sizes"}),
                "runs": [_run_json(scores, run, result) for run, result in results],
                "training_revision": record.training_revision,
                "outdated": [{"code": each.code, "message": each.text} for each in outdated],
                **_answer_json(answers[0], outdated, asked_sizes),
                "headline": headline(by_label),
                "hardest": worst.ladder.name,
                "bill": bill_summary(bill),
                "labels": {
                    label.value: {"name": label.name, **_answer_json(each, outdated, asked_sizes)}
                    for label, each in zip(record.labels, by_label, strict=True)
                },
                "sites": {each.name: _site_json(each) for each in sites},
            }
        )
        return
    print(f"{study.name}: {split_sentence(record)}")
    print(
        *filter(None, (start_sentence(record), unlabelled_sentence(study), training_length_sentence(record))),
        sep="\n",
        end="\n\n",
    )
    _print_scores(scores, answers)
    print()
    if outdated:
        print(validity.heading, *texts(outdated))
    print(headline(by_label))
    notes = headline_notes(by_label)
    sentences = (
        bill.sentence,
        *outlook_sentences(worst, record, stock),
        *texts(notes),
        worst.doubling_sentence,
        worst.plateau_sentence,
        worst.backtest_sentence,
    )
    for sentence in filter(None, sentences):
        print(f"- {sentence}")
    if others := [
        *(f"{each.ladder.name}: {each.sentence}" for each in answers if each is not worst),
        *(each.sentence for each in sites),
    ]:
        print("", *others, sep="\n")
    if EXTEND_CODES & {each.code for each in notes} and advised_extension(study) != Extension():
        print(f'\nTo do what the notes advise, run segladder study with --name "{study.name}" --extend.')


def print_comparison(first: Study, second: Study, comparison: StudyComparison, as_json: bool) -> None:
    names, labels, difference = (first.name, second.name), first.record.labels, comparison.difference
    sides = [each[-len(labels) :] for each in (comparison.answers_a, comparison.answers_b)]
    by_label = zip(labels, comparison.differences[-len(labels) :], strict=True)
    if as_json:
        means = comparison.answers_a[0], comparison.answers_b[0]
        studies = [
            {
                "name": name,
                **_answer_json(mean, (), ()),
                "headline": headline(own),
                "hardest": own[hardest(own)].ladder.name,
            }
            for name, mean, own in zip(names, means, sides, strict=True)
        ]
        print_json(
            {
                **difference_summary(difference),
                "sentence": difference.sentence(*names),
                "studies": studies,
                "labels": {
                    label.value: {
                        "name": label.name,
                        **(difference_summary(own) if own else {}),
                        "required": [asdict(side[index].required) for side in sides],
                    }
                    for index, (label, own) in enumerate(by_label)
                },
                "warnings": texts(comparison.notices),
            }
        )
        return
    for notice in comparison.notices:
        note(f"Warning: {notice}")
    print(difference.sentence(*names), end="\n\n")
    gaps = ((gap.size, (gap.difference, gap.low, gap.high)) for gap in difference.sizes)
    rows = [
        [size, *(_number(difference.measure, each, signed=True) for each in numbers)]
        for size, numbers in gaps
    ]
    print_table(["Cases", "Difference", "95% from", "to"], rows)
    print()
    for name, own in zip(names, sides, strict=True):
        print(f"{name}: {headline(own)}")
    for label, own_difference in by_label if len(labels) > 1 else ():
        if own_difference:
            print(f"- {label.name}: {own_difference.sentence(*names)}")


def _print_scores(scores: StudyScores, answers: Sequence[Answer]) -> None:
    study, measure = scores.study, scores.measure
    labels = [None, *range(len(study.record.labels))][: len(answers)]
    if study.record.metric != "dice":
        print(measure.title)
    print_table(
        ["Cases", "Repeat", *(each.ladder.name for each in answers), "On own cases", "Seconds"],
        [
            [
                each.size,
                each.repeat,
                *(_number(measure, scores.score(each.runs, label)) for label in labels),
                _number(measure, scores.train_score(each.runs)),
                f"{each.result.seconds:.0f}",
            ]
            for each in pooled_results(study, study.results())
        ],
    )


def _run_json(scores: StudyScores, run: Run, result: RunResult) -> dict[str, Any]:
    study, values = scores.study, scores.study.record.label_values
    return {
        "size": run.size,
        "repeat": run.repeat,
        "fold": run.fold or None,
        "dice": result.dice(),
        "score": scores.score([run]),
        "train_score": scores.train_score([run]),
        "seconds": round(result.seconds, 2),
        "steps": run.steps,
        "device": result.device,
        "failure": result.failure,
        "train_cases": run.train_cases,
        "test_cases": run.test_cases,
        "unlabelled_cases": run.unlabelled_cases,
        "labels": {value: result.dice(index) for index, value in enumerate(values)},
        "healthy": {
            value: healthy_cases(study, result, index)._asdict() for index, value in enumerate(values)
        },
        "cases": {
            case: {value: each.dice for value, each in zip(values, row, strict=True)}
            for case, row in result.overlaps.items()
        },
    }


def _answer_json(answer: Answer, outdated: Sequence[Notice], asked_sizes: Sequence[int]) -> dict[str, Any]:
    predictions = predicted_scores(answer.curve, asked_sizes)
    return {
        "target": answer.target,
        "required": asdict(answer.required),
        "answer": answer.sentence,
        "notes": texts([*outdated, *answer.notes]),
        "plateau": answer.plateau and asdict(answer.plateau),
        "curve": [{"size": each.size, "score": each.score} for each in answer.ladder.points],
        "predictions": [dict(zip(("size", "score", "low", "high"), row, strict=True)) for row in predictions],
    }


def _site_json(site: SiteResult) -> dict[str, Any]:
    answer = _answer_json(site.answer, (), ())
    return {
        "patients": site.answer.ladder.test_patients,
        **{key: answer[key] for key in ("curve", "required", "answer")},
        "left_out": site.loss and asdict(site.loss),
    }


def _number(measure: Measure, score: float | None, signed: bool = False) -> str:
    return "–" if score is None else measure.number(score, signed)
