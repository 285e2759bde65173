"""Checks the integrity of a study's record, caches and runs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from safetensors import safe_open

from engine.maintenance.repair import (
    ASIDE_FOLDER,
    IntegrityIssue,
    read_or_none,
    repair_from_backup,
    set_aside,
)
from engine.project import CASE_FILE, Project
from engine.storage import NewerFormat, backup_path, checksum_matches
from engine.studies import STUDY_FILE, Run, RunResult, Study, read_study

_SCORE_AGAIN, _TRAIN_AGAIN = (f"Resume the study to {verb} this run again." for verb in ("score", "train"))
# For each of a run's files: how it comes back, and what must go with it for that to happen.
_RUN_FILES = {
    "model": ("The next export makes it again.", []),
    "result": (_SCORE_AGAIN, []),
    "predictions": (_SCORE_AGAIN, ["result-*"]),
    "checkpoint": (_TRAIN_AGAIN, []),
    "weights": (_TRAIN_AGAIN, ["result-*", "measures-*", "scores-*", "model-*"]),
    "history": (_TRAIN_AGAIN, ["result-*", "measures-*", "scores-*", "model-*", "weights.*"]),
}


def check_study(project: Project, folder: Path) -> list[IntegrityIssue]:
    """The integrity issues of one study's record, pinned masks, prepared cases and runs."""
    path = folder / STUDY_FILE
    if not any(each.exists() for each in (path, backup_path(path), folder / "runs")):
        return []  # stopped before it was stored
    record = read_or_none(lambda: read_study(path, verify=True))
    if record is None:
        message = f"{folder.name}: this study's record is missing or damaged."
        remedy = f"Moves the study to the folder {ASIDE_FOLDER}. Start it again afterwards."
        return [
            repair_from_backup(project, path, message, read_study)
            or IntegrityIssue(path, message, remedy, partial(set_aside, project, folder))
        ]
    study = Study(project, record)
    return [*_lost_masks(study), *_check_caches(study), *_check_runs(study)]


def _lost_masks(study: Study) -> Iterator[IntegrityIssue]:
    project, lost = study.project, []
    removed = (
        read_or_none(lambda: project.info.removed_masks) or ()
    )  # a damaged project.json is reported itself
    for case_id, pinned in study.record.cases.items():
        if pinned.mask_digest in removed:
            continue  # removed on purpose: the study says so itself
        case = read_or_none(partial(project.case, case_id))
        if case is None and backup_path(project.case_folder(case_id) / CASE_FILE).exists():
            continue  # reported with the case
        pin = case.versions[pinned.mask_version - 1 : pinned.mask_version] if case else ()
        if not pin or pin[0].lost or pin[0].digest != pinned.mask_digest:
            lost.append(case_id)
    if lost:
        yield IntegrityIssue(
            study.folder / STUDY_FILE,
            f"Study {study.name!r} used masks that the project no longer holds: {', '.join(lost[:5])}"
            + (f" and {len(lost) - 5:,} more." if lost[5:] else "."),
            "Its finished results stand. Extend it with the corrected masks (--refresh), or delete it.",
        )


def _check_caches(study: Study) -> Iterator[IntegrityIssue]:
    for case_id in sorted(study.record.scan_ids):
        prepared = study.prepared(case_id)
        if prepared.exists() and not prepared.is_intact():
            message = f"Study {study.name!r}: its prepared copy of {case_id} is damaged."
            remedy = "Sets it aside; the study makes it again when needed."
            yield IntegrityIssue(
                prepared.paths[0], message, remedy, partial(_discard, study, *prepared.paths)
            )


def _check_runs(study: Study) -> Iterator[IntegrityIssue]:
    stored = (path for path in study.folder.glob("runs/*/*") if _kind(path) in _RUN_FILES)
    damaged = {path for path in stored if not _is_intact(path) and path.exists()}
    for run in study.all_runs:
        damaged |= _missing_files(study, run)
    for path in sorted(damaged):
        kind = _kind(path)
        outcome, dependants = _RUN_FILES[kind]
        also = [each for pattern in dependants for each in path.parent.glob(pattern)]
        message = f"Study {study.name!r}: a run's {kind} file is missing or damaged."
        yield IntegrityIssue(
            path, message, f"Sets it aside. {outcome}", partial(_discard, study, path, *also)
        )


def _kind(path: Path) -> str:
    return path.stem.partition("-")[0]


def _missing_files(study: Study, run: Run) -> set[Path]:
    if not run.result_path.exists():
        return set()
    result = read_or_none(lambda: study.result_of(run))
    if result is None:
        return {run.result_path}
    needed = [run.predictions_path, run.history_path]
    if not run.cleared_path.exists():
        needed.append(run.weights_path)
    return (
        set() if result.failure or study.record.trained_by else {path for path in needed if not path.exists()}
    )


def _is_intact(path: Path) -> bool:
    try:
        match path.suffix:
            case ".json":
                RunResult.read(path, verify=True)
            case ".onnx":
                return checksum_matches(path.read_bytes())
            case ".safetensors":
                with safe_open(path, "numpy"):
                    return checksum_matches(path.read_bytes())
            case ".npz":
                with ZipFile(path) as archive:
                    return archive.testzip() is None
            case ".npy":
                np.lib.format.open_memmap(path, mode="r")
    except NewerFormat:
        raise
    except Exception:  # five readers, with a dozen kinds of error between them
        return False
    return True


def _discard(study: Study, *paths: Path) -> None:
    with study.stopped("restore"):
        set_aside(study.project, *paths)
