"""Turns a request into a study, and finds its problems before any training."""

import itertools
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from engine.core import Progress, UserError, no_progress, usable_processors
from engine.project import Case, Label, Project, Snapshot, usual_channels, why_unusable
from engine.studies.design_checks import preprocessing_failures_text
from engine.studies.fingerprint import measure_pool
from engine.studies.folds import cross_validation_split, is_cross_validated, largest_size
from engine.studies.planning import make_plan
from engine.studies.recipes import Recipe, SplitProtocol
from engine.studies.records import PinnedCase, Split, StudyRecord
from engine.studies.request import StudyRequest, check_numbers
from engine.studies.split import checked_sizes, default_sizes, split_cases, training_order
from engine.studies.starts import with_plans
from engine.studies.study import Study, require_free_name
from engine.studies.targets import GOAL_FIELDS, check_goal, with_goal
from engine.studies.training_settings import TRAINING_REVISION, DeviceKind

MAX_LABELS = 254  # with the background and the undrawn voxels, the classes fit in a byte


def design_study(
    project: Project,
    request: StudyRequest,
    progress: Progress = no_progress,
    reuse: bool = False,
    device: Callable[[], DeviceKind] = lambda: "cpu",
) -> Study:
    """The study that a request asks for, not yet stored.

    With `reuse`, an earlier study stands in if it was asked for in the same words, on the same masks.
    `device` says what will train it, unless the request does. It is asked late, since finding out is slow.
    """
    check_numbers(request)
    check_goal(request, request.metric or "dice")
    if request.name is not None:
        require_free_name(project, request.name)
    recipe, snapshot = request.load_recipe(), project.snapshot()
    channels = choose_channels(snapshot, request)
    split = _split_without_failures(snapshot, request, recipe, channels, progress)
    labels = choose_labels(snapshot, [snapshot.cases[case] for case in split.pool], request.labels)
    if reuse and (earlier := _same_study(project, snapshot, request, split, labels)):
        return earlier
    return assemble_study(project, snapshot, request, split, channels, labels, progress, device)


def assemble_study(
    project: Project,
    snapshot: Snapshot,
    request: StudyRequest,
    split: Split,
    channels: tuple[str, ...],
    labels: tuple[Label, ...],
    progress: Progress,
    device: Callable[[], DeviceKind] = lambda: "cpu",
) -> Study:
    """The study of a given split: its ladder, training orders, plan and training length."""
    recipe, chosen = request.load_recipe(), snapshot.chosen_by_model
    largest = largest_size(split, snapshot.groups)
    if request.sizes is None:
        # The ladder is made of random draws; cases that a model picked add one size on top.
        drawn = largest_size(split, snapshot.groups, without=chosen)
        sizes = tuple(sorted({*default_sizes(drawn, recipe.protocol), largest}))
    else:
        sizes = checked_sizes(request.sizes, largest)
    pool = [snapshot.cases[case] for case in split.pool]
    fingerprint = measure_pool(snapshot, pool, channels, labels, progress)
    repeats = range(1, (request.repeats or recipe.protocol.repeats) + 1)
    record = StudyRecord(
        name=request.name or _free_name(project),
        created=datetime.now(UTC),
        segladder_version=version("segladder"),
        training_revision=TRAINING_REVISION,
        request=request,
        recipe=recipe,
        labels=labels,
        channels=channels,
        cases=pin_cases(snapshot, split, labels),
        split=split,
        orders=tuple(
            training_order(split.pool, snapshot.groups, request.seed, each, chosen) for each in repeats
        ),
        sizes=sizes,
        seed=request.seed,
        target=None,
        minutes_per_case=None,
        plan=make_plan(fingerprint, recipe, sizes[-1], request.plan_for or device()),
        training_length=None,
        # Small runs gain more from running side by side than from threads.
        threads_per_run=min(8, max(1, usable_processors() // 8)),
    )
    return with_plans(
        with_goal(Study(project, record), request).with_sizes(sizes), record.plan, fingerprint, snapshot
    )


def pin_cases(
    snapshot: Snapshot, split: Split, labels: Sequence[Label], earlier: StudyRecord | None = None
) -> dict[str, PinnedCase]:
    """The current mask version and patient group of each case of a split.

    A scan that the `earlier` record holds without a digest gets none, so that its runs keep their names.
    """
    pins = {case: PinnedCase.of(snapshot, case, labels) for case in split.cases}
    for case, before in earlier.cases.items() if earlier else ():
        if case in pins and before.is_held_by(snapshot.cases[case]):
            pins[case] = pins[case].model_copy(update={"scan_digest": before.scan_digest})
    return pins


def choose_channels(snapshot: Snapshot, request: StudyRequest) -> tuple[str, ...]:
    """The requested channels, or else the usual ones. Raises unless some case, and each listed one, fits."""
    labelled = snapshot.labelled(approved_only=request.approved_only).values()
    if not labelled:
        lack = "an approved mask" if request.approved_only else "a mask to learn from"
        raise UserError(
            f"no case has {lack}. Import masks, or draw some in the viewer.", path=snapshot.store.root
        )
    channels = request.channels or usual_channels(labelled)
    if not snapshot.labelled(channels, request.approved_only):
        known = ", ".join(sorted({name for case in labelled for name in case.channel_names}))
        raise UserError(f"No labelled case has the channels {', '.join(channels)}. Choose from: {known}.")
    for case_id in (*(request.pool_cases or ()), *(request.test_cases or ())):
        case = snapshot.cases.get(case_id)
        if case and case.state == "flagged" and case.failed_preprocessing:
            continue  # an earlier run of this very command may have flagged it: it is left out, and named
        if cause := why_unusable(case, channels, request.approved_only) if case else "is not in the project":
            raise UserError(f"Case {case_id} {cause}. Remove it from the list, or mend and approve it first.")
    return channels


def choose_labels(
    snapshot: Snapshot, pool: Sequence[Case], wanted: Sequence[int] | None
) -> tuple[Label, ...]:
    """The wanted labels, or else all that the pool's masks hold."""
    drawn = {label.value: label for label in snapshot.labels_in(pool)}
    if unknown := sorted(set(wanted or ()) - drawn.keys()):
        raise UserError(
            f"No training case has label {unknown[0]}. Choose from: {', '.join(map(str, drawn))}."
        )
    chosen = set(wanted or drawn)
    for first, second in itertools.combinations([set(drawn[value].values) for value in chosen], 2):
        if not (first <= second or second <= first):
            chosen |= first & second  # a voxel has one class, so what two regions share needs its own
    labels = tuple(label for value, label in drawn.items() if value in chosen)
    if not labels:
        raise UserError(
            "Every mask in the training pool is empty. Draw or import masks that hold a structure."
        )
    if len(labels) > MAX_LABELS:
        raise UserError(
            f"The masks hold {len(labels)} labels; a study takes up to {MAX_LABELS}. Choose some."
        )
    return labels


def _split_without_failures(
    snapshot: Snapshot, request: StudyRequest, recipe: Recipe, channels: tuple[str, ...], progress: Progress
) -> Split:
    """The split. The ms-brain preprocessing is run first, to leave out the cases for which it fails."""
    usable = set(snapshot.labelled(channels, request.approved_only))
    if (brain := recipe.preprocessing.brain(channels)) is None:
        return _split(snapshot, request, recipe.protocol, usable)
    from engine.project import screen_cases  # SimpleITK is slow to load

    left_out = {case.id for case in snapshot.included if case.failed_preprocessing} - usable
    # Leaving a case out may draw another into the test set.
    while True:
        try:
            split = _split(snapshot, request, recipe.protocol, usable - left_out)
        except UserError as error:
            if not left_out:
                raise
            raise UserError(f"{preprocessing_failures_text(left_out)} {error}") from error
        failed = screen_cases(snapshot.store, [snapshot.cases[case] for case in split.cases], brain, progress)
        if not failed:
            return split
        left_out.update(failed)


def _split(
    snapshot: Snapshot, request: StudyRequest, protocol: SplitProtocol, usable: Collection[str]
) -> Split:
    protocol = protocol.model_copy(update={"test_share": request.test_share or protocol.test_share})
    groups = {case: group for case, group in snapshot.groups.items() if case in usable}
    pool, test = (
        listed and [case for case in listed if case in usable]
        for listed in (request.pool_cases, request.test_cases)
    )
    picked = snapshot.chosen_by_model & groups.keys()
    if not is_cross_validated(request, groups):
        return split_cases(groups, protocol, pool, test, picked)
    sites = {case: snapshot.cases[case].site for case in groups}
    return cross_validation_split(
        request, protocol, list(groups if pool is None else pool), groups, sites, picked
    )


def _same_study(
    project: Project, snapshot: Snapshot, request: StudyRequest, split: Split, labels: Sequence[Label]
) -> Study | None:
    """The latest study with the same cases, regions and request, apart from its goal."""

    def design(request: StudyRequest, pins: dict[str, PinnedCase], labels: Sequence[Label]) -> object:
        return (
            request.model_dump(exclude=GOAL_FIELDS),
            pins,
            [each.values for each in labels],
        )

    for study in reversed(Study.all(project)):
        record = study.record
        asked = design(request, pin_cases(snapshot, split, labels, record), labels)
        if not record.trained_by and design(record.request, record.cases, record.labels) == asked:
            return study
    return None


def _free_name(project: Project) -> str:
    names = (f"study-{number}" for number in itertools.count(1))
    return next(name for name in names if not Study.exists(project, name))
