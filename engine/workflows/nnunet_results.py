"""Reads nnU-Net's validation summaries of an exported ladder back, as a study."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

from engine.core import UserError, some_of
from engine.metrics import Overlap, target_metric
from engine.project import Project
from engine.storage import MAX_RECORD_BYTES
from engine.studies import (
    GOAL_FIELDS,
    MAX_STEPS,
    RunResult,
    Study,
    StudyRequest,
    Subset,
    TrainingLength,
    check_numbers,
)
from engine.workflows.nnunet_ladder import LADDER_MARK, ExportedLadder, exported_ladders_folder, nnunet_folds

# 1,000 epochs of 250 steps, unless a fold's debug.json says otherwise.
_STANDARD_STEPS = 250_000
_EXPORT_REMEDY = "Train on a dataset from `segladder export-nnunet --ladder` of this project."


def import_nnunet_results(
    project: Project, folder: Path, source: str | None = None, name: str | None = None
) -> Study:
    """Stores the finished folds under `folder` as a study of that `name`. Importing again adds later folds.

    `source` names the exported study, for results that do not say which export they come from.
    """
    model_folder = _model_folder(folder)
    folds = {int(each.name.removeprefix("fold_")): each for each in _finished_folds(model_folder)}
    exported = _exported_ladder(project, model_folder, folds.values(), source)
    study = _imported_study(project, exported, model_folder, _steps(folds.values()), name)
    subsets = nnunet_folds(study)
    if max(folds) >= len(subsets):
        text = f"is no fold of the ladder, which has folds 0 to {len(subsets) - 1}. Move it away."
        raise UserError(text, path=folds[max(folds)])
    results = {number: _result(each, subsets[number], exported) for number, each in folds.items()}
    runs = {(run.repeat, run.size, run.fold): run for run in study.store().runs}
    for number, result in results.items():
        subset = subsets[number]
        result.write(runs[subset.repeat, len(subset.train), subset.fold].result_path)
    return study


def _finished_folds(model_folder: Path) -> list[Path]:
    summaries = model_folder.glob("fold_*/validation/summary.json")
    return [
        path.parents[1] for path in summaries if re.fullmatch(r"fold_\d+", path.parents[1].name, re.ASCII)
    ]


def _model_folder(folder: Path) -> Path:
    """The one folder of a trainer and configuration, at or up to two levels under `folder`."""
    found = [each for each in (folder, *folder.glob("*/"), *folder.glob("*/*/")) if _finished_folds(each)]
    if not found:
        raise UserError(
            "holds no fold_N/validation/summary.json. Choose nnU-Net's results folder, such as "
            "nnUNet_results/Dataset501_Name, once a fold has finished.",
            path=folder,
        )
    if len(found) > 1:
        names = some_of([each.relative_to(folder).as_posix() for each in found], 5)
        raise UserError(f"holds several trainings ({names}). Choose the folder of one.", path=folder)
    return found[0]


def _exported_ladder(
    project: Project, model_folder: Path, folds: Iterable[Path], source: str | None
) -> ExportedLadder:
    # Each fold's debug.json quotes the dataset as it was when that fold was trained.
    descriptions = [path for fold in folds if (path := fold / "debug.json").exists()]
    marks = {
        tuple(LADDER_MARK.findall(_text(path))[:1])
        for path in descriptions or model_folder.glob("dataset.json")
    }
    if len(marks) > 1:
        raise UserError("holds folds of different exports. Move the older ones away.", path=model_folder)
    paths = sorted(exported_ladders_folder(project).glob("*.json"), key=lambda path: -path.stat().st_mtime)
    for ladder in (ExportedLadder.read(path) for path in paths if not marks or (path.stem,) in marks):
        if marks or source in (None, ladder.study.name):
            return ladder
    raise UserError(
        f"belongs to no ladder that this project has exported. {_EXPORT_REMEDY}", path=model_folder
    )


def _steps(folds: Iterable[Path]) -> int:
    lengths = set()
    for fold in folds:
        with suppress(UserError, LookupError, ValueError, TypeError):  # a custom trainer may not say
            settings = json.loads(_text(fold / "debug.json"))
            lengths.add(int(settings["num_epochs"]) * int(settings["num_iterations_per_epoch"]))
        if len(lengths) > 1:
            raise UserError(
                "trained for another length than the other folds, so they are not one curve.", path=fold
            )
    return max(1, min(lengths, default=_STANDARD_STEPS))


def _imported_study(
    project: Project, exported: ExportedLadder, model_folder: Path, steps: int, name: str | None
) -> Study:
    record, parts = exported.study, model_folder.resolve().name.split("__")
    is_named = len(parts) == 3  # as nnU-Net names it: trainer, plans and configuration
    trained_by = f"nnU-Net ({', '.join(parts[::-1])})" if is_named else "nnU-Net"
    name = name or f"{record.name[:60]}-nnunet" + (f"-{parts[-1][:30]}" if is_named else "")
    check_numbers(StudyRequest(name=name))
    study = Study(project, record).changed(
        name=name,
        created=datetime.now(UTC),
        trained_by=trained_by,
        rival_plan=None,
        rival_max_steps=None,
        start_pilot=None,
        unlabelled={},
        training_length=TrainingLength(steps=min(steps, MAX_STEPS), source="user"),
    )
    if target_metric(record.metric).of_masks:  # a summary holds only voxel counts
        study = study.changed(metric="dice", target=None, label_targets={})
    if not study.is_stored:
        return study
    earlier = Study.open(project, name).record
    if earlier.trained_by != trained_by:
        raise UserError(
            f"There is already another study named {name!r}. Delete it, or choose a name with --as."
        )
    return study.changed(**earlier.model_dump(include={"created", *GOAL_FIELDS}))


def _result(fold: Path, subset: Subset, exported: ExportedLadder) -> RunResult:
    path = fold / "validation" / "summary.json"
    try:
        by_stem = {_stem(each): each["metrics"] for each in json.loads(_text(path))["metric_per_case"]}
        if by_stem.keys() != {exported.stems[case] for case in subset.test}:
            raise UserError(f"scores other cases than this fold of the ladder. {_EXPORT_REMEDY}", path=path)
        overlaps = {case: _overlaps(by_stem[exported.stems[case]], case, exported) for case in subset.test}
        return RunResult(overlaps=overlaps, seconds=0, device="nnU-Net")
    except (LookupError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise UserError(
            "is cut off, or lacks a label's TP, FP and FN. Make it again with nnUNetv2_train --val.",
            path=path,
        ) from error


def _stem(entry: Mapping[str, Any]) -> str:
    name = PureWindowsPath(entry.get("reference_file") or entry["prediction_file"]).name  # either slash
    return re.sub(r"\.(nii\.gz|png)$", "", name)


def _overlaps(metrics: Mapping[str, Any], case: str, exported: ExportedLadder) -> tuple[Overlap, ...]:
    """One case's counts for each of the study's labels. nnU-Net's key is a number, or a region's numbers."""
    by_numbers = {frozenset(map(int, re.findall(r"\b\d+\b", key))): counts for key, counts in metrics.items()}
    record, overlaps = exported.study, []
    for value, numbers in zip(record.label_values, exported.label_numbers, strict=True):
        shared, false, missed = (int(by_numbers[frozenset(numbers)][key]) for key in ("TP", "FP", "FN"))
        is_drawn = value not in record.cases[case].undrawn_labels
        overlaps.append(Overlap(shared + missed, shared + false, shared) if is_drawn else Overlap(0, 0, 0))
    return tuple(overlaps)


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_RECORD_BYTES:
            raise UserError("is over 100 MB, far larger than nnU-Net writes it.", path=path)
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UserError(f"could not be read ({error.strerror}).", path=path) from error
