"""Frees the disk space of what a study can do without. Its results, report and model stay."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from engine.core import UserError
from engine.runner import model_run, model_runs
from engine.storage import is_locked, remove_file, write_failure
from engine.studies import CLEARED_FILE, TEACHERS_FOLDER, Study

Clearable = Literal["caches", "checkpoints"]
CLEARABLE: dict[Clearable, str] = {
    "caches": "Prepared copies of the scans, and exported models. They are made again when needed.",
    "checkpoints": "The weights of every run but the study's model. Smaller sizes can then no longer be "
    "exported, and unfinished runs start again.",
}


@dataclass(frozen=True, slots=True)
class DiskUse:
    """The disk space that a study takes, and how much of it can be cleared."""

    study: Study
    is_running: bool
    clearable_bytes: dict[Clearable, int]
    total_bytes: int


def disk_use(study: Study) -> DiskUse:
    clearable = {kind: _size_bytes(_files(study, kind)) for kind in CLEARABLE}
    everything = [path for path in study.folder.rglob("*") if path.is_file()]
    return DiskUse(study, is_locked(study.lock_path), clearable, _size_bytes(everything))


def clear_study(study: Study, kinds: Collection[Clearable]) -> int:
    """Deletes these kinds of file from a study that is not running, and returns the bytes freed."""
    with study.stopped("clear"):
        paths = [path for kind in kinds for path in _files(study, kind)]
        freed_bytes = _size_bytes(paths)
        for path in paths:
            try:
                if path.name.startswith("weights"):
                    (path.parent / CLEARED_FILE).touch()
                remove_file(path)
            except OSError as error:
                raise write_failure(path, error) from error
    return freed_bytes


def _files(study: Study, kind: Clearable) -> list[Path]:
    if kind == "caches":
        patterns = "prepared/[!.]*", "runs/*/model-*.onnx", f"runs/*/{TEACHERS_FOLDER}/*/[0-9]*.np[yz]"
        return [path for pattern in patterns for path in study.folder.glob(pattern)]
    try:
        has_model = bool(model_runs(study, study.results()))
    except UserError:  # with a damaged result, it is not known which run is the model
        return []
    kept = model_run(study)[0].weights_path if has_model else None
    return [path for path in study.folder.glob("runs/**/[!.]*.safetensors") if path != kept]


def _size_bytes(paths: list[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # a running study has replaced it
            total += path.stat().st_size
    return total
