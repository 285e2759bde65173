"""Finds, for each labelled case, a model that never saw its patient."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from engine.errors import UserError
from engine.labelling import folds
from engine.progress import Progress
from engine.project.project import Project
from engine.project.records import Label
from engine.runner.exporting import run_model
from engine.runner.pool import Hardware
from engine.studies.selection import Selection
from engine.studies.splitting import apart_from
from engine.studies.study import Study

# A model that knows fewer of today's masks than this would mostly report its own faults.
_MIN_KNOWN_SHARE = 0.5
_MIN_STUDY_DICE = 0.3


class _Judge(NamedTuple):
    mask_digests: Mapping[str, str]  # of every case that it saw
    model: Callable[[], Path]


def assign_judges(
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
        raise UserError(f"{project.root}: a review needs masks from at least two patients. Label more.")
    values = tuple(label.value for label in labels)
    for model, fold in folds.stored_folds(project).items():
        fits = (fold.channels, fold.label_values) == (selection.channels, values)
        if steps or not (fits and _knows_enough(fold.mask_digests, selection)):
            folds.delete_fold(model)
    assigned: dict[Path, list[str]] = {}
    left = list(selection.cases)

    def assign(judges: Iterator[_Judge]) -> None:
        nonlocal left
        for judge in judges:
            seen = [case for case in judge.mask_digests if case in selection.groups]
            if unseen := apart_from(seen, left, selection.groups):
                progress(0, 0, "Loading the models")
                assigned.setdefault(judge.model(), []).extend(unseen)
                left = sorted(set(left) - set(unseen))

    assign(_study_judges(project, selection, values))
    assign(_fold_judges(project))
    if left:
        folds.train_folds(project, selection, labels, left, hardware, steps, progress)
        assign(_fold_judges(project))
    return assigned


def _fold_judges(project: Project) -> Iterator[_Judge]:
    for model, fold in folds.stored_folds(project).items():
        yield _Judge(fold.mask_digests, partial(Path, model))


def _study_judges(project: Project, selection: Selection, values: tuple[int, ...]) -> Iterator[_Judge]:
    for study in reversed(Study.all(project)):
        record = study.record
        if (record.channels, tuple(record.label_values)) != (selection.channels, values):
            continue
        for run, result in reversed(study.sound_results()):
            seen = (*run.train_cases, *record.split.validation)
            digests = {case: record.cases[case].mask_digest for case in seen}
            trained = run.steps >= folds.MIN_FOLD_STEPS and (result.dice() or 0) >= _MIN_STUDY_DICE
            if trained and not run.cleared_path.exists() and _knows_enough(digests, selection):
                yield _Judge(digests, partial(run_model, study, run, result))


def _knows_enough(mask_digests: Mapping[str, str], selection: Selection) -> bool:
    known = sum(mask_digests.get(case) == selection.pin(case).mask_digest for case in selection.cases)
    return known >= _MIN_KNOWN_SHARE * len(selection.cases)
