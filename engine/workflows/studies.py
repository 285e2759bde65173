"""From a request to a study that is ready to run."""

from dataclasses import dataclass, field, replace

from engine.core import Notice, Progress, UserError, duration_text, no_progress, some_of
from engine.importing import find_unfinished_masks
from engine.project import Project, Snapshot
from engine.runner import Hardware, LocalPool, Pool, Trial, estimate_cost, pool_for, steps_within, time_trial
from engine.studies import (
    DeviceKind,
    Extension,
    Study,
    StudyRequest,
    Validity,
    advised_extension,
    check_numbers,
    design_study,
    design_warnings,
    extended,
    left_out_notices,
    require_same_design,
    with_goal,
    with_repeats,
)

# From this share of unfinished-looking masks on, a study asks before it starts.
_MANY_UNFINISHED_SHARE = 0.1
MANY_UNFINISHED = "many-unfinished-masks"
_MOST_PROPOSED_REPEATS = 3
# Without a time limit, repeats are added only while the study stays within this.
_PATIENCE_S = 3600


def study_for(
    project: Project,
    request: StudyRequest,
    pool: Pool,
    refresh: bool = False,
    retrain: bool = False,
    progress: Progress = no_progress,
    longer: bool = False,
    as_advised: bool = False,
) -> Study:
    """The study that a request names, extended as it asks, or else a new one. It is not yet stored.

    `as_advised` also adds whatever the notes of the study's answer advise.
    """
    check_numbers(request)
    is_named = request.name is not None and Study.exists(project, request.name)
    if is_named or refresh or retrain or longer or as_advised:
        study = Study.open(project, request.name)
        require_same_design(study, request)
        advice = advised_extension(with_goal(study, request)) if as_advised else Extension()
        sizes, repeats = (*(request.sizes or ()), *advice.sizes), request.repeats or advice.repeats
        study = extended(study, sizes, repeats, refresh, retrain, progress, longer or advice.longer)
    else:
        study = design_study(project, request, progress, reuse=request.name is None, device=pool.device_kind)
        if study.is_stored:
            study = extended(study)
    study = with_goal(study, request)
    pool.check_devices()
    if request.time_limit_minutes and not study.is_finished and (study.is_stored or not request.steps):
        study = within_time_limit(study, time_trial(study, pool, progress), request.time_limit_minutes)
    return study


def study_warnings(study: Study) -> list[Notice]:
    """What the user should know before a study runs: what is weak about it, or how it is outdated.

    One with the code `MANY_UNFINISHED` is a question: the study may start only once the user has said yes.
    """
    snapshot = study.project.saved_snapshot()
    unfinished = _unfinished_mask_notices(study, snapshot)
    if not study.is_stored:
        return [*unfinished, *design_warnings(study, snapshot)]
    return [
        *unfinished,
        *validity_warnings(study.validity(snapshot)),
        *left_out_notices(snapshot, study.record),
    ]


def _unfinished_mask_notices(study: Study, snapshot: Snapshot) -> list[Notice]:
    """A notice on the masks that the study is about to take in and that look unfinished, if there are any."""
    pinned = study.record.cases
    accepted = Study.open(study.project, study.name).record.cases if study.is_stored else {}
    new = {case for case in pinned if pinned[case] != accepted.get(case)}
    unfinished = new.intersection(notice.case for notice in find_unfinished_masks(snapshot)) if new else new
    if not unfinished:
        return []
    text = (
        f"{len(unfinished):,} of its {len(pinned):,} masks ({some_of(unfinished)}) may be unfinished: they "
        f"skip slices, or lack a structure that the scan shows. A study takes what is not drawn for "
        f"background. The cohort check has the details: finish those masks, declare what was not drawn, or "
        f"approve them."
    )
    is_many = len(unfinished) >= max(2, _MANY_UNFINISHED_SHARE * len(pinned))
    return [Notice(MANY_UNFINISHED if is_many else "unfinished-masks", text)]


def validity_warnings(validity: Validity) -> list[Notice]:
    """How a study is outdated. The last notice ends with the remedy."""
    notices = validity.notices()
    return [*notices[:-1], *(replace(last, text=f"{last.text} {validity.remedy}") for last in notices[-1:])]


def within_time_limit(study: Study, trial: Trial, minutes: float) -> Study:
    """The study, shortened if need be to end within the limit. Raises if it must be but cannot."""
    record, seconds, limit_s = study.record, estimate_cost(study, trial).seconds, 60 * minutes
    stored = Study.open(study.project, study.name) if study.is_stored else None
    if stored and not record.needs_pilots and seconds <= limit_s:
        return study
    has_finished_runs = (
        stored is not None
        and stored.record.training_revision == record.training_revision
        and any(run.result_path.exists() for run in stored.runs)
    )
    if not (record.request.steps or has_finished_runs):
        unlimited = study.changed(max_steps=None).with_length_reset()
        return unlimited.changed(max_steps=steps_within(unlimited, trial, limit_s)).with_length_reset()
    if seconds <= limit_s:  # pilot runs are still to come, and must not choose a length that is past it
        return study.changed(max_steps=steps_within(study, trial, limit_s))
    # The command that began a study resumes it, even if the machine is slower today.
    if stored and (minutes, study.runs) == (record.request.time_limit_minutes, stored.runs):
        return study
    raise UserError(
        f"Study {study.name!r} needs about {duration_text(seconds)} more, which is past the time limit. Its "
        "runs cannot be shortened, since one curve has one training length. Allow more time, or start a "
        "new study."
    )


@dataclass(slots=True)
class Estimator:
    """Says what studies would cost here. It remembers its timed trials, so a changed size answers at once."""

    _trials: dict[tuple[str, Hardware], Trial] = field(default_factory=dict)
    _device_kinds: dict[Hardware, DeviceKind] = field(default_factory=dict)

    def trial(self, study: Study, hardware: Hardware, progress: Progress = no_progress) -> Trial:
        """The timed trial of a study's plan on this hardware, run only the first time."""
        if hardware.is_cluster:  # asking it would mean a wait in its queue, before anything is decided
            hardware = Hardware()
        key = study.record.plan.model_dump_json(exclude={"steps", "training_range"}), hardware
        if key not in self._trials:
            with LocalPool(hardware) as pool:
                self._trials[key] = time_trial(study, pool, progress)
        return self._trials[key]

    def propose(
        self, project: Project, request: StudyRequest, hardware: Hardware, progress: Progress = no_progress
    ) -> Study:
        """A new study within the time limit. Unless the request names its repeats, it gets those that fit."""
        study = design_study(project, request, progress, device=lambda: self._device_kind(hardware))
        trial, minutes = self.trial(study, hardware, progress), request.time_limit_minutes
        if request.repeats is None:
            for repeats in range(2, _MOST_PROPOSED_REPEATS + 1):
                repeated = with_repeats(study, repeats)
                if estimate_cost(repeated, trial).seconds <= (60 * minutes if minutes else _PATIENCE_S):
                    study = repeated
        return within_time_limit(study, trial, minutes) if minutes and not request.steps else study

    def _device_kind(self, hardware: Hardware) -> DeviceKind:
        if hardware not in self._device_kinds:
            with pool_for(hardware) as pool:
                self._device_kinds[hardware] = pool.device_kind()
        return self._device_kinds[hardware]


def full_length_s(study: Study, trial: Trial) -> float | None:
    """How long a new study would take at full length; None unless it is shortened."""
    record = study.record
    if study.is_stored or not (record.request.steps or record.max_steps):
        return None
    unlimited = study.changed(max_steps=None, request=record.request.model_copy(update={"steps": None}))
    full = estimate_cost(unlimited.with_length_reset(), trial)
    return full.seconds if full.seconds > estimate_cost(study, trial).seconds else None
