"""Proposes studies that fit the user's time, as the wizard's answers change."""

from dataclasses import dataclass, field

from engine.core import Notice, Progress, no_progress
from engine.project import Project
from engine.runner import Hardware, LocalPool, Trial, estimate_cost, pool_for, time_trial
from engine.studies import (
    GOAL_FIELDS,
    DeviceKind,
    Study,
    StudyRequest,
    check_numbers,
    design_study,
    with_goal,
    with_repeats,
)
from engine.weights import FEATURE_WEIGHTS, installed_weights
from engine.workflows.studies import within_time_limit

_MOST_PROPOSED_REPEATS = 3
# Without a time limit, repeats are added only while the study stays within this.
_PATIENCE_S = 3600


@dataclass(slots=True)
class Estimator:
    """Says what studies would cost here. It remembers its designs and trials, so it answers again at once."""

    _designs: dict[tuple[object, ...], Study] = field(default_factory=dict)
    _trials: dict[tuple[object, ...], Trial] = field(default_factory=dict)
    _device_kinds: dict[Hardware, DeviceKind] = field(default_factory=dict)
    _device_notices: dict[Hardware, list[Notice]] = field(default_factory=dict)

    def trial(
        self,
        study: Study,
        hardware: Hardware,
        progress: Progress = no_progress,
        pool: LocalPool | None = None,
    ) -> Trial:
        """The timed trial of a study's plans on this hardware, run only the first time."""
        plans = (
            each.record.plan.model_dump_json(exclude={"steps", "training_range"}) for each in study.candidates
        )
        key = *plans, _local(hardware)
        if key not in self._trials:
            with pool or LocalPool(_local(hardware)) as workers:
                self._device_notices[hardware] = [] if hardware.is_cluster else workers.notices()
                self._trials[key] = time_trial(study, workers, progress)
        return self._trials[key]

    def notices(self, hardware: Hardware) -> list[Notice]:
        """What a trial found amiss with this hardware."""
        return self._device_notices.get(hardware, [])

    def propose(
        self, project: Project, request: StudyRequest, hardware: Hardware, progress: Progress = no_progress
    ) -> Study:
        """A new study within the time limit. Unless the request names its repeats, it gets those that fit."""
        check_numbers(request)
        asked = request.model_dump_json(exclude={*GOAL_FIELDS, "time_limit_minutes"})
        key = asked, hardware, installed_weights(FEATURE_WEIGHTS)
        if key not in self._designs:
            self._designs[key] = self._design(
                project, StudyRequest.model_validate_json(asked), hardware, progress
            )
        study = with_goal(self._designs[key].changed(request=request), request)
        trial, minutes = self.trial(study, hardware, progress), request.time_limit_minutes
        if request.repeats is None:
            for repeats in range(2, _MOST_PROPOSED_REPEATS + 1):
                repeated = with_repeats(study, repeats)
                if estimate_cost(repeated, trial).seconds <= (60 * minutes if minutes else _PATIENCE_S):
                    study = repeated
        return within_time_limit(study, trial, minutes) if minutes and not request.steps else study

    def _design(
        self, project: Project, request: StudyRequest, hardware: Hardware, progress: Progress
    ) -> Study:
        if hardware in self._device_kinds:
            return design_study(project, request, progress, device=lambda: self._device_kinds[hardware])
        # One worker serves to find the device and for the trial. It loads torch while the scans are measured.
        with pool_for(hardware) as pool:
            study = design_study(project, request, progress, device=pool.device_kind)
            self._device_kinds[hardware] = pool.device_kind()
            self.trial(study, hardware, progress, pool if isinstance(pool, LocalPool) else None)
        return study


def _local(hardware: Hardware) -> Hardware:
    """Where a trial runs. Asking a cluster would mean a wait in its queue, before anything is decided."""
    return Hardware() if hardware.is_cluster else hardware


def full_length_s(study: Study, trial: Trial) -> float | None:
    """How long a new study would take at full length; None unless it is shortened."""
    record = study.record
    if study.is_stored or not (record.request.steps or record.max_steps):
        return None
    unlimited = study.changed(
        max_steps=None, rival_max_steps=None, request=record.request.model_copy(update={"steps": None})
    )
    full = estimate_cost(unlimited.with_length_reset(), trial)
    return full.seconds if full.seconds > estimate_cost(study, trial).seconds else None
