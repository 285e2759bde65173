"""Downloading weights from the model hub. Nothing is sent but the address of each file."""

import os
from pathlib import Path

from engine.core import Progress, UserError, disk_text, no_progress
from engine.storage import locked, move_path, remove_file, write_failure
from engine.weights.catalogue import WEIGHTS_FILE, PinnedFile, PretrainedModel, pretrained_model
from engine.weights.folder import is_copy_of, lacking_files, partial_path, weights_folder

_SILENCE_S = 60
_PARTIAL_CONTENT = 206
_OFFLINE_REMEDY = "Without internet, use `segladder weights add FOLDER`."


def fetch_weights(name: str, progress: Progress = no_progress) -> Path:
    """Downloads what a model lacks, going on from where an earlier try stopped; gives its weights file."""
    model, folder = pretrained_model(name), weights_folder() / name
    if lacking_files(name):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with locked(folder / "download.lock", f"{model.title} is being downloaded already.", wait_s=0):
                for file in lacking_files(name):
                    _fetch_file(model, file, folder / file.name, progress)
        except OSError as error:
            raise write_failure(folder, error) from error
    return folder / WEIGHTS_FILE


def _fetch_file(model: PretrainedModel, file: PinnedFile, path: Path, progress: Progress) -> None:
    partial = partial_path(path)
    if _size_bytes(partial) < file.size_bytes:
        _download_rest(model, file, partial, progress)
    if not is_copy_of(partial, file):
        remove_file(partial)
        raise UserError(
            f"{model.title}'s {file.name} does not match its checksum, and was thrown away. Fetch it again. "
            f"If that fails too, a proxy may be changing the download. {_OFFLINE_REMEDY}",
            code="weights-damaged",
        )
    move_path(partial, path)


def _download_rest(model: PretrainedModel, file: PinnedFile, partial: Path, progress: Progress) -> None:
    """Appends to `partial`, since the hub's own download starts from nothing at each call."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from httpx2 import HTTPError, HTTPStatusError
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.errors import OfflineModeIsEnabled

    url = hf_hub_url(model.repository, file.name, revision=model.revision)
    held_bytes = _size_bytes(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held_bytes}-"} if held_bytes else {})
    activity = f"Downloading {model.title}"
    progress(held_bytes, file.size_bytes, activity)
    try:
        with get_session().stream("GET", url, headers=headers, timeout=_SILENCE_S) as response:
            response.raise_for_status()
            with partial.open("ab" if response.status_code == _PARTIAL_CONTENT else "wb") as output:
                for chunk in response.iter_bytes():
                    output.write(chunk)
                    if output.tell() > file.size_bytes:
                        break
                    progress(output.tell(), file.size_bytes, activity)
    except (HTTPError, OfflineModeIsEnabled) as error:
        cause = f"HTTP {error.response.status_code}" if isinstance(error, HTTPStatusError) else str(error)
        held_bytes = _size_bytes(partial)
        kept = f": it goes on from the {disk_text(held_bytes)} that came" if held_bytes else ""
        raise UserError(
            f"{model.title} could not be downloaded ({cause or 'no answer'}). Check the connection and "
            f"fetch it again{kept}. {_OFFLINE_REMEDY}",
            code="weights-unreachable",
        ) from error


def _size_bytes(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
