"""One damaged file, and the ways of restoring that every kind of file shares."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from engine.errors import UserError
from engine.project.project import Project
from engine.storage.atomic import write_bytes, write_failure
from engine.storage.records import NewerFormat, spare_path

ASIDE_FOLDER = "damaged"

Stored = TypeVar("Stored")


@dataclass(frozen=True, slots=True)
class Damage:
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


def spare_damage(
    project: Project, path: Path, message: str, read: Callable[[Path, bool], object]
) -> Damage | None:
    """For a damaged record: its restoration from the spare copy, if that is sound."""
    spare = spare_path(path)
    if read_or_none(lambda: read(spare, True)) is None:
        return None

    def restore() -> None:
        set_aside(project, path)
        write_bytes(path, spare.read_bytes())

    return Damage(path, message, "Puts back its spare copy.", restore)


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
