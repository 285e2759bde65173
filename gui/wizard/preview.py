"""What the wizard says about a study before Start: its split, ladder and cost."""

from typing import NamedTuple

from engine.core import Progress, cases_text, counted, disk_text, duration_text, texts
from engine.runner import Hardware, estimate_cost
from engine.studies import Study, precision_sentence
from engine.workflows import MANY_UNFINISHED, Estimator, full_length_s, study_warnings

PREVIEW_ROWS = {  # key and title
    "split": "Split",
    "ladder": "Ladder",
    "training": "Training",
    "precision": "Precision",
    "time": "Time",
    "disk": "Disk",
}


class Preview(NamedTuple):
    """The description of a study that is not yet stored."""

    study: Study
    rows: dict[str, str]  # by the keys of `PREVIEW_ROWS`
    warnings: list[str]
    asks_about_unfinished: bool  # the warnings say that many masks look unfinished


def preview_of(study: Study, estimator: Estimator, hardware: Hardware, progress: Progress) -> Preview:
    """Describes the study, with its cost estimated from a timed trial on this computer."""
    trial = estimator.trial(study, hardware, progress)
    cost, full_s = estimate_cost(study, trial), full_length_s(study, trial)
    time = f"About {duration_text(cost.seconds)}, with {trial.devices}."
    training = f"Recipe {study.record.recipe.name}. {_length_text(study)}"
    if full_s:
        time += f" At full length it would take about {duration_text(full_s)}."
        training += " That is shortened, so the curve may be limited by training time."
    rows = {
        "split": _split_text(study),
        "ladder": _ladder_text(study),
        "training": training,
        "precision": precision_sentence(study),
        "time": time,
        "disk": f"About {disk_text(cost.disk_bytes)}.",
    }
    notices = study_warnings(study)
    warnings = texts(notices)
    if hardware.is_cluster:
        warnings.append("The time is that of this computer; the cluster's will differ.")
    return Preview(study, rows, warnings, any(notice.code == MANY_UNFINISHED for notice in notices))


def _split_text(study: Study) -> str:
    record, split = study.record, study.record.split
    purposes = {"to train on": split.pool, "to validate on": split.validation, "to test on": split.test}
    text = "; ".join(
        f"{cases_text(len(cases))} ({counted(record.patient_count(cases), 'patient')}) {purpose}"
        for purpose, cases in purposes.items()
        if cases
    )
    text += ". No patient is on two sides."
    if record.scored_on_remaining:
        text += " Each size is also scored on the patients it did not train on."
    return text


def _ladder_text(study: Study) -> str:
    sizes, repeats = study.record.sizes, len(study.record.orders)
    each = "once" if repeats == 1 else f"{repeats} times"
    kept = sum(run.result_path.exists() for run in study.runs)
    done = f", of which {kept} are done and kept" if kept else ""
    return f"{', '.join(map(str, sizes))} cases, {each} each: {counted(len(sizes) * repeats, 'run')}{done}."


def _length_text(study: Study) -> str:
    length = study.record.training_length
    if length is None:
        return (
            f"About {study.record.plan.steps:,} steps a run. Pilot runs first check that this is enough; "
            "if not, the study trains for longer, and takes longer."
        )
    return f"{'Up to ' if length.source == 'recipe' else ''}{length.steps:,} steps a run."
