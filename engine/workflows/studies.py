"""From a request to a study that is ready to run."""

import math
import statistics
from dataclasses import dataclass, field, replace

from engine.core import Progress, no_progress
from engine.project import Project
from engine.runner import Estimate, Hardware, LocalPool, Pool, Trial, estimate_cost, steps_within, time_trial
from engine.studies import (
    Outline,
    Study,
    StudyRequest,
    check_numbers,
    draft_study,
    extended,
    length_without_pilot,
    outline_study,
    plan_study,
    require_same_design,
    same_study,
    store_extension,
    store_study,
)

_MOST_PROPOSED_REPEATS = 3
# Without a time limit, repeats are added only while the study stays within this.
_PATIENCE_S = 3600
# Between test cases, where the project has not yet measured it.
_TYPICAL_DICE_SD = 0.06


def study_for(
    project: Project,
    request: StudyRequest,
    pool: Pool,
    refresh: bool = False,
    progress: Progress = no_progress,
) -> tuple[Study, list[str]]:
    """The study, not yet stored, and what its user should know. `commit_study` stores it."""
    check_numbers(request)
    if refresh or (request.name is not None and Study.exists(project, request.name)):
        study = Study.open(project, request.name)
        require_same_design(study, request)
        pool.check_devices()
        study = _retargeted(extended(study, request.sizes or (), request.repeats, refresh, progress), request)
        changed = len(study.changed_cases())
        outdated = f"{changed} masks have changed since this study began; --refresh takes them in."
        return study, [outdated] if changed else []
    outline = outline_study(project, request, progress)
    if request.name is None and (earlier := same_study(project, outline)):
        return _retargeted(earlier, request), outline.warnings
    study = draft_study(project, outline, plan_study(project, outline, progress))
    pool.check_devices()
    if request.time_limit_minutes and not request.steps:
        study = within_time_limit(study, time_trial(study, pool, progress))
    return study, outline.warnings


def within_time_limit(study: Study, trial: Trial) -> Study:
    record = study.record
    if record.request.time_limit_minutes is None:
        return study
    max_steps = steps_within(study, trial, 60 * record.request.time_limit_minutes)
    patients = len({study.groups[case] for case in record.split.pool})
    training_length = length_without_pilot(
        record.request.steps, max_steps, record.plan, record.sizes, patients
    )
    return Study(
        study.project, record.model_copy(update={"max_steps": max_steps, "training_length": training_length})
    )


def commit_study(study: Study) -> Study:
    is_known = any(each.record.created == study.record.created for each in Study.all(study.project))
    return store_extension(study) if is_known else store_study(study)


def _retargeted(study: Study, request: StudyRequest) -> Study:
    changes = request.model_dump(include={"target", "minutes_per_case"}, exclude_none=True)
    return Study(study.project, study.record.model_copy(update=changes))


@dataclass(frozen=True, slots=True)
class Precision:
    margin: float  # 95%, on the mean Dice
    dice_sd: float
    measured: bool


@dataclass(frozen=True, slots=True)
class StudyProposal:
    study: Study  # not yet stored
    estimate: Estimate
    # Where the study is shortened: what it would take at full length.
    full_length: Estimate | None
    precision: Precision
    devices: str
    warnings: list[str]


@dataclass(slots=True)
class Proposer:
    """Remembers its timed trials, so that changing a size or a target answers at once."""

    project: Project
    _trials: dict[tuple[str, Hardware], Trial] = field(default_factory=dict)

    def propose(
        self, request: StudyRequest, hardware: Hardware, progress: Progress = no_progress
    ) -> StudyProposal:
        outline = outline_study(self.project, request, progress)
        plan = plan_study(self.project, outline, progress)
        study = draft_study(self.project, outline, plan)
        trial = self._trial(study, hardware, progress)
        if request.repeats is None:
            limit_s = 60 * request.time_limit_minutes if request.time_limit_minutes else _PATIENCE_S
            for repeats in range(outline.repeats + 1, _MOST_PROPOSED_REPEATS + 1):
                repeated = draft_study(self.project, replace(outline, repeats=repeats), plan)
                if estimate_cost(repeated, trial).seconds <= limit_s:
                    study = repeated
        if not request.steps:
            study = within_time_limit(study, trial)
        timed_here = ["The time is that of this computer; the cluster's will differ."] * hardware.is_cluster
        return self._proposal(
            study, trial, outline.warnings + timed_here, _full_length(study, outline, trial)
        )

    def cost_extension(
        self, study: Study, hardware: Hardware, progress: Progress = no_progress
    ) -> StudyProposal:
        return self._proposal(study, self._trial(study, hardware, progress), [], None)

    def _proposal(
        self, study: Study, trial: Trial, warnings: list[str], full: Estimate | None
    ) -> StudyProposal:
        return StudyProposal(
            study, estimate_cost(study, trial), full, _precision(study), trial.devices, warnings
        )

    def _trial(self, study: Study, hardware: Hardware, progress: Progress) -> Trial:
        if hardware.is_cluster:  # asking it would mean a wait in its queue, before anything is decided
            hardware = Hardware()
        key = study.record.plan.model_dump_json(exclude={"steps", "training_range"}), hardware
        if key not in self._trials:
            with LocalPool(hardware) as pool:
                self._trials[key] = time_trial(study, pool, progress)
        return self._trials[key]


def _full_length(study: Study, outline: Outline, trial: Trial) -> Estimate | None:
    record = study.record
    if record.training_length is None or record.training_length.source not in ("user", "time_limit"):
        return None
    training_length = length_without_pilot(
        None, None, record.plan, record.sizes, outline.patient_count(record.split.pool)
    )
    full = estimate_cost(
        Study(study.project, record.model_copy(update={"training_length": training_length})), trial
    )
    return full if full.seconds > estimate_cost(study, trial).seconds else None


def _precision(study: Study) -> Precision:
    from scipy.special import stdtrit

    measured_sd = None
    for earlier in Study.all(study.project):
        results = earlier.intact_results()
        if results and earlier.record.label_values == study.record.label_values:
            scores = list(results[-1][1].case_dice().values())
            measured_sd = statistics.stdev(scores) if len(scores) > 2 else measured_sd
    dice_sd = measured_sd or _TYPICAL_DICE_SD
    patients = len({study.groups[case] for case in study.record.split.test})
    margin = float(stdtrit(max(1, patients - 1), 0.975)) * dice_sd / math.sqrt(patients)
    return Precision(margin, dice_sd, measured_sd is not None)
