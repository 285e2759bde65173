"""The cases that were last chosen for labelling, as they are stored."""

from pathlib import Path
from typing import Literal, Self

from engine.core import UserError
from engine.project import Project
from engine.storage import Record

BatchOrder = Literal["random", "model"]


class Batch(Record):
    """The cases to label next, and whether a model or chance picked them."""

    order: BatchOrder = "random"
    cases: tuple[str, ...] = ()

    @classmethod
    def load(cls, project: Project) -> Self:
        """The stored batch. Empty if there is none, or it is damaged: it is only a list of things to do."""
        try:
            return cls.read(_path(project))
        except UserError:
            return cls()

    def save(self, project: Project) -> None:
        self.write(_path(project))


def _path(project: Project) -> Path:
    return project.root / "labelling" / "batch.json"
