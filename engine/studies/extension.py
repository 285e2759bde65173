"""Grows a study on the same test set and plan. Runs whose cases and masks are unchanged stay valid."""

from collections.abc import Sequence

from engine.core import Progress, UserError, no_progress
from engine.project import Project, settle_journals
from engine.storage import is_locked
from engine.studies.design import Outline, check_numbers
from engine.studies.records import Split, StudyRecord, StudyRequest
from engine.studies.selection import select_cases
from engine.studies.split import apart_from, checked_sizes, training_order
from engine.studies.study import Study

# What a study cannot change without becoming another study.
_FIXED = {
    "recipe": "recipe",
    "protocol": "protocol",
    "preprocessing": "preprocessing",
    "network": "network",
    "skip_steps": "set of preprocessing steps",
    "steps": "number of updates",
    "pool_cases": "training pool",
    "test_cases": "test set",
    "test_share": "test share",
    "approved_only": "choice of cases",
    "labels": "set of labels",
    "channels": "set of channels",
    "seed": "seed",
}


def extended(
    study: Study,
    sizes: Sequence[int] = (),
    repeats: int | None = None,
    refresh: bool = False,
    progress: Progress = no_progress,
) -> Study:
    """The study with more sizes and repeats; not yet stored.

    `refresh` takes in corrected masks and newly labelled cases, and adds the grown pool as a size.
    """
    check_numbers(StudyRequest(repeats=repeats))
    record = _refreshed(study, progress) if refresh else study.record
    pool = record.split.pool
    groups = {case: pinned.group for case, pinned in record.cases.items()}
    more = range(len(record.orders) + 1, (repeats or 0) + 1)
    chosen = record.chosen_by_model
    orders = (*record.orders, *(training_order(pool, groups, record.seed, repeat, chosen) for repeat in more))
    ladder = checked_sizes([*record.sizes, *sizes], len(pool))
    training_length = record.training_length
    if (
        training_length
        and training_length.source == "plan"
        and len(ladder) > 1
        and len(set(map(groups.get, pool))) > 1
    ):
        training_length = None  # now there is a curve to guard; the probe usually confirms the plan's number
    return Study(
        study.project,
        record.model_copy(update={"orders": orders, "sizes": ladder, "training_length": training_length}),
    )


def store_extension(study: Study) -> Study:
    stored = Study.open(study.project, study.name)
    if stored.record == study.record:
        return stored
    if is_locked(study.lock_path):
        raise UserError(f"Study {study.name!r} is running. Pause it or let it finish, then extend it.")
    return study.update(lambda _: study.record)


def set_target(study: Study, target: float) -> Study:
    check_numbers(StudyRequest(target=target))
    return study.update(lambda record: record.model_copy(update={"target": target}))


def require_same_design(study: Study, request: StudyRequest) -> None:
    """Looks only at what the request sets."""
    for field in request.model_fields_set & _FIXED.keys():
        asked, stored = getattr(request, field), getattr(study.record.request, field)
        if asked != stored and not (isinstance(asked, tuple) and set(asked) == set(stored or ())):
            raise UserError(
                f"Study {study.name!r} was made with another {_FIXED[field]}, which cannot change. "
                "Leave that option out to resume it, or give the new study another name."
            )


def same_study(project: Project, outline: Outline) -> Study | None:
    """An earlier study that was asked for in the same words, on the same masks."""
    pins = {case: outline.selection.pin(case) for case in outline.used_cases}
    apart = {"target", "minutes_per_case"}
    asked = outline.request.model_dump(exclude=apart)
    for study in reversed(Study.all(project)):
        if study.record.request.model_dump(exclude=apart) == asked and study.record.cases == pins:
            return study
    return None


def _refreshed(study: Study, progress: Progress) -> StudyRecord:
    record = study.record
    settle_journals(study.project)
    request = StudyRequest(channels=record.channels, approved_only=record.request.approved_only)
    selection = select_cases(study.project, study.project.cases(), request)
    groups, usable = selection.groups, selection.cases
    test, validation = (
        tuple(filter(usable.__contains__, cases)) for cases in (record.split.test, record.split.validation)
    )
    if not test:
        raise UserError(f"None of the test cases of {study.name!r} can be used any more. Start a new study.")
    candidates = [case.id for case in usable.values() if record.admits(case)]
    pool = sorted(apart_from([*record.split.test, *record.split.validation], candidates, groups))
    if brain := record.plan.preprocessing.brain:
        from engine.project import screen_cases

        arrivals = [usable[case] for case in pool if case not in record.cases]
        pool = sorted(set(pool) - set(screen_cases(study.project, arrivals, brain, progress)))
    kept, new = set(pool), set(pool) - set(record.split.pool)
    # New cases go last, so that every earlier subset keeps its members; only a model's picks come later.
    chosen = selection.chosen_by_model
    grown = (
        (*filter(kept.__contains__, order), *training_order(new, groups, record.seed, repeat))
        for repeat, order in enumerate(record.orders, start=1)
    )
    orders = tuple(tuple(sorted(order, key=chosen.__contains__)) for order in grown)
    sizes = {min(size, len(pool)) for size in record.sizes} | ({len(pool)} if new else set())
    sizes |= {len(kept - chosen)} if new - chosen else set()
    return record.model_copy(
        update={
            "cases": {case: selection.pin(case) for case in (*pool, *validation, *test)},
            "split": Split(test=test, validation=validation, pool=tuple(pool)),
            "orders": orders,
            "sizes": tuple(sorted(sizes)),
        }
    )
