"""A study as a document. Cases and patients are counted here, and never named."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from importlib.metadata import PackageNotFoundError, version

from engine.core import counted, duration_text, listed, texts
from engine.curves import METHOD_TITLES, Answer, bill_of, fit_curve
from engine.project import Case, Snapshot
from engine.report import figures, style
from engine.report.document import Block, Bullets, Document, Paragraph, Picture, Section, Table
from engine.report.limits import NOT_A_DEVICE, limits_section, report_warnings
from engine.report.methods import methods_paragraph
from engine.report.scores import SizeScores, scores_by_size
from engine.report.traces import Trace, trace_of
from engine.studies import Results, Study, Validity, stock_of, study_answers, training_length_sentence

_PANELS_PER_FIGURE = 6
_LIBRARIES = {"torch": "PyTorch", "numpy": "NumPy", "scipy": "SciPy"}


def compose(
    study: Study, snapshot: Snapshot, results: Results, plateau_gain: float, analyses: Sequence[Section]
) -> Document:
    """The whole report of a study, with `analyses` as its last sections."""
    record, cases, validity = study.record, list(snapshot.cases.values()), study.validity(snapshot)
    answers = study_answers(study, results, record.target, plateau_gain=plateau_gain)
    colours = [style.ACCENT, *(style.on_paper(label.colour) for label in record.labels)]
    mean, *structures = (
        trace_of(each, each.ladder.name, colour) for each, colour in zip(answers, colours, strict=False)
    )
    warnings = list(report_warnings(study, validity, results))
    sections = [
        Section("Answer", [*warnings, *_answer(study, mean, structures, cases)]),
        Section("Each structure", list(_structures(mean.answer, structures))),
        Section("How far to trust it", list(_checks(study, mean))),
        Section("Results by size", list(_size_tables(study, results, answers))),
        Section("Data and split", list(_data(study, validity, mean.answer))),
        Section("Methods", [Paragraph(methods_paragraph(study, validity, results, mean.answer), "quotable")]),
        limits_section(study, warnings),
        Section("Versions and seed", [_versions(study, results)]),
        *analyses,
    ]
    today = date.today()
    return Document(
        title="How many labelled cases are needed?",
        subtitle=f"Size study “{study.name}” · {today.day} {today:%B %Y}",
        footer=NOT_A_DEVICE,
        sections=[section for section in sections if section.blocks],
    )


def _answer(study: Study, mean: Trace, structures: Sequence[Trace], cases: Sequence[Case]) -> Iterator[Block]:
    answer = mean.answer
    yield Paragraph(answer.sentence, "answer", "Mean of the structures" if structures else mean.name)
    for each in structures:
        yield Paragraph(each.answer.sentence, lead=f"{each.name}.")
    caption = "Mean Dice against the number of training cases."
    if mean.forecast:
        caption += (
            " The dashed line on grey is extrapolated. The band includes the test set's sampling error."
        )
    if mean.required_span:
        caption += " The bar on the target line is the range of the required size; an arrow is an open end."
    yield Picture("curve", figures.curve_figure(mean), caption)
    for lead, sentence in (
        ("Next doubling.", answer.doubling_sentence),
        ("Labelling time.", bill_of([answer], stock_of(study, cases)).sentence),
        ("Plateau.", answer.plateau_sentence),
    ):
        if sentence:
            yield Paragraph(sentence, lead=lead)


def _structures(mean: Answer, structures: Sequence[Trace]) -> Iterator[Block]:
    for number, start in enumerate(range(0, len(structures), _PANELS_PER_FIGURE), start=1):
        shown = structures[start : start + _PANELS_PER_FIGURE]
        caption = f"The curves of {listed(each.name for each in shown)}, drawn as in the first figure."
        yield Picture(f"structures-{number}", figures.structures_figure(shown), caption)
    for each in structures:
        answer = each.answer
        own_notes = [note.text for note in answer.notes if note not in mean.notes]
        if remarks := " ".join(filter(None, (answer.doubling_sentence, answer.plateau_sentence, *own_notes))):
            yield Paragraph(remarks, lead=f"{each.name}.")


def _checks(study: Study, mean: Trace) -> Iterator[Block]:
    answer = mean.answer
    if answer.notes:
        yield Bullets(texts(answer.notes))
    yield Paragraph(training_length_sentence(study.record), lead="Training length.")
    if answer.backtest:
        yield Paragraph(answer.backtest_sentence or "", lead="Forecast check.")
        caption = (
            f"The larger sizes, forecast from those up to {answer.backtest.curve.largest:,} alone. Bars are "
            "the forecast's 90% interval and, where runs were repeated, the 95% interval of their mean."
        )
        yield Picture("forecast-check", figures.backtest_figure(mean, answer.backtest), caption)
    if answer.curve:
        sizes = [times * answer.curve.largest for times in (2, 8)]
        rows = [
            [
                METHOD_TITLES[curve.method],
                "" if curve.method == "auto" else curve.formula,
                "" if curve.method == "auto" else _parameters(curve.parameters),
                f"{curve.rmse:.4f}",
                *(f"{score:.3f}" for score in curve.score(sizes)),
            ]
            for method in METHOD_TITLES
            if (curve := fit_curve(answer.ladder, method))
        ]
        caption = (
            "The published formulas, for comparison. RMSE is on the fitted sizes and says little about "
            "forecast error. The answer uses the calibrated forecast."
        )
        header = ["Fit", "Formula", "Parameters", "RMSE", *(f"Dice at {size:,}" for size in sizes)]
        yield Table(header, rows, caption, text_columns=3)


def _size_tables(study: Study, results: Results, answers: Sequence[Answer]) -> Iterator[Block]:
    yield Paragraph(
        "The SD over cases says how much one model's Dice differs from scan to scan. The SD over repeats "
        "says how much the mean changes with another seed and another draw of training cases; at the full "
        "pool only the seed differs, so there it is too small. The standard error says how much the mean "
        "would change with other test patients; more repeats do not shrink it."
    )
    header = ["Training cases", "Runs", "Cases scored", "Mean Dice", "SD over cases", "SD over repeats"]
    for label_index, answer in zip([None, *range(len(study.record.labels))], answers, strict=False):
        rows = [
            [
                f"{row.size:,}{_size_remark(row, answer)}",
                str(row.runs),
                f"{row.cases:,}",
                *map(_score, (row.mean, row.case_sd, row.repeat_sd, row.standard_error)),
            ]
            for row in scores_by_size(study, results, label_index)
        ]
        caption = (
            "Mean of the structures." if label_index is None and answers[1:] else f"{answer.ladder.name}."
        )
        if label_index is not None or not answers[1:]:
            empty = sum(
                row[label_index or 0].dice is None for _, each in results for row in each.overlaps.values()
            )
            if empty:
                caption += f" Left out over all runs, with mask and prediction both empty: {empty:,}."
        yield Table([*header, "Standard error"], rows, caption)


def _size_remark(row: SizeScores, answer: Answer) -> str:
    if row.chosen:
        return " (picked by a model)"
    return " (collapsed)" if row.size in answer.collapsed_sizes else ""


def _data(study: Study, validity: Validity, mean: Answer) -> Iterator[Block]:
    record, split = study.record, study.record.split
    sides = {
        "Training pool": split.pool,
        "Validation": split.validation,
        "Test": split.test,
        "All labelled": tuple(record.cases),
    }
    rows = [
        [name, f"{len(cases):,}", f"{record.patient_count(cases):,}"]
        for name, cases in sides.items()
        if cases
    ]
    overlap = "Some patients are on both sides." if validity.leaked else "No patient is in two sets."
    caption = f"{overlap} Copies of one scan count as one patient."
    yield Table(["Set", "Cases", "Patients"], rows, caption)
    apart = len(split.test) + len(split.validation)
    kinds = "test and validation case" if split.validation else "test case"
    bill = f"Sizes count training cases only. Add the {counted(apart, kinds)}"
    if size := mean.required.size:
        bill += f": {size:,} for training means {size + apart:,} labelled cases in all"
    yield Paragraph(f"{bill}.", lead="The labelling bill.")


def _versions(study: Study, results: Results) -> Table:
    record = study.record
    installed = [f"segladder {version('segladder')}", f"Python {platform.python_version()}"]
    for package, name in _LIBRARIES.items():
        with suppress(PackageNotFoundError):  # a desktop bundle may not keep it
            installed.append(f"{name} {version(package)}")
    seconds = sum(result.seconds for _, result in results)
    rows = [
        ["Study made", f"{record.created:%Y-%m-%d}, with segladder {record.segladder_version}"],
        ["Recipe", record.recipe.name],
        [
            "Training code",
            f"revision {record.training_revision}" if record.training_revision else "not recorded",
        ],
        ["Channels", ", ".join(record.channels)],
        ["Seed", str(record.seed)],
        ["Trained on", ", ".join(sorted({result.device for _, result in results}))],
        ["Threads for each run", str(record.threads_per_run)],
        ["Time in runs", f"{duration_text(seconds)}, summed over {counted(len(results), 'run')}"],
        ["Installed when this report was written", ", ".join(installed)],
    ]
    return Table(["Item", "Value"], rows, text_columns=2)


def _parameters(values: dict[str, float]) -> str:
    return ", ".join(f"{name}\N{NBSP}=\N{NBSP}{value:.3g}" for name, value in values.items())


def _score(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
