"""From a request to a study that is ready to run."""

from dataclasses import replace

from engine.core import Notice, Progress, UserError, duration_text, no_progress, some_of
from engine.importing import find_unfinished_masks
from engine.project import Project, Snapshot
from engine.runner import Pool, Trial, estimate_cost, time_trial, with_steps_limited
from engine.studies import (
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
)

# From this share of unfinished-looking masks on, a study asks before it starts.
_MANY_UNFINISHED_SHARE = 0.1
MANY_UNFINISHED = "many-unfinished-masks"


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
        # Without a name, a request says all that it means, whatever the earlier study has been asked since.
        request = request.model_copy(update={"metric": request.metric or "dice"})
    study = with_goal(study, request)
    pool.check_devices()
    if study.record.trained_by:
        return study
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
        unlimited = study.changed(max_steps=None, rival_max_steps=None).with_length_reset()
        return with_steps_limited(unlimited, trial, limit_s).with_length_reset()
    if seconds <= limit_s:  # pilot runs are still to come, and must not choose a length that is past it
        return with_steps_limited(study, trial, limit_s)
    # The command that began a study resumes it, even if the machine is slower today.
    if stored and (minutes, study.runs) == (record.request.time_limit_minutes, stored.runs):
        return study
    raise UserError(
        f"Study {study.name!r} needs about {duration_text(seconds)} more, which is past the time limit. Its "
        "runs cannot be shortened, since one curve has one training length. Allow more time, or start a "
        "new study."
    )
