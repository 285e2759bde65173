"""What the wizard says about a study before Start: its split, ladder and cost."""

from typing import NamedTuple

from engine.core import Progress, counted, disk_text, duration_text, listed, texts
from engine.runner import Hardware, estimate_cost
from engine.studies import (
    Study,
    StudyRequest,
    precision_sentence,
    split_sentence,
    start_sentence,
    steps_for_size,
    unlabelled_sentence,
)
from engine.weights import WEIGHTS_MISSING
from engine.workflows import MANY_UNFINISHED, Estimator, full_length_s, study_warnings

PREVIEW_ROWS = {  # key and title
    "split": "Cases",
    "ladder": "Sizes",
    "start": "Start",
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
    lacks_weights: bool  # with them, it could try a pretrained start


def preview_of(study: Study, estimator: Estimator, hardware: Hardware, progress: Progress) -> Preview:
    """Describes the study, with its cost estimated from a timed trial on this computer."""
    trial = estimator.trial(study, hardware, progress)
    cost, full_s = estimate_cost(study, trial), full_length_s(study, trial)
    time = f"About {duration_text(cost.seconds)}, with {trial.devices}."
    start = filter(None, (_recipe_text(study), start_sentence(study.record), unlabelled_sentence(study)))
    training = _length_text(study)
    if study.record.rival_plan:
        time += " That is with the slower start."
    if full_s:
        time += f" At full length it would take about {duration_text(full_s)}."
        training += " That is shortened, so the curve may be limited by training time."
    rows = {
        "split": split_sentence(study.record),
        "ladder": _ladder_text(study),
        "start": " ".join(start),
        "training": training,
        "precision": precision_sentence(study),
        "time": time,
        "disk": f"About {disk_text(cost.disk_bytes)}.",
    }
    notices = [*study_warnings(study), *estimator.notices(hardware)]
    codes = {notice.code for notice in notices}
    warnings = texts(notice for notice in notices if notice.code != WEIGHTS_MISSING)
    if hardware.is_cluster:
        warnings.append("The time is that of this computer; the cluster's will differ.")
    return Preview(study, rows, warnings, MANY_UNFINISHED in codes, WEIGHTS_MISSING in codes)


def _recipe_text(study: Study) -> str:
    name = study.record.recipe.name
    return "" if name == StudyRequest().recipe else f"Recipe {name}."


def _ladder_text(study: Study) -> str:
    record, subsets = study.record, study.subsets
    each = {1: "once", 2: "twice"}.get(len(record.orders), f"{len(record.orders)} times")
    text = f"Trains on {listed(map(str, record.sizes))} cases, {each} each"
    if record.split.folds:
        text += f", and then your model on all {len(record.split.pool):,}"
    if sites := sum(bool(subset.left_out_site) for subset in subsets):
        text += f"; also without each of {counted(sites, 'site')}"
    kept = sum(run.result_path.exists() for run in study.all_runs)
    return f"{text}: {counted(len(subsets), 'run')}" + (
        f", of which {kept} are done and kept." if kept else "."
    )


def _length_text(study: Study) -> str:
    records = [each.record for each in study.candidates]
    lengths = sorted({steps_for_size(record, record.sizes[-1]) for record in records})
    steps = " or ".join(f"{each:,}" for each in lengths)
    if any(record.training_length is None for record in records):
        return (
            f"About {steps} steps a run. Pilot runs first check that this is enough; "
            "if not, the study trains for longer, and takes longer."
        )
    is_prescribed = any(
        record.training_length and record.training_length.source == "recipe" for record in records
    )
    return f"{'Up to ' if is_prescribed else ''}{steps} steps a run."
