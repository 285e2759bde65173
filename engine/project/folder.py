"""Looks over a project's folder as it is opened, since it may be someone else's or left by a crash."""

import os
from contextlib import suppress
from pathlib import Path

from engine.core import UserError
from engine.storage import clear_if_abandoned, is_temporary

# Whatever else the user keeps in the folder is never read.
_OWN_PREFIXES = (
    "project.json",
    "display.json",
    "cases",
    "studies",
    "journals",
    "labelling",
    "second-reader",
    "damaged",
    ".lock",
)
# In the reparse tag of a Windows folder that stands for another.
_NAME_SURROGATE = 1 << 29


def inspect_folder(root: Path) -> None:
    """Refuses anything that would lead a read or a write out of `root`, and clears what a kill left."""
    pending = [entry for entry in _entries(str(root)) if _is_ours(entry.name)]
    while pending:
        entry = pending.pop()
        if is_temporary(entry.name):
            clear_if_abandoned(Path(entry.path))
        elif entry.is_dir(follow_symlinks=False) and not _is_junction(entry):
            pending += _entries(entry.path)
        elif not entry.is_file(follow_symlinks=False) and not _is_file_within(entry.path, root):
            raise UserError(
                "is a link or a special file, which could lead out of the project. "
                "Put the file or folder itself in its place, or remove it.",
                path=entry.path,
            )


def _is_ours(name: str) -> bool:
    return name.startswith(_OWN_PREFIXES) or is_temporary(name)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError):  # whoever needs an unreadable folder says so
        return list(os.scandir(folder))
    return []


def _is_junction(entry: os.DirEntry[str]) -> bool:
    return os.name == "nt" and bool(
        getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) & _NAME_SURROGATE
    )


def _is_file_within(path: str, root: Path) -> bool:
    target = Path(os.path.realpath(path))
    return target.is_relative_to(root) and target.is_file()
