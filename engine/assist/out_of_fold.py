"""Out-of-fold models: for each labelled case, a model that never saw its patient."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from engine.assist.review_queue import review_folder
from engine.assist.unstored import trained, unstored_runs
from engine.core import Progress, UserError
from engine.project import Case, Label, Project, Snapshot
from engine.runner import Hardware, LocalPool, run_model
from engine.storage import Record, remove_file, write_bytes
from engine.studies import (
    Run,
    RunResult,
    Split,
    Study,
    StudyRequest,
    Subset,
    apart_from,
    assemble_study,
    take_patients,
)

# A model that knows fewer of today's masks than this would mostly report its own faults.
_MIN_KNOWN_SHARE = 0.5
_MIN_STUDY_DICE = 0.3
FOLD_COUNT = 4
# A short run finds the outline and has no time to memorise a wrong mask.
MIN_FOLD_STEPS = 200
_SHARE_OF_PLAN_STEPS = 1 / 8


class _OutOfFoldModel(NamedTuple):
    """A candidate model: the masks that it saw, and a function that gives its file."""

    mask_digests: Mapping[str, str]  # of every case that it saw
    model: Callable[[], Path]


def assign_out_of_fold_models(
    project: Project,
    snapshot: Snapshot,
    channels: tuple[str, ...],
    labels: tuple[Label, ...],
    hardware: Hardware,
    steps: int | None,
    progress: Progress,
) -> dict[Path, list[str]]:
    """Gives each labelled case a model that never saw its patient, as case ids by model file.

    A study's models come first, then earlier folds; new folds are trained for the rest. With `steps`,
    earlier folds are dropped and the new ones get that many steps.
    """
    cases, groups = snapshot.labelled(channels), snapshot.groups
    if len({groups[case] for case in cases}) < 2:
        raise UserError("a review needs masks from at least two patients. Label more.", path=project.root)
    values = tuple(label.value for label in labels)
    for model, fold in stored_folds(project).items():
        fits = (fold.channels, fold.label_values) == (channels, values)
        if steps or not (fits and _knows_enough(fold.mask_digests, cases)):
            delete_fold(model)
    assigned: dict[Path, list[str]] = {}
    left = list(cases)

    def assign(models: Iterator[_OutOfFoldModel]) -> None:
        nonlocal left
        for candidate in models:
            seen = [case for case in candidate.mask_digests if case in groups]
            if unseen := apart_from(seen, left, groups):
                progress(0, 0, "Loading the models")
                assigned.setdefault(candidate.model(), []).extend(unseen)
                left = sorted(set(left) - set(unseen))

    assign(_study_models(project, cases, channels, values))
    assign(_fold_models(project))
    if left:
        train_folds(project, snapshot, channels, labels, left, hardware, steps, progress)
        assign(_fold_models(project))
    return assigned


def _fold_models(project: Project) -> Iterator[_OutOfFoldModel]:
    for model, fold in stored_folds(project).items():
        yield _OutOfFoldModel(fold.mask_digests, partial(Path, model))


def _study_models(
    project: Project, cases: Mapping[str, Case], channels: tuple[str, ...], values: tuple[int, ...]
) -> Iterator[_OutOfFoldModel]:
    for study in reversed(Study.all(project)):
        record = study.record
        if record.trained_by or (record.channels, tuple(record.label_values)) != (channels, values):
            continue
        for run, result in reversed(study.intact_results()):
            seen = (*run.train_cases, *record.split.validation)
            digests = {case: record.cases[case].mask_digest for case in seen}
            trained = run.steps >= MIN_FOLD_STEPS and (result.dice() or 0) >= _MIN_STUDY_DICE
            if trained and not run.cleared_path.exists() and _knows_enough(digests, cases):
                yield _OutOfFoldModel(digests, partial(run_model, study, run, result))


def _knows_enough(mask_digests: Mapping[str, str], cases: Mapping[str, Case]) -> bool:
    known = sum(mask_digests.get(case.id) == case.versions[-1].digest for case in cases.values())
    return known >= _MIN_KNOWN_SHARE * len(cases)


class Fold(Record):
    """What an out-of-fold or quick model was trained on. It lies beside its model, under the same name."""

    channels: tuple[str, ...]
    label_values: tuple[int, ...]
    mask_digests: dict[str, str]  # by training case


def stored_folds(project: Project) -> dict[Path, Fold]:
    """The folds of earlier reviews, by their model's file."""
    models = sorted(review_folder(project).glob("fold-*.onnx"))
    records = {model: model.with_suffix(".json") for model in models}
    return {model: Fold.read(record) for model, record in records.items() if record.exists()}


def delete_fold(model: Path) -> None:
    for path in (model.with_suffix(".json"), model):
        remove_file(path)


def train_folds(
    project: Project,
    snapshot: Snapshot,
    channels: tuple[str, ...],
    labels: tuple[Label, ...],
    uncovered: Sequence[str],
    hardware: Hardware,
    steps: int | None,
    progress: Progress,
) -> None:
    """Trains and stores folds, so that each case of `uncovered` has one that never saw its patient."""
    with LocalPool(hardware) as pool:
        cases = tuple(snapshot.labelled(channels))
        request = StudyRequest(name="review", sizes=(len(cases) - 1,), start="scratch", unlabelled="no")
        split = Split(test=cases[:1], pool=cases[1:])  # a record needs one; each fold makes its own
        study = replace(
            assemble_study(project, snapshot, request, split, channels, labels, progress),
            scratch_folder=review_folder(project) / "training",
        )
        steps = steps or max(MIN_FOLD_STEPS, round(study.record.plan.steps * _SHARE_OF_PLAN_STEPS))
        runs = [
            study.make_run(Subset(number, apart_from(held_out, cases, study.groups), ()), steps)
            for number, held_out in enumerate(_held_out_parts(uncovered, study.groups), start=1)
        ]
        with unstored_runs(study, progress):
            for run, result in trained(study, runs, pool, "Training quick models", progress):
                _store(study, run, result)


def _held_out_parts(uncovered: Sequence[str], groups: Mapping[str, str]) -> list[list[str]]:
    """The cases that each fold holds out: as few parts as leave it three quarters of all to learn from."""
    count = min(FOLD_COUNT, -(-FOLD_COUNT * len(uncovered) // len(groups)))
    parts: list[list[str]] = [[] for _ in range(count)]
    part_of: dict[str, list[str]] = {}
    for case in take_patients(uncovered, groups, len(uncovered), "review"):
        part_of.setdefault(groups[case], min(parts, key=len)).append(case)
    return [part for part in parts if part]


def _store(study: Study, run: Run, result: RunResult) -> None:
    record = study.record
    model = review_folder(study.project) / f"fold-{secrets.token_hex(4)}.onnx"
    write_bytes(model, run_model(study, run, result).read_bytes())
    Fold(
        channels=record.channels,
        label_values=tuple(record.label_values),
        mask_digests={case: record.cases[case].mask_digest for case in run.train_cases},
    ).write(model.with_suffix(".json"))
