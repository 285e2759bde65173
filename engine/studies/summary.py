"""Sentences about a study that the window, the terminal and the report share."""

import math
import statistics
from collections.abc import Sequence

from engine.core import cases_text, counted
from engine.studies.pooling import pooled_results
from engine.studies.records import StudyRecord
from engine.studies.study import Study
from engine.studies.training_length import is_converged, steps_for_size
from engine.studies.unlabelled import unlabelled_scans

# Between test cases, where the project has not yet measured it.
_TYPICAL_DICE_SD = 0.06


def split_sentence(record: StudyRecord) -> str:
    """Which cases are trained on, and which are tested on."""
    split = record.split

    def these(case_ids: Sequence[str]) -> str:
        return f"{cases_text(len(case_ids))} ({counted(record.patient_count(case_ids), 'patient')})"

    if split.folds:
        text = (
            f"{these(split.pool)} in {len(split.folds)} folds: at every size, each patient is tested by a "
            f"network that never saw them."
        )
        return f"{text} Another {these(split.validation)} serve for validation." if split.validation else text
    purposes = {"to train on": split.pool, "to validate on": split.validation, "to test on": split.test}
    text = "; ".join(f"{these(cases)} {purpose}" for purpose, cases in purposes.items() if cases)
    more = (
        " Each size is also scored on the patients it did not train on." if record.scored_on_remaining else ""
    )
    return f"{text}.{more}"


def start_sentence(record: StudyRecord) -> str | None:
    """Whether runs start from scratch or from pretrained features, and why; None if there is no choice."""
    if record.trained_by or record.plan.training.network != "fast":
        return None
    if record.rival_plan:
        return "Pilot runs choose between a start from scratch and one from pretrained features."
    text = f"Every run starts from {'scratch' if record.start == 'scratch' else 'pretrained features'}"
    if pilot := record.start_pilot:
        return (
            f"{text}: trained on {cases_text(pilot.size)} and scored on others of the training pool, "
            f"pretrained gave Dice {pilot.pretrained:.3f} and scratch {pilot.scratch:.3f}."
        )
    if record.pretrained_untried == "time-limit":
        return f"{text}: the time limit is too short to try a pretrained start."
    if record.pretrained_untried == "too-large":
        return f"{text}: encoding so many slices for a pretrained start would take long without a GPU."
    return f"{text}." if record.request.start == "auto" else f"{text}, as asked."


def unlabelled_sentence(study: Study) -> str | None:
    """Which scans the runs learn from without masks; None if they use none."""
    record = study.candidates[-1].record
    counts = [(len(each.train), len(unlabelled_scans(record, each))) for each in study.subsets]
    if not (sizes := [size for size, count in counts if count]):
        return None
    own = f" and {counted(len(record.unlabelled), 'scan')} that had no mask" if record.unlabelled else ""
    runs = "Pretrained runs" if record.plan.self_training and not study.record.plan.self_training else "Runs"
    runs += "" if len(sizes) == len(counts) else f" of up to {cases_text(max(sizes))}"
    most = counted(max(count for _, count in counts), "unlabelled scan")
    return (
        f"{runs} also learn from up to {most}, by self-training: the pool's other scans with their masks "
        f"hidden{own}, never one of a patient whom the run is tested on."
    )


def training_length_sentence(record: StudyRecord) -> str:
    """How many steps the runs had, why, and whether training had converged."""
    training_length = record.training_length
    if record.trained_by:
        return f"Every run was trained by {record.trained_by}; convergence was not checked."
    if training_length is None:
        return "The number of steps is still being found, on cases held out of the training pool."
    if training_length.source == "recipe":
        fewest, most = (steps_for_size(record, record.sizes[end]) for end in (0, -1))
        return f"As the recipe prescribes, runs had {fewest:,} to {most:,} steps."
    if training_length.source == "probe":
        shorter, longer = training_length.pilots[-2:]
        other, own = (longer, shorter) if longer.steps > training_length.steps else (shorter, longer)
        reason = (
            f"on cases held out of the training pool, {'twice' if other is longer else 'half'} as many gave "
            f"Dice {other.dice:.3f} against {own.dice:.3f}, so training "
            f"{'had converged' if training_length.converged else 'had not converged'}"
        )
        if training_length.converged and not is_converged(record):
            reason += f" for {training_length.checked_size} cases; larger sizes were not checked"
        return f"Every run had {training_length.steps:,} steps: {reason}."
    origin = {"user": "as asked", "time_limit": "to fit the time limit", "plan": "as the plan expects"}
    steps = training_length.steps
    return f"Every run had {steps:,} steps, {origin[training_length.source]}; convergence was not checked."


def precision_sentence(study: Study) -> str:
    """How closely the study's test patients will give the mean Dice."""
    from scipy.special import stdtrit

    measured_sd = None
    for earlier in Study.all(study.project):
        results = pooled_results(earlier, earlier.intact_results())
        if results and earlier.record.label_values == study.record.label_values:
            scores = list(results[-1].result.case_dice().values())
            measured_sd = statistics.stdev(scores) if len(scores) > 2 else measured_sd
    dice_sd, patients = measured_sd or _TYPICAL_DICE_SD, study.record.patient_count(study.record.split.scored)
    margin = float(stdtrit(max(1, patients - 1), 0.975)) * dice_sd / math.sqrt(patients)
    source = "an assumption until a study has run" if measured_sd is None else "as in your last study"
    return (
        f"{patients:,} test patients give the mean Dice to about ±{margin:.2g}, "
        f"if cases differ by {dice_sd:.2g} ({source})."
    )
