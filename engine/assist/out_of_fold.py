"""Out-of-fold models: for each labelled case, a model that never saw its patient."""

import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from engine.assist.review_queue import review_folder
from engine.core import Progress, UserError
from engine.project import Label, Project
from engine.runner import Hardware, LocalPool, run_model
from engine.storage import Record, write_bytes
from engine.studies import (
    Outline,
    Run,
    Selection,
    Split,
    Study,
    StudyRequest,
    apart_from,
    draft_study,
    load_recipe,
    plan_study,
    prepare_cases,
    take_patients,
)

# A model that knows fewer of today's masks than this would mostly report its own faults.
_MIN_KNOWN_SHARE = 0.5
_MIN_STUDY_DICE = 0.3
FOLD_COUNT = 4
# A short run finds the outline and has no time to memorise a wrong mask.
MIN_FOLD_STEPS = 200
_SHARE_OF_PLAN_STEPS = 1 / 8
_POLL_S = 0.2


class _OutOfFoldModel(NamedTuple):
    mask_digests: Mapping[str, str]  # of every case that it saw
    model: Callable[[], Path]


def assign_out_of_fold_models(
    project: Project,
    selection: Selection,
    labels: Sequence[Label],
    hardware: Hardware,
    steps: int | None,
    progress: Progress,
) -> dict[Path, list[str]]:
    """Cases by model file. A study's models come first, then earlier folds; the rest are trained now.

    With `steps`, earlier folds are dropped and the new ones get that many updates.
    """
    if len({selection.groups[case] for case in selection.cases}) < 2:
        raise UserError("a review needs masks from at least two patients. Label more.", path=project.root)
    values = tuple(label.value for label in labels)
    for model, fold in stored_folds(project).items():
        fits = (fold.channels, fold.label_values) == (selection.channels, values)
        if steps or not (fits and _knows_enough(fold.mask_digests, selection)):
            delete_fold(model)
    assigned: dict[Path, list[str]] = {}
    left = list(selection.cases)

    def assign(models: Iterator[_OutOfFoldModel]) -> None:
        nonlocal left
        for candidate in models:
            seen = [case for case in candidate.mask_digests if case in selection.groups]
            if unseen := apart_from(seen, left, selection.groups):
                progress(0, 0, "Loading the models")
                assigned.setdefault(candidate.model(), []).extend(unseen)
                left = sorted(set(left) - set(unseen))

    assign(_study_models(project, selection, values))
    assign(_fold_models(project))
    if left:
        train_folds(project, selection, labels, left, hardware, steps, progress)
        assign(_fold_models(project))
    return assigned


def _fold_models(project: Project) -> Iterator[_OutOfFoldModel]:
    for model, fold in stored_folds(project).items():
        yield _OutOfFoldModel(fold.mask_digests, partial(Path, model))


def _study_models(
    project: Project, selection: Selection, values: tuple[int, ...]
) -> Iterator[_OutOfFoldModel]:
    for study in reversed(Study.all(project)):
        record = study.record
        if (record.channels, tuple(record.label_values)) != (selection.channels, values):
            continue
        for run, result in reversed(study.intact_results()):
            seen = (*run.train_cases, *record.split.validation)
            digests = {case: record.cases[case].mask_digest for case in seen}
            trained = run.steps >= MIN_FOLD_STEPS and (result.dice() or 0) >= _MIN_STUDY_DICE
            if trained and not run.cleared_path.exists() and _knows_enough(digests, selection):
                yield _OutOfFoldModel(digests, partial(run_model, study, run, result))


def _knows_enough(mask_digests: Mapping[str, str], selection: Selection) -> bool:
    known = sum(mask_digests.get(case) == selection.pin(case).mask_digest for case in selection.cases)
    return known >= _MIN_KNOWN_SHARE * len(selection.cases)


class Fold(Record):
    """Lies beside its model, under the same name."""

    channels: tuple[str, ...]
    label_values: tuple[int, ...]
    mask_digests: dict[str, str]  # by training case


class _Folds(Study):
    """Never stored, and kept apart from the project's studies."""

    @cached_property
    def folder(self) -> Path:
        return review_folder(self.project) / "training"


def stored_folds(project: Project) -> dict[Path, Fold]:
    """By the model's file."""
    models = sorted(review_folder(project).glob("fold-*.onnx"))
    records = {model: model.with_suffix(".json") for model in models}
    return {model: Fold.read(record) for model, record in records.items() if record.exists()}


def delete_fold(model: Path) -> None:
    for path in (model.with_suffix(".json"), model):
        path.unlink(missing_ok=True)


def train_folds(
    project: Project,
    selection: Selection,
    labels: Sequence[Label],
    uncovered: Sequence[str],
    hardware: Hardware,
    steps: int | None,
    progress: Progress,
) -> None:
    """Afterwards each case of `uncovered` has a stored fold that never saw its patient."""
    with LocalPool(hardware) as pool:
        cases = tuple(selection.cases)
        outline = Outline(
            StudyRequest(name="review"),
            load_recipe("fast"),
            selection,
            Split(test=cases[:1], pool=cases[1:]),  # a record needs one; each fold makes its own
            tuple(labels),
            sizes=(len(cases) - 1,),
            repeats=1,
        )
        plan = plan_study(project, outline, progress)
        study = _Folds(project, draft_study(project, outline, plan).record)
        steps = steps or max(MIN_FOLD_STEPS, round(plan.steps * _SHARE_OF_PLAN_STEPS))
        runs = [
            study.make_run(number, steps, apart_from(held_out, cases, selection.groups), ())
            for number, held_out in enumerate(_held_out_parts(uncovered, selection), start=1)
        ]
        shutil.rmtree(study.folder, ignore_errors=True)  # what a killed review left followed another plan
        try:
            prepare_cases(study, cases, progress)
            _train(study, runs, pool, progress)
        finally:
            shutil.rmtree(study.folder, ignore_errors=True)


def _held_out_parts(uncovered: Sequence[str], selection: Selection) -> list[list[str]]:
    """As few parts as leave each fold three quarters of the cases to learn from."""
    groups = selection.groups
    count = min(FOLD_COUNT, -(-FOLD_COUNT * len(uncovered) // len(selection.cases)))
    parts: list[list[str]] = [[] for _ in range(count)]
    part_of: dict[str, list[str]] = {}
    for case in take_patients(uncovered, groups, len(uncovered), "review"):
        part_of.setdefault(groups[case], min(parts, key=len)).append(case)
    return [part for part in parts if part]


def _train(study: Study, runs: Sequence[Run], pool: LocalPool, progress: Progress) -> None:
    pool.open(study.record.threads_per_run)
    futures = [pool.submit("run_job", study.job(run)) for run in runs]
    total, done = sum(run.steps for run in runs), 0
    for run, future in zip(runs, futures, strict=True):
        while not wait([future], _POLL_S).done:
            done = max(done, sum(each.steps_done() for each in runs))
            progress(done, total, "Training quick models")
        future.result()
        _store(study, run)


def _store(study: Study, run: Run) -> None:
    result, record = run.result(), study.record
    assert result is not None
    if result.failure:
        raise UserError(f"A model for the review failed: {result.failure} Check the scans for odd values.")
    model = review_folder(study.project) / f"fold-{secrets.token_hex(4)}.onnx"
    write_bytes(model, run_model(study, run, result).read_bytes())
    Fold(
        channels=record.channels,
        label_values=tuple(record.label_values),
        mask_digests={case: record.cases[case].mask_digest for case in run.train_cases},
    ).write(model.with_suffix(".json"))
