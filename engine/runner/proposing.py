"""What the wizard shows before Start: a study, what it will cost, and how sure its scores will be."""

import math
import statistics
from dataclasses import dataclass, field, replace

from engine.progress import Progress, no_progress
from engine.project.project import Project
from engine.runner.estimating import Estimate, Trial, estimate, time_trial
from engine.runner.pool import Hardware, LocalPool
from engine.runner.starting import within_time_limit
from engine.studies.budget import budget_without_probe
from engine.studies.designing import Outline, draft_study, outline_study, plan_study
from engine.studies.records import StudyRequest
from engine.studies.study import Study

_MOST_PROPOSED_REPEATS = 3
# Without a time limit, repeats are added only while the study stays within this.
_PATIENCE_S = 3600
# Between test cases, where the project has not yet measured it.
_TYPICAL_DICE_SD = 0.06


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
                if estimate(repeated, trial).seconds <= limit_s:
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
        return StudyProposal(study, estimate(study, trial), full, _precision(study), trial.devices, warnings)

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
    if record.budget is None or record.budget.source not in ("user", "time_limit"):
        return None
    budget = budget_without_probe(
        None, None, record.plan, record.sizes, outline.patient_count(record.split.pool)
    )
    full = estimate(Study(study.project, record.model_copy(update={"budget": budget})), trial)
    return full if full.seconds > estimate(study, trial).seconds else None


def _precision(study: Study) -> Precision:
    from scipy.special import stdtrit

    measured_sd = None
    for earlier in Study.all(study.project):
        results = earlier.sound_results()
        if results and earlier.record.label_values == study.record.label_values:
            scores = list(results[-1][1].case_dice().values())
            measured_sd = statistics.stdev(scores) if len(scores) > 2 else measured_sd
    dice_sd = measured_sd or _TYPICAL_DICE_SD
    patients = len({study.groups[case] for case in study.record.split.test})
    margin = float(stdtrit(max(1, patients - 1), 0.975)) * dice_sd / math.sqrt(patients)
    return Precision(margin, dice_sd, measured_sd is not None)
