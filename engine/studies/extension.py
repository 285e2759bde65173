"""Grows a study on the same test set and plan. Runs whose cases and masks are unchanged stay valid."""

from collections.abc import Sequence
from importlib.metadata import version

from engine.core import Progress, UserError, no_progress
from engine.project import Snapshot
from engine.studies.design import pin_cases
from engine.studies.fingerprint import measure_pool
from engine.studies.planning import make_plan
from engine.studies.records import Split, StudyRecord
from engine.studies.request import StudyRequest, check_numbers
from engine.studies.split import apart_from, checked_sizes, training_order
from engine.studies.study import Study
from engine.studies.training_settings import TRAINING_REVISION

# What a study cannot change without becoming another study.
_FIXED = {
    "recipe": "recipe",
    "protocol": "protocol",
    "preprocessing": "preprocessing",
    "network": "network",
    "skip_steps": "set of preprocessing steps",
    "plan_for": "kind of device to plan for",
    "steps": "number of steps",
    "pool_cases": "training pool",
    "test_cases": "test set",
    "test_share": "test share",
    "approved_only": "choice of cases",
    "labels": "set of labels",
    "channels": "set of channels",
    "seed": "seed",
    "independent_subsets": "way of drawing subsets",
}


def extended(
    study: Study,
    sizes: Sequence[int] = (),
    repeats: int | None = None,
    refresh: bool = False,
    retrain: bool = False,
    progress: Progress = no_progress,
) -> Study:
    """The study with more sizes and repeats, not yet stored. Raises if it could not train them.

    `refresh` takes in corrected masks, newly labelled cases and today's patient groups. `retrain` moves a
    study from other training code to today's, and so drops its runs.
    """
    check_numbers(StudyRequest(repeats=repeats))
    snapshot = study.project.snapshot()
    if refresh:
        study = _refreshed(study, snapshot, progress)
    study = with_repeats(study, repeats or 0)
    study = study.changed(sizes=checked_sizes([*study.record.sizes, *sizes], len(study.record.split.pool)))
    if (length := study.record.training_length) and length.source == "plan":
        # A second size makes a curve, which needs pilot runs. They usually confirm the plan's number.
        study = study.with_length_reset()
    if retrain and study.record.training_revision != TRAINING_REVISION:
        study = _replanned(study, snapshot, progress)
    study.require_trainable(snapshot)
    return study


def with_repeats(study: Study, repeats: int) -> Study:
    """The study with at least this many repeats, not yet stored."""
    record = study.record
    more = (
        training_order(record.split.pool, study.groups, record.seed, repeat, record.chosen_by_model)
        for repeat in range(len(record.orders) + 1, repeats + 1)
    )
    return study.changed(orders=(*record.orders, *more))


def growable_pool(record: StudyRecord, snapshot: Snapshot) -> list[str]:
    """The cases that the study could train on today: usable, and of no patient that it holds out."""
    usable = snapshot.labelled(record.channels, record.request.approved_only)
    split = record.split
    held_out = [case for case in (*split.every_test_case, *split.validation) if case in snapshot.cases]
    return apart_from(held_out, (case.id for case in usable.values() if record.admits(case)), snapshot.groups)


def set_target(study: Study, target: float) -> Study:
    check_numbers(StudyRequest(target=target))
    return study.update(target=target)


def require_same_design(study: Study, request: StudyRequest) -> None:
    """Raises if a request would change what a study cannot. Only the fields that it sets are compared."""
    for field in request.model_fields_set & _FIXED.keys():
        asked, stored = getattr(request, field), getattr(study.record.request, field)
        if asked != stored and not (isinstance(asked, tuple) and set(asked) == set(stored or ())):
            raise UserError(
                f"Study {study.name!r} was made with another {_FIXED[field]}, which cannot change. "
                "Leave that option out to resume it, or give the new study another name."
            )


def _refreshed(study: Study, snapshot: Snapshot, progress: Progress) -> Study:
    """The study on the project's current masks and patient groups. Its test set gains no new case."""
    record, groups = study.record, snapshot.groups
    usable = snapshot.labelled(record.channels, record.request.approved_only)
    test = sorted(case for case in record.split.every_test_case if case in usable)
    if not test:
        raise UserError(f"None of the test cases of {study.name!r} can be used any more. Start a new study.")
    validation = apart_from(test, (case for case in record.split.validation if case in usable), groups)
    pool = set(growable_pool(record, snapshot))
    if brain := record.plan.preprocessing.brain:
        from engine.project import screen_cases  # SimpleITK is slow to load

        arrivals = [usable[case] for case in sorted(pool) if case not in record.cases]
        pool -= set(screen_cases(study.project, arrivals, brain, progress))
    if not pool:
        raise UserError(f"No case is left for {study.name!r} to train on. Start a new study.")
    new, chosen = pool - set(record.split.pool), snapshot.chosen_by_model
    # New cases go last, so that every earlier subset keeps its members; only a model's picks come later.
    grown = (
        (*(case for case in order if case in pool), *training_order(new, groups, record.seed, repeat))
        for repeat, order in enumerate(record.orders, start=1)
    )
    sizes = {min(size, len(pool)) for size in record.sizes}
    if new:
        sizes.add(len(pool))
    if new - chosen:
        sizes.add(len(pool - chosen))
    suspended = tuple(sorted(case for case in record.split.every_test_case if case not in usable))
    split = Split(
        test=tuple(test), validation=tuple(validation), pool=tuple(sorted(pool)), suspended_test=suspended
    )
    return study.changed(
        cases=pin_cases(snapshot, split, record.labels),
        split=split,
        orders=tuple(tuple(sorted(order, key=lambda case: case in chosen)) for order in grown),
        sizes=tuple(sorted(sizes)),
    )


def _replanned(study: Study, snapshot: Snapshot, progress: Progress) -> Study:
    """The study's own split, orders and masks under today's recipe, plan and training code."""
    record = study.record
    study = study.changed(training_revision=TRAINING_REVISION, segladder_version=version("segladder"))
    study.require_trainable(snapshot)
    recipe = record.request.load_recipe().model_copy(update={"protocol": record.recipe.protocol})
    pool = [snapshot.cases[case].as_of_version(record.cases[case].mask_version) for case in record.split.pool]
    fingerprint = measure_pool(snapshot, pool, record.channels, record.labels, progress)
    plan = make_plan(fingerprint, recipe, record.sizes[-1], record.plan.sized_for)
    return study.changed(recipe=recipe, plan=plan).with_length_reset()
