"""Grows a study on the same test set and plan. Runs whose cases and masks are unchanged stay valid."""

from collections.abc import Sequence
from importlib.metadata import version

from engine.core import Progress, UserError, no_progress
from engine.project import Snapshot
from engine.studies.design import pin_cases
from engine.studies.fingerprint import measure_pool
from engine.studies.folds import dealt, largest_size
from engine.studies.planning import make_plan
from engine.studies.records import Split, StudyRecord
from engine.studies.request import StudyRequest, check_numbers
from engine.studies.split import apart_from, training_order
from engine.studies.starts import with_plans
from engine.studies.study import Study
from engine.studies.training_settings import MAX_STEPS, TRAINING_REVISION
from engine.studies.unlabelled import still_unlabelled

# What a study cannot change without becoming another study.
_FIXED = {
    "recipe": "recipe",
    "protocol": "protocol",
    "preprocessing": "preprocessing",
    "network": "network",
    "skip_steps": "set of preprocessing steps",
    "start": "start",
    "unlabelled": "use of unlabelled scans",
    "plan_for": "kind of device to plan for",
    "steps": "number of steps",
    "pool_cases": "training pool",
    "test_cases": "test set",
    "test_share": "test share",
    "folds": "number of folds",
    "leave_sites_out": "choice of leaving sites out",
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
    longer: bool = False,
) -> Study:
    """The study with more sizes and repeats, not yet stored. Raises if it could not train them.

    `refresh` takes in corrected masks, newly labelled cases and today's patient groups. `retrain` moves a
    study from other training code to today's, and so drops its runs; so does `longer`, which at least doubles
    their steps.
    """
    check_numbers(StudyRequest(repeats=repeats))
    if study.record.trained_by:
        if (
            set(sizes) - set(study.record.sizes)
            or (repeats or 0) > len(study.record.orders)
            or refresh
            or longer
        ):
            raise UserError(
                f"Study {study.name!r} was trained by {study.record.trained_by}. To add to it, extend the "
                f"study that it came from, export that ladder again, and import its results."
            )
        return study
    snapshot = study.project.snapshot()
    if refresh:
        study = _refreshed(study, snapshot, progress)
    study = with_repeats(study, repeats or 0)
    study = study.with_sizes([*study.record.sizes, *sizes])
    if (length := study.record.training_length) and length.source == "plan":
        # A second size makes a curve, which needs pilot runs. They usually confirm the plan's number.
        study = study.with_length_reset()
    if retrain and study.record.training_revision != TRAINING_REVISION:
        study = _replanned(study, snapshot, progress)
    if longer:
        study = _lengthened(study)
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


def require_same_design(study: Study, request: StudyRequest) -> None:
    """Raises if a request would change what a study cannot. Only the fields that it sets are compared."""
    for field in request.model_fields_set & _FIXED.keys():
        asked, stored = getattr(request, field), getattr(study.record.request, field)
        if field == "start" and asked == study.record.start and not study.record.rival_plan:
            continue
        if field == "folds" and asked == len(study.record.split.folds):
            continue
        if asked != stored and not (isinstance(asked, tuple) and set(asked) == set(stored or ())):
            raise UserError(
                f"Study {study.name!r} was made with another {_FIXED[field]}, which cannot change. "
                "Leave that option out to resume it, or give the new study another name."
                + (" --longer trains it again with more steps." if field == "steps" else "")
            )


def _lengthened(study: Study) -> Study:
    """The study with at least twice the steps. Pilot runs check again whether that is enough."""
    record, length = study.record, study.record.training_length
    if length is None or record.needs_pilots:
        return study  # its pilot runs are still finding the length
    if length.source == "recipe":
        raise UserError(
            "A paper's recipe trains as long as the paper did. Start a new study with more steps."
        )
    min_steps = min(max(2 * length.steps, record.plan.steps), MAX_STEPS // 2)
    return study.changed(min_steps=min_steps, max_steps=None).with_length_reset()


def _refreshed(study: Study, snapshot: Snapshot, progress: Progress) -> Study:
    """The study on the project's current masks and patient groups."""
    record, groups, chosen = study.record, snapshot.groups, snapshot.chosen_by_model
    split = _refreshed_split(study, snapshot, progress)
    pool = set(split.pool)
    new = pool - set(record.split.pool)
    # New cases go last, so that every earlier subset keeps its members; only a model's picks come later.
    grown = (
        (*(case for case in order if case in pool), *training_order(new, groups, record.seed, repeat))
        for repeat, order in enumerate(record.orders, start=1)
    )
    largest = largest_size(split, groups)
    sizes = {min(size, largest) for size in record.sizes}
    if new:
        sizes.add(largest)
    if new - chosen:
        sizes.add(largest_size(split, groups, without=chosen))
    return study.changed(
        cases=pin_cases(snapshot, split, record.labels, record),
        unlabelled=still_unlabelled(record, snapshot),
        split=split,
        orders=tuple(tuple(sorted(order, key=lambda case: case in chosen)) for order in grown),
        sizes=tuple(sorted(sizes)),
    )


def _refreshed_split(study: Study, snapshot: Snapshot, progress: Progress) -> Split:
    """The split of today's usable cases. A test set gains no new case; folds take in new patients."""
    record, before, groups = study.record, study.record.split, snapshot.groups
    usable = snapshot.labelled(record.channels, record.request.approved_only)
    test = sorted(case for case in before.every_test_case if case in usable)
    validation = apart_from(test, (case for case in before.validation if case in usable), groups)
    pool = set(growable_pool(record, snapshot))
    if brain := record.plan.preprocessing.brain:
        from engine.project import screen_cases  # SimpleITK is slow to load

        arrivals = [usable[case] for case in sorted(pool) if case not in record.cases]
        pool -= set(screen_cases(study.project, arrivals, brain, progress))
    folds = before.folds
    if folds:
        sites = {case: usable[case].site for case in pool}
        folds = dealt(pool - snapshot.chosen_by_model, groups, sites, folds)
    if not test and len(folds) < 2:
        raise UserError(f"None of the test cases of {study.name!r} can be used any more. Start a new study.")
    if not pool:
        raise UserError(f"No case is left for {study.name!r} to train on. Start a new study.")
    new = tuple(sorted(pool - set(before.pool)))
    return Split(
        test=tuple(test),
        validation=tuple(validation),
        pool=tuple(sorted(pool)),
        suspended_test=tuple(sorted(case for case in before.every_test_case if case not in usable)),
        folds=folds,
        additions=(*before.additions, new) if new else before.additions,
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
    return with_plans(study.changed(recipe=recipe), plan, fingerprint, snapshot)
