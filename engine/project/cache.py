"""Results that are slow to work out from a project's scans and masks, kept in its `cache` folder."""

from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self

from engine.core import UserError
from engine.project.store import ProjectStore
from engine.storage import Record

# What a read-only project would not take, so that a process works it out only once.
_UNWRITTEN: dict[Path, "CachedRecord"] = {}


class CachedRecord(Record):
    """A record that can be made again. One that is missing, damaged or of another `format` starts empty."""

    file_name: ClassVar[str]

    @classmethod
    def migrated(cls, stored: dict[str, object], format: int) -> dict[str, object]:
        return {}

    @classmethod
    def load(cls, store: ProjectStore) -> Self:
        if isinstance(kept := _UNWRITTEN.get(cls._path(store)), cls):
            return kept
        with suppress(UserError):
            return cls.read(cls._path(store), verify=True)
        return cls()

    def save(self, store: ProjectStore) -> None:
        path = self._path(store)
        _UNWRITTEN[path] = self
        with suppress(UserError):
            self.write(path)
            _UNWRITTEN.pop(path, None)

    @classmethod
    def _path(cls, store: ProjectStore) -> Path:
        return store.root / "cache" / cls.file_name
