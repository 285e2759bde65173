"""Finds or designs the study that a request asks for."""

from engine.progress import Progress, no_progress
from engine.project.project import Project
from engine.runner.estimating import Trial, steps_within, time_trial
from engine.runner.pools import Pool
from engine.studies.budget import budget_without_probe
from engine.studies.designing import check_numbers, draft_study, outline_study, plan_study, store_study
from engine.studies.extending import extended, require_same_design, same_study, store_extension
from engine.studies.records import StudyRequest
from engine.studies.study import Study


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
    budget = budget_without_probe(record.request.steps, max_steps, record.plan, record.sizes, patients)
    return Study(study.project, record.model_copy(update={"max_steps": max_steps, "budget": budget}))


def commit_study(study: Study) -> Study:
    is_known = any(each.record.created == study.record.created for each in Study.all(study.project))
    return store_extension(study) if is_known else store_study(study)


def _retargeted(study: Study, request: StudyRequest) -> Study:
    changes = request.model_dump(include={"target", "minutes_per_case"}, exclude_none=True)
    return Study(study.project, study.record.model_copy(update=changes))
