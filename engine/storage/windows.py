"""Two ways in which files on Windows differ: an open one cannot be replaced, and paths are short."""

import os
import time
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import TypeVar

Returned = TypeVar("Returned")

IS_WINDOWS = os.name == "nt"
# What a project needs below its folder, with a margin.
PROJECT_PATH_ROOM = 200
_MAX_PATH = 247  # for a folder; a file may have 12 characters more
_EXTENDED = "\\\\?\\"
_PATIENCE_S = 3.0
_POLL_S = 0.005


def patiently(action: Callable[[], Returned]) -> Returned:
    """Does something to a file, and waits a moment if Windows refuses because another program has it open.

    Virus scanners, the search index and segladder's other processes all hold files briefly.
    """
    deadline_s = time.monotonic() + _PATIENCE_S
    while True:
        try:
            return action()
        except PermissionError:
            if not IS_WINDOWS or time.monotonic() > deadline_s:
                raise
            time.sleep(_POLL_S)


def move_path(source: Path, target: Path) -> None:
    """Renames a file or folder, replacing any file at `target`."""
    patiently(lambda: source.replace(long_path(target)))


def remove_file(path: Path) -> None:
    """Deletes a file if it is there."""
    patiently(lambda: path.unlink(missing_ok=True))


def long_path(path: Path, room: int = 0) -> Path:
    """The path in a form that Windows accepts even with `room` more characters below it."""
    if not IS_WINDOWS or len(whole := os.path.abspath(path)) + room <= _MAX_PATH:  # noqa: PTH100
        return path
    return Path(extended_form(PureWindowsPath(whole)))


def extended_form(path: PureWindowsPath) -> str:
    """An absolute path with the prefix that lifts Windows' limit of 260 characters."""
    text = str(path)
    if text.startswith(_EXTENDED):
        return text
    return f"{_EXTENDED}UNC{text[1:]}" if text.startswith("\\\\") else f"{_EXTENDED}{text}"
