"""A study as a document. Cases and patients are counted here, and never named."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from importlib.metadata import PackageNotFoundError, version

from engine.core import Notice, cases_text, counted, duration_text, texts
from engine.curves import (
    METHOD_TITLES,
    Answer,
    Stock,
    bill_of,
    fit_curve,
    hardest,
    headline,
    headline_notes,
)
from engine.project import Snapshot
from engine.report import figures, style
from engine.report.document import Block, Bullets, Document, Paragraph, Picture, Section, Table
from engine.report.limits import NOT_A_DEVICE, limits_section, report_warnings
from engine.report.methods import methods_paragraph
from engine.report.size_tables import size_tables
from engine.report.traces import Trace, site_traces, trace_of
from engine.studies import (
    Results,
    SiteResult,
    Study,
    Validity,
    outlook_sentences,
    site_results,
    split_sentence,
    start_sentence,
    stock_of,
    study_answers,
    training_length_sentence,
    unlabelled_sentence,
)

_PANELS_PER_FIGURE = 6
_MOST_SITES_DRAWN = 8
_LIBRARIES = {"torch": "PyTorch", "numpy": "NumPy", "scipy": "SciPy"}


def compose(
    study: Study, snapshot: Snapshot, results: Results, plateau_gain: float, analyses: Sequence[Section]
) -> Document:
    """The whole report of a study, with `analyses` as its last sections."""
    record, validity = study.record, study.validity(snapshot)
    answers = study_answers(study, results, plateau_gain=plateau_gain)
    colours = [style.ACCENT, *(style.on_paper(label.colour) for label in record.labels)]
    traces = [
        trace_of(each, each.ladder.name, colour) for each, colour in zip(answers, colours, strict=False)
    ]
    by_label = answers[-len(record.labels) :]
    main = traces[hardest(by_label) - len(by_label)]
    warnings = list(report_warnings(study, validity, results))
    stock = stock_of(study, snapshot.cases.values())
    sections = [
        Section("Answer", [*warnings, *_answer(study, main, by_label, stock)]),
        Section("Each structure", list(_structures(traces, headline_notes(by_label)))),
        Section("Each site", list(_sites(traces[0], site_results(study, results)))),
        Section("How far to trust it", list(_checks(study, main))),
        Section("Results by size", list(size_tables(study, results, answers))),
        Section("Data and split", list(_data(study, validity))),
        Section("Methods", [Paragraph(methods_paragraph(study, validity, results, by_label), "quotable")]),
        limits_section(warnings),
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


def _answer(study: Study, main: Trace, by_label: Sequence[Answer], stock: Stock) -> Iterator[Block]:
    answer = main.answer
    yield Paragraph(headline(by_label), "answer")
    if notes := headline_notes(by_label):
        yield Bullets(texts(notes))
    caption = f"{main.name}: {main.measure.name} against the number of training cases."
    if main.forecast:
        caption += " The dashed line on grey is extrapolated."
    if main.fitted and answer.ladder.covers_patients:
        caption += " The band includes the choice of test patients, of training cases and of seeds."
    if main.required_span:
        caption += (
            " The diamond is the size that gives 80% odds; the curve itself gives even odds. The bar is its "
            "range, and an arrow is an open end."
        )
    yield Picture("curve", figures.curve_figure(main), caption)
    for lead, sentence in (
        ("The whole bill.", bill_of(by_label, stock).sentence),
        *(("As you asked.", each) for each in outlook_sentences(answer, study.record, stock)),
        ("Next doubling.", answer.doubling_sentence),
        ("Plateau.", answer.plateau_sentence),
    ):
        if sentence:
            yield Paragraph(sentence, lead=lead)


def _structures(traces: Sequence[Trace], said: Sequence[Notice]) -> Iterator[Block]:
    """The curves and answers of several structures and their mean, without the notes that were `said`."""
    if len(traces) == 1:
        return
    mean, *structures = traces
    ordered = [*structures, replace(mean, name="Mean of the structures")]
    for number, start in enumerate(range(0, len(ordered), _PANELS_PER_FIGURE), start=1):
        shown = ordered[start : start + _PANELS_PER_FIGURE]
        yield Picture(
            f"structures-{number}", figures.structures_figure(shown), "Drawn as the first figure is."
        )
    told = texts(said)
    for each in ordered:
        own_notes = [text for text in texts(each.answer.notes) if not any(text in one for one in told)]
        told += own_notes
        yield Paragraph(" ".join([each.answer.sentence, *own_notes]), lead=f"{each.name}.")


def _sites(mean: Trace, sites: Sequence[SiteResult]) -> Iterator[Block]:
    if not sites or not mean.answer.ladder.usable:
        return
    caption = "The same networks, scored on each site's test patients alone."
    if len(sites) > _MOST_SITES_DRAWN:
        caption += f" The {_MOST_SITES_DRAWN} largest sites are drawn."
    yield Picture("sites", figures.sites_figure(mean, site_traces(sites[:_MOST_SITES_DRAWN])), caption)
    yield Bullets([site.sentence for site in sites])


def _checks(study: Study, main: Trace) -> Iterator[Block]:
    answer = main.answer
    if start := start_sentence(study.record):
        yield Paragraph(start, lead="Start.")
    if unlabelled := unlabelled_sentence(study):
        yield Paragraph(unlabelled, lead="Unlabelled scans.")
    yield Paragraph(training_length_sentence(study.record), lead="Training length.")
    if answer.ladder.usable and (own := (last := answer.ladder.usable[-1]).train_score) is not None:
        text = (
            f"With {cases_text(last.size)}, the {main.measure.name} of {main.name} was "
            f"{main.measure.text(own)} on the network's own training cases and "
            f"{main.measure.text(last.score)} on the test cases."
        )
        if not main.measure.meets(last.score, own):
            text += " More cases can close only part of such a gap."
        yield Paragraph(text, lead="Room to improve.")
    if answer.backtest:
        yield Paragraph(answer.backtest_sentence or "", lead="Forecast check.")
        caption = (
            f"The larger sizes, forecast from those up to {answer.backtest.curve.largest:,} alone. Bars are "
            "the forecast's 90% interval and, where runs were repeated, the 95% interval of their mean."
        )
        yield Picture("forecast-check", figures.backtest_figure(main, answer.backtest), caption)
    if answer.curve and main.measure.higher_is_better:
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
        header = ["Fit", "Formula", "Parameters", "RMSE", *(f"At {size:,} cases" for size in sizes)]
        yield Table(header, rows, caption, text_columns=3)


def _data(study: Study, validity: Validity) -> Iterator[Block]:
    record, split = study.record, study.record.split
    sides = {
        **{f"Fold {number}": fold for number, fold in enumerate(split.folds, start=1)},
        "Trained on only" if split.folds else "Training pool": set(split.pool).difference(*split.folds),
        "Validation": split.validation,
        "Test": split.test,
        "All labelled": tuple(record.cases),
    }
    rows = [
        [
            name,
            f"{len(cases):,}",
            f"{record.patient_count(cases):,}",
            f"{sum(record.cases[case].assisted for case in cases):,}",
        ]
        for name, cases in sides.items()
        if cases
    ]
    overlap = "Some patients are on both sides." if validity.leaked else "No patient is in two sets."
    caption = f"{overlap} Copies of one scan count as one patient. A model helped to draw an assisted mask."
    yield Paragraph(split_sentence(record))
    yield Table(["Set", "Cases", "Patients", "Assisted masks"], rows, caption)


def _versions(study: Study, results: Results) -> Table:
    record = study.record
    installed = [f"segladder {version('segladder')}", f"Python {platform.python_version()}"]
    for package, name in _LIBRARIES.items():
        with suppress(PackageNotFoundError):  # a desktop bundle may not keep it
            installed.append(f"{name} {version(package)}")
    seconds = sum(result.seconds for _, result in results)
    training = [
        ["Recipe", record.recipe.name],
        [
            "Training code",
            f"revision {record.training_revision}" if record.training_revision else "not recorded",
        ],
        ["Trained on", ", ".join(sorted({result.device for _, result in results}))],
        ["Threads for each run", str(record.threads_per_run)],
        ["Time in runs", f"{duration_text(seconds)}, summed over {counted(len(results), 'run')}"],
    ]
    rows = [
        ["Study made", f"{record.created:%Y-%m-%d}, with segladder {record.segladder_version}"],
        ["Channels", ", ".join(record.channels)],
        ["Seed", str(record.seed)],
        *([["Trained by", record.trained_by]] if record.trained_by else training),
        ["Installed when this report was written", ", ".join(installed)],
    ]
    return Table(["Item", "Value"], rows, text_columns=2)


def _parameters(values: dict[str, float]) -> str:
    return ", ".join(f"{name}\N{NBSP}=\N{NBSP}{value:.3g}" for name, value in values.items())
