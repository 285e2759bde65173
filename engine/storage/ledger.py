"""The ledger of an output folder: which files segladder wrote there, and from what.

It holds digests in place of names and paths, since those may identify someone.
"""

import hashlib
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from engine.storage.atomic import write_failure
from engine.storage.records import Frozen

LEDGER_FILE = ".segladder-outputs"
_DIGEST_LENGTH = 32


class LedgerEntry(Frozen):
    """One file as it was written: digests of its name, its content and its input, and the writer's note."""

    name: str
    content: str
    origin: str
    note: str = ""


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]


class Ledger:
    """A folder's ledger: an append-only file with a line for each write, which several jobs may share."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / LEDGER_FILE
        self._by_name: dict[str, list[LedgerEntry]] = defaultdict(list)
        self._read_bytes, self._reading = 0, threading.Lock()

    def name_digest(self, path: Path) -> str:
        return text_digest(unicodedata.normalize("NFC", path.relative_to(self._folder).as_posix()))

    def history(self, path: Path) -> list[LedgerEntry]:
        """All that was written under this name, the latest first."""
        self._catch_up()
        return self._by_name[self.name_digest(path)][::-1]

    def append(self, entries: Iterable[LedgerEntry]) -> None:
        # The first newline ends a line that a crash cut short.
        lines = "".join(f"{entry.model_dump_json(exclude_defaults=True)}\n" for entry in entries)
        try:
            with self._path.open("ab", buffering=0) as file:
                file.write(f"\n{lines}".encode())
        except OSError as error:
            raise write_failure(self._path, error) from error

    def _catch_up(self) -> None:
        with self._reading, suppress(OSError), self._path.open("rb") as file:
            file.seek(self._read_bytes)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
            self._read_bytes += len(whole_lines) + len(newline)
            for line in filter(None, whole_lines.splitlines()):
                with suppress(ValidationError):
                    entry = LedgerEntry.model_validate_json(line)
                    self._by_name[entry.name].append(entry)
