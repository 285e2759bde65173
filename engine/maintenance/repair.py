"""One damaged file, and the ways of restoring that every kind of file shares."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from engine.core import UserError
from engine.project import Project
from engine.storage import NewerFormat, backup_path, write_bytes, write_failure

ASIDE_FOLDER = "damaged"

Stored = TypeVar("Stored")


@dataclass(frozen=True, slots=True)
class IntegrityIssue:
    path: Path
    message: str
    # What `restore` does; without one, what the user can do.
    remedy: str
    restore: Callable[[], object] | None = None


def read_or_none(read: Callable[[], Stored]) -> Stored | None:
    try:
        return read()
    except NewerFormat:
        raise
    except UserError:
        return None


def repair_from_backup(
    project: Project, path: Path, message: str, read: Callable[[Path, bool], object]
) -> IntegrityIssue | None:
    """For a damaged record: its restoration from the spare copy, if that is sound."""
    backup = backup_path(path)
    if read_or_none(lambda: read(backup, True)) is None:
        return None

    def restore() -> None:
        set_aside(project, path)
        write_bytes(path, backup.read_bytes())

    return IntegrityIssue(path, message, "Puts back its spare copy.", restore)


def set_aside(project: Project, *paths: Path) -> None:
    """Restoring destroys nothing: what it replaces is moved to a folder of its own."""
    for path in filter(Path.exists, paths):
        place = (
            project.root
            / ASIDE_FOLDER
            / f"{datetime.now():%Y%m%d-%H%M%S-%f}"
            / path.relative_to(project.root)
        )
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, place)
        except OSError as error:
            raise write_failure(place, error) from error
