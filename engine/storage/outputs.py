"""The output writer: every file that segladder writes outside a project goes through it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Literal

from engine.core import UserError, counted
from engine.storage.atomic import (
    clear_if_abandoned,
    is_temporary,
    sync_folder,
    temporary_path,
    write_bytes,
    write_failure,
)
from engine.storage.ledger import Ledger, LedgerEntry, file_digest, text_digest
from engine.storage.tables import write_csv
from engine.storage.windows import long_path, move_path, remove_file

Conflict = Literal["foreign", "other-input", "changed"]
Save = Callable[[Path], object]

_CAUSES = {
    "foreign": "segladder has no record of writing it",
    "other-input": "it was made from another input",
    "changed": "it has been changed since segladder wrote it",
}


class OutputExists(UserError):
    """The error for files that only `overwrite` replaces. `finding` says which and why, without a remedy."""

    def __init__(self, conflicts: dict[Path, Conflict]) -> None:
        (path, conflict), *others = conflicts.items()
        text = f"exists already and would be overwritten, but {_CAUSES[conflict]}."
        if others:
            changed = sum(each == "changed" for _, each in others)
            edits = f", {changed:,} of them changed since segladder wrote them" if changed else ""
            text += f" The same goes for {counted(len(others), 'more file')}{edits}."
        self.finding = f"{path} {text}"
        remedy = "Choose another place for the results, or pass --overwrite."
        super().__init__(f"{text} {remedy}", path=path, code="would-overwrite")


@dataclass(frozen=True, slots=True)
class StagedFile:
    """An output that is complete under a temporary name, and that `OutputWriter.commit` puts in place."""

    path: Path
    temporary: Path
    entry: LedgerEntry


class OutputWriter:
    """Writes one job's output files in or below `folder`, each whole or not at all.

    All of them are named and checked first, so that a refusal comes before any work. Without `overwrite`, a
    file is replaced only if the folder's ledger shows that it has the same `origin` and is unchanged. The
    origin is any text that stands for the input, or a function that gives one for each path. The job's
    `inputs` are never replaced. Changed files among the `keepable` are no refusal: they are listed in `kept`.
    """

    def __init__(
        self,
        folder: Path,
        paths: Iterable[Path],
        origin: str | Callable[[Path], str],
        inputs: Iterable[Path] = (),
        overwrite: bool = False,
        keepable: Iterable[Path] = (),
    ) -> None:
        self._paths, self._inputs, self._overwrite = dict.fromkeys(paths), list(inputs), overwrite
        self._origin = cache(lambda path: text_digest(origin if isinstance(origin, str) else origin(path)))
        self._ledger = Ledger(folder)
        for parent in {path.parent for path in self._paths}:
            _prepare_folder(parent)
        conflicts = {path: conflict for path in self._paths if (conflict := self._conflict(path))}
        self.kept = {path for path in keepable if conflicts.get(path) == "changed"}
        if refused := {path: conflict for path, conflict in conflicts.items() if path not in self.kept}:
            raise OutputExists(refused | conflicts)  # `overwrite` would replace the kept ones too

    def write(self, path: Path, save: Save, note: str = "") -> None:
        """Writes one of the job's files by calling `save`. The ledger keeps `note` with it."""
        self.commit([self.stage(path, save, note)])

    def write_bytes(self, path: Path, content: bytes) -> None:
        self.write(path, partial(write_bytes, content=content))

    def write_csv(self, path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.write(path, partial(write_csv, header=header, rows=rows))

    def remove(self, path: Path) -> None:
        """Removes what an earlier run of the job left, and this one does not write."""
        self.require_free(path)
        remove_file(path)

    def stage(self, path: Path, save: Save, note: str = "") -> StagedFile:
        """The first half of `write`, for files that must appear together."""
        assert path in self._paths
        origin, temporary = self._origin(path), temporary_path(path)
        try:
            save(temporary)
        except UserError as error:
            if error.notice.path != str(temporary):
                raise
            raise UserError(error.notice.text, path=path, code=error.notice.code) from error
        name, content = self._ledger.name_digest(path), file_digest(temporary)
        return StagedFile(path, temporary, LedgerEntry(name=name, content=content, origin=origin, note=note))

    def commit(self, staged: Sequence[StagedFile]) -> None:
        """Puts the files in place, in order. The ledger hears first, so a kill leaves none that it lacks."""
        try:
            for each in staged:
                self.require_free(each.path)  # it may have appeared while the job worked
            self._ledger.append(each.entry for each in staged)
            for each in staged:
                move_path(each.temporary, each.path)
            for parent in {each.path.parent for each in staged}:
                sync_folder(parent)
        except OSError as error:
            raise write_failure(each.path, error) from error
        finally:
            for each in staged:
                remove_file(each.temporary)

    def require_free(self, path: Path) -> None:
        """Raises unless one of the job's files may be written now."""
        assert path in self._paths
        if conflict := self._conflict(path):
            raise OutputExists({path: conflict})

    def _conflict(self, path: Path) -> Conflict | None:
        stored = long_path(path)
        if not stored.exists():
            return None
        if stored.is_dir():
            raise UserError("is a folder. Choose another name.", path=path)
        if _identity(stored) in self._input_identities:
            text = "would be overwritten, but inputs are never changed. Choose another place for the results."
            raise UserError(text, path=path, code="would-overwrite")
        if self._overwrite:
            return None
        content, history = file_digest(stored), self._ledger.history(path)
        if not history:
            return "foreign"
        origins = {entry.origin for entry in history if entry.content == content}
        if self._origin(path) not in (origins or {history[0].origin}):
            return "other-input"
        return None if origins else "changed"

    @cached_property
    def _input_identities(self) -> set[tuple[int, int]]:
        return {_identity(path) for path in self._inputs if path.exists()}


def _identity(path: Path) -> tuple[int, int]:
    """What is equal for one file under any spelling of its name, and through any link."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _prepare_folder(folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise UserError("is a file. Name a folder for the results.", path=nearest)
    for leftover in folder.glob(".*"):
        if is_temporary(leftover.name):
            clear_if_abandoned(leftover)
