"""Short training runs that each leave some patients out, so that those can be judged fairly."""

import secrets
import shutil
from collections.abc import Sequence
from concurrent.futures import wait
from functools import cached_property
from pathlib import Path

from engine.cores import usable_cores
from engine.errors import UserError
from engine.labelling.review_queue import review_folder
from engine.progress import Progress
from engine.project.project import Project
from engine.project.records import Label
from engine.runner.exporting import run_model
from engine.runner.pool import Hardware, LocalPool
from engine.storage.atomic import write_bytes
from engine.storage.records import Record
from engine.studies.designing import Outline, draft_study, plan_study
from engine.studies.preparing import prepare_cases
from engine.studies.recipes import load_recipe
from engine.studies.records import Split, StudyRequest
from engine.studies.runs import Run
from engine.studies.selection import Selection
from engine.studies.splitting import apart_from, take_patients
from engine.studies.study import Study

FOLD_COUNT = 4
# A short run finds the outline and has no time to memorise a wrong mask.
MIN_FOLD_STEPS = 200
_SHARE_OF_PLAN_STEPS = 1 / 8
_POLL_S = 0.2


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
    unjudged: Sequence[str],
    hardware: Hardware,
    steps: int | None,
    progress: Progress,
) -> None:
    """Afterwards each case of `unjudged` has a stored fold that never saw its patient."""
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
            for number, held_out in enumerate(_held_out_parts(unjudged, selection), start=1)
        ]
        shutil.rmtree(study.folder, ignore_errors=True)  # what a killed review left followed another plan
        try:
            prepare_cases(study, cases, usable_cores(), progress)
            _train(study, runs, pool, progress)
        finally:
            shutil.rmtree(study.folder, ignore_errors=True)


def _held_out_parts(unjudged: Sequence[str], selection: Selection) -> list[list[str]]:
    """As few parts as leave each fold three quarters of the cases to learn from."""
    groups = selection.groups
    count = min(FOLD_COUNT, -(-FOLD_COUNT * len(unjudged) // len(selection.cases)))
    parts: list[list[str]] = [[] for _ in range(count)]
    part_of: dict[str, list[str]] = {}
    for case in take_patients(unjudged, groups, len(unjudged), "review"):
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
