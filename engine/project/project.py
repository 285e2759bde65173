"""The project: opening one, and taking a snapshot of it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from engine.core import UserError
from engine.project.folder import inspect_folder
from engine.project.records import Case, ProjectInfo
from engine.project.session import settle_journals
from engine.project.snapshot import Snapshot
from engine.project.store import PROJECT_FILE, ProjectStore
from engine.storage import backup_path


class Project(ProjectStore):
    """A folder of cases, with their mask versions and studies."""

    @classmethod
    def open(cls, root: Path) -> Self:
        project = cls.locate(root)
        ProjectInfo.read(project.root / PROJECT_FILE)
        return project

    @classmethod
    def locate(cls, root: Path) -> Self:
        """Even if its record is damaged."""
        root = root.parent if root.name == PROJECT_FILE else root
        if not (root / PROJECT_FILE).is_file() and not backup_path(root / PROJECT_FILE).is_file():
            raise UserError(
                "is not a segladder project. Choose a project's folder, or import scans to make one.",
                path=root,
            )
        inspect_folder(root.resolve())
        return cls(root.resolve())

    @classmethod
    def open_or_create(cls, root: Path) -> Self:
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

        It writes nothing, so it suits what looks on while someone draws. No mask may leave through it.
        """
        return Snapshot(
            self, self.info.labels, {case.id: case for case in (self.cases() if cases is None else cases)}
        )
