"""The project: opening one, which may be someone else's or left by a crash, and taking a snapshot of it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from engine.core import UserError
from engine.project.records import Case, ProjectInfo
from engine.project.session import settle_journals
from engine.project.snapshot import Snapshot
from engine.project.store import PROJECT_FILE, ProjectStore
from engine.storage import PROJECT_PATH_ROOM, backup_path, clear_if_abandoned, is_temporary, long_path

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
    "removed",
    "cache",
    ".lock",
)
# In the reparse tag of a Windows folder that stands for another.
_NAME_SURROGATE = 1 << 29


class Project(ProjectStore):
    """A folder of cases, with their mask versions and studies."""

    @classmethod
    def open(cls, root: Path) -> Self:
        project = cls.locate(root)
        ProjectInfo.read(project.root / PROJECT_FILE)
        return project

    @classmethod
    def locate(cls, root: Path) -> Self:
        """The project at `root`, without reading its record, so even if that is damaged."""
        root = root.parent if root.name == PROJECT_FILE else root
        if not (root / PROJECT_FILE).is_file() and not backup_path(root / PROJECT_FILE).is_file():
            raise UserError(
                "is not a segladder project. Choose a project's folder, or import scans to make one.",
                path=root,
            )
        root = long_path(root.resolve(), PROJECT_PATH_ROOM)
        inspect_folder(root)
        return cls(root)

    @classmethod
    def open_or_create(cls, root: Path) -> Self:
        """Opens the project at `root`, or makes one there if the folder is new or empty."""
        names = [entry.name for entry in root.glob("*") if not entry.name.startswith(".")]
        if not any(name.startswith(PROJECT_FILE) for name in names):
            if root.is_file() or names:
                raise UserError(
                    "already holds other files. Give the project a new or empty folder.", path=root
                )
            with cls(root)._writing():
                if not (root / PROJECT_FILE).exists():  # another command may have been quicker
                    ProjectInfo().write(root / PROJECT_FILE)
        return cls.open(root)

    def snapshot(self) -> Snapshot:
        """The project as it is now. Strokes that are still in a journal are first saved as versions."""
        settle_journals(self)
        return self.saved_snapshot()

    def saved_snapshot(self, cases: Iterable[Case] | None = None) -> Snapshot:
        """A snapshot of the saved versions alone, or of `cases` if they have been read already.

        It writes nothing, so it suits views that refresh while someone draws. It lacks unsaved strokes, so
        it must not choose the masks for an export or a new study.
        """
        by_id = {case.id: case for case in (self.cases() if cases is None else cases)}
        info = self.info
        return Snapshot(self, info.labels, by_id, info.ignore_value)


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
