"""An integrity issue, and the repairs that every kind of file shares."""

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
    """One missing or damaged file, with its repair if there is one."""

    path: Path
    message: str
    # What `restore` does; without one, what the user can do.
    remedy: str
    restore: Callable[[], object] | None = None


def read_or_none(read: Callable[[], Stored]) -> Stored | None:
    """What `read` gives, or None if its file is missing or damaged. A newer format still raises."""
    try:
        return read()
    except NewerFormat:
        raise
    except UserError:
        return None


def repair_from_backup(
    project: Project, path: Path, message: str, read: Callable[[Path, bool], object]
) -> IntegrityIssue | None:
    """The issue of a damaged record, repaired from its backup copy; None unless that copy is intact."""
    backup = backup_path(path)
    if read_or_none(lambda: read(backup, True)) is None:
        return None

    def restore() -> None:
        set_aside(project, path)
        write_bytes(path, backup.read_bytes())

    return IntegrityIssue(path, message, "Puts back its backup copy.", restore)


def set_aside(project: Project, *paths: Path) -> None:
    """Moves files into the project's folder of damaged ones, so that a repair destroys nothing."""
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
