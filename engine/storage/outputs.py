"""The output writer: every file that segladder writes outside a project goes through it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from engine.core import UserError
from engine.storage.atomic import clear_if_abandoned, is_temporary, write_bytes
from engine.storage.tables import write_csv


class OutputWriter:
    """Writes one job's output files, each whole or not at all.

    All of them are named and checked first, so that a refusal comes before any work. A file that exists is
    replaced only if it is `replaceable`, and never if it is one of the job's `inputs`.
    """

    def __init__(
        self, paths: Iterable[Path], replaceable: Iterable[Path] = (), inputs: Iterable[Path] = ()
    ) -> None:
        self._paths, self._replaceable = dict.fromkeys(paths), set(replaceable)
        self._inputs = {path.resolve() for path in inputs}
        for folder in {path.parent for path in self._paths}:
            nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
            if not nearest.is_dir():
                raise UserError("is a file. Name a folder for the results.", path=nearest)
            for leftover in folder.glob(".*"):
                if is_temporary(leftover.name):
                    clear_if_abandoned(leftover)
        for path in self._paths:
            self._require_free(path)

    def write(self, path: Path, save: Callable[[Path], object]) -> None:
        """Writes one of the job's files by calling `save`, which must write atomically."""
        self._require_free(path)  # it may have appeared while the job worked
        save(path)

    def write_bytes(self, path: Path, content: bytes) -> None:
        self.write(path, partial(write_bytes, content=content))

    def write_csv(self, path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.write(path, partial(write_csv, header=header, rows=rows))

    def remove(self, path: Path) -> None:
        """Removes what an earlier run of the job left, and this one does not write."""
        self.write(path, partial(Path.unlink, missing_ok=True))

    def _require_free(self, path: Path) -> None:
        assert path in self._paths
        if not path.exists():
            return
        if path.is_dir():
            raise UserError("is a folder. Choose another name.", path=path)
        if path.resolve() in self._inputs:
            text = "would be overwritten, but inputs are never changed. Choose another place for the results."
            raise UserError(text, path=path, code="would-overwrite")
        if path not in self._replaceable:
            text = "would be overwritten. Choose another folder for the results."
            raise UserError(text, path=path, code="would-overwrite")
