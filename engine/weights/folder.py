"""The user's folder of weights. A file in it counts only while it matches its checksum."""

import hashlib
import os
import shutil
from functools import cache
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path

from engine.core import Notice, Progress, UserError, disk_text, listed, no_progress
from engine.storage import replacing
from engine.weights.catalogue import PRETRAINED_MODELS, WEIGHTS_FILE, PinnedFile, pretrained_model

FOLDER_VARIABLE = "SEGLADDER_WEIGHTS"
WeightsState = Literal["installed", "not installed", "partly downloaded", "damaged"]
WEIGHTS_MISSING = "weights-missing"


def weights_folder() -> Path:
    """Where weights are kept, in one folder a model."""
    moved = os.environ.get(FOLDER_VARIABLE)
    return Path(moved).expanduser().absolute() if moved else user_data_path("segladder", False) / "weights"


def installed_weights(name: str) -> Path | None:
    """A model's safetensors file, if it is installed and whole. Its `config.json` lies beside it."""
    return weights_folder() / name / WEIGHTS_FILE if weights_state(name) == "installed" else None


def weights_state(name: str) -> WeightsState:
    folder = weights_folder() / name
    lacking = [folder / file.name for file in lacking_files(name)]
    if not lacking:
        return "installed"
    if any(partial_path(path).exists() for path in lacking):
        return "partly downloaded"
    return "damaged" if any(path.exists() for path in lacking) else "not installed"


def lacking_files(name: str) -> list[PinnedFile]:
    """The files of a model that are missing from its folder, or damaged."""
    folder = weights_folder() / name
    return [file for file in pretrained_model(name).files if not is_copy_of(folder / file.name, file)]


def missing_weights_notice(name: str) -> Notice:
    """Says what these weights would add, and how to get them."""
    model = pretrained_model(name)
    return Notice(
        WEIGHTS_MISSING,
        f"{model.title} is {weights_state(name)}. It lets segladder {model.purpose}: "
        f"`segladder weights fetch {name}` downloads it ({disk_text(model.size_bytes)}, {model.licence}).",
    )


def add_weights(source: Path, progress: Progress = no_progress) -> list[str]:
    """Installs each model whose files are somewhere in `source`, under any name, and gives their names."""
    if not source.is_dir():
        raise UserError("is not a folder. Name the folder that holds the weights.", path=source)
    found = _pinned_files_in(source, progress)
    models = [model for model in PRETRAINED_MODELS.values() if found.keys() & set(model.files)]
    if not models:
        titles = listed(model.title for model in PRETRAINED_MODELS.values())
        raise UserError(
            f"holds no undamaged file of {titles}. Run `segladder weights fetch` on a computer with "
            "internet, and copy the folder that it names.",
            path=source,
        )
    lacking = {model.name: lacking_files(model.name) for model in models}
    for model in models:
        if absent := [file.name for file in lacking[model.name] if file not in found]:
            raise UserError(
                f"{model.title}'s {listed(absent)} is missing, cut off or damaged. Nothing was added. "
                f"Copy it again, or download it from {model.page_url}",
                path=source,
                code="weights-damaged",
            )
    for name, files in lacking.items():
        for file in files:
            progress(0, 0, f"Copying {PRETRAINED_MODELS[name].title}")
            with replacing(weights_folder() / name / file.name) as temporary:
                shutil.copyfile(found[file], temporary)
    return list(lacking)


def partial_path(path: Path) -> Path:
    """Where a download grows until it is whole."""
    return path.with_name(f"{path.name}.part")


def is_copy_of(path: Path, file: PinnedFile) -> bool:
    if not path.is_file():
        return False
    status = path.stat()
    stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    return status.st_size == file.size_bytes and _sha256(path, stamp) == file.sha256


@cache
def _sha256(path: Path, stamp: tuple[int, ...]) -> str:
    """The file's checksum, read again only when its `stamp` changes."""
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _pinned_files_in(source: Path, progress: Progress) -> dict[PinnedFile, Path]:
    wanted = [file for model in PRETRAINED_MODELS.values() for file in model.files]
    found: dict[PinnedFile, Path] = {}
    for path in source.rglob("*"):
        progress(0, 0, "Looking for weights")
        found |= {file: path for file in wanted if file not in found and is_copy_of(path, file)}
    return found
