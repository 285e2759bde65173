"""The projects that this user opened last."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from engine.errors import UserError
from engine.storage.records import Record

_KEPT = 6


class _Recent(Record):
    folders: tuple[Path, ...] = ()


def recent_projects() -> list[Path]:
    with suppress(UserError):
        return [folder for folder in _Recent.read(_path()).folders if folder.is_dir()]
    return []


def remember_project(folder: Path) -> None:
    with suppress(UserError):  # a home folder that cannot be written to costs only this list
        _Recent(folders=tuple(dict.fromkeys([folder, *recent_projects()]))[:_KEPT]).write(_path())


def _path() -> Path:
    return user_config_path("segladder") / "recent.json"
