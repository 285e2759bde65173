"""Turns a request into a study, and finds its problems before any training."""

import itertools
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version

from engine.core import Progress, UserError, no_progress, usable_processors
from engine.project import Label, Project, settle_journals
from engine.storage import locked
from engine.studies.fingerprint import measure_pool
from engine.studies.plan import Plan, make_plan
from engine.studies.recipes import MAX_STEPS, Recipe, load_recipe
from engine.studies.records import Split, StudyRecord, StudyRequest
from engine.studies.selection import Selection, select_cases, select_labels
from engine.studies.split import checked_sizes, default_sizes, split_cases, training_order
from engine.studies.study import STUDY_FILE, Study
from engine.studies.training_length import length_without_pilot

MAX_REPEATS = 100
_MAX_NAME_LENGTH = 100
_FEW_TEST_PATIENTS = 10
_FEW_CASES_WITH_LABEL = 5


@dataclass(frozen=True, slots=True)
class Outline:
    """All that can be decided without measuring the scans."""

    request: StudyRequest
    recipe: Recipe
    selection: Selection
    split: Split
    labels: tuple[Label, ...]
    sizes: tuple[int, ...]
    repeats: int

    def patient_count(self, cases: tuple[str, ...]) -> int:
        return len({self.selection.groups[case] for case in cases})

    @property
    def warnings(self) -> list[str]:
        found = list(self.selection.notes)
        if (patients := self.patient_count(self.split.test)) < _FEW_TEST_PATIENTS:
            found.append(f"With only {patients} test patients, every score will be uncertain.")
        for label in self.labels:
            in_pool, in_test = (
                sum(label.value in self.selection.cases[case].versions[-1].voxels_by_label for case in cases)
                for cases in (self.split.pool, self.split.test)
            )
            if not in_test:
                found.append(f"No test case has {label.name}, so its accuracy cannot be measured.")
            elif in_pool < min(_FEW_CASES_WITH_LABEL, len(self.split.pool)):
                found.append(f"Only {in_pool} training cases have {label.name}; small sizes may hold none.")
        if flagged := sum(self.selection.cases[case].state == "flagged" for case in self.used_cases):
            found.append(f"{flagged} of the masks are flagged as doubtful.")
        return found

    @property
    def used_cases(self) -> tuple[str, ...]:
        return (*self.split.pool, *self.split.validation, *self.split.test)


def outline_study(project: Project, request: StudyRequest, progress: Progress = no_progress) -> Outline:
    """Quick, except that brains are preprocessed the first time, to leave out those for which it fails."""
    outline = _outline(project, request, [])
    brain = outline.recipe.preprocessing.brain(outline.selection.channels)
    if brain is None:
        return outline
    from engine.project import left_out_note, screen_cases

    left_out: list[str] = []
    # Leaving a case out may draw another into the test set.
    while failed := screen_cases(
        project, [*map(outline.selection.cases.__getitem__, outline.used_cases)], brain, progress
    ):
        left_out += failed
        try:
            outline = _outline(project, request, left_out)
        except UserError as error:
            raise UserError(f"{left_out_note(left_out)} {error}") from error
    notes = (*outline.selection.notes, left_out_note(left_out)) if left_out else outline.selection.notes
    return replace(outline, selection=replace(outline.selection, notes=notes))


def _outline(project: Project, request: StudyRequest, left_out: list[str]) -> Outline:
    check_numbers(request)
    if request.name is not None:
        _require_free_name(project, request.name)
    recipe = load_recipe(
        request.recipe,
        protocol=request.protocol,
        preprocessing=request.preprocessing,
        network=request.network,
        skip_steps=request.skip_steps,
    )
    settle_journals(project)
    selection = select_cases(project, project.cases(), request)
    protocol = recipe.protocol.model_copy(
        update={"test_share": request.test_share or recipe.protocol.test_share}
    )
    groups = {case: selection.groups[case] for case in selection.cases if case not in left_out}
    pool, test = (
        listed and [case for case in listed if case in groups]
        for listed in (request.pool_cases, request.test_cases)
    )
    split = split_cases(groups, protocol, pool, test, selection.chosen_by_model)
    labels = select_labels(project, [selection.cases[case] for case in split.pool], request.labels)
    if request.sizes is None:
        # The ladder is made of random draws; cases that a model picked add one size on top.
        drawn = len(set(split.pool) - selection.chosen_by_model)
        sizes = tuple(sorted({*default_sizes(drawn, protocol), len(split.pool)}))
    else:
        sizes = checked_sizes(request.sizes, len(split.pool))
    return Outline(request, recipe, selection, split, labels, sizes, request.repeats or protocol.repeats)


def plan_study(project: Project, outline: Outline, progress: Progress = no_progress) -> Plan:
    pool = [outline.selection.cases[case] for case in outline.split.pool]
    values = [label.value for label in outline.labels]
    fingerprint = measure_pool(project, pool, outline.selection.channels, values, progress)
    brain = outline.recipe.preprocessing.brain(outline.selection.channels)
    return make_plan(fingerprint, outline.recipe, outline.sizes[-1], brain)


def draft_study(project: Project, outline: Outline, plan: Plan) -> Study:
    """A study that is not yet stored."""
    request, split, selection = outline.request, outline.split, outline.selection
    record = StudyRecord(
        name=request.name or free_name(project),
        created=datetime.now(UTC),
        segladder_version=version("segladder"),
        request=request,
        recipe=outline.recipe,
        labels=outline.labels,
        channels=selection.channels,
        cases={case: selection.pin(case) for case in outline.used_cases},
        split=split,
        orders=tuple(
            training_order(split.pool, selection.groups, request.seed, repeat + 1, selection.chosen_by_model)
            for repeat in range(outline.repeats)
        ),
        sizes=outline.sizes,
        seed=request.seed,
        target=request.target,
        minutes_per_case=request.minutes_per_case,
        plan=plan,
        training_length=length_without_pilot(
            request.steps, None, plan, outline.sizes, outline.patient_count(split.pool)
        ),
        # Small runs gain more from running side by side than from threads.
        threads_per_run=min(8, max(1, usable_processors() // 8)),
    )
    return Study(project, record)


def store_study(study: Study) -> Study:
    with locked(study.folder / ".lock", f"Study {study.name!r} is being made elsewhere. Try again."):
        _require_free_name(study.project, study.name)
        study.record.write(study.folder / STUDY_FILE)
    return study


def free_name(project: Project) -> str:
    names = (f"study-{number}" for number in itertools.count(1))
    return next(name for name in names if not Study.exists(project, name))


def check_numbers(request: StudyRequest) -> None:
    for name, value, lowest, highest in (
        ("number of repeats", request.repeats, 1, MAX_REPEATS),
        ("number of updates", request.steps, 1, MAX_STEPS),
        ("seed", request.seed, 0, 2**63),
        ("test share", request.test_share, 0.01, 0.9),
        ("time limit in minutes", request.time_limit_minutes, 0.1, 1_000_000),
        ("labelling time in minutes", request.minutes_per_case, 0.01, 10_000),
    ):
        if value is not None and not lowest <= value <= highest:
            raise UserError(f"The {name} is {value}; it must lie between {lowest} and {highest}.")
    if request.target is not None and not 0 < request.target < 1:
        raise UserError(
            f"The target is {request.target}; it must be a Dice score between 0 and 1, such as 0.85."
        )
    if request.name is not None and not 0 < len(request.name.strip()) <= _MAX_NAME_LENGTH:
        raise UserError(f"A study's name must have 1 to {_MAX_NAME_LENGTH} characters.")


def whole_numbers(text: str | None, field: str) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, text.replace(",", " ").replace(";", " ").split()))
    except ValueError:
        raise UserError(
            f"{field}: {text!r} is not a list of whole numbers. Put commas between them, such as 4,8,16."
        ) from None


def _require_free_name(project: Project, name: str) -> None:
    if Study.exists(project, name):
        raise UserError(f"There is already a study named {name!r}. Choose another name.")
