"""An append-only JSON-lines file that any number of readers can follow."""

import os
from pathlib import Path
from typing import TypeVar

from engine.core import UserError
from engine.storage.atomic import write_failure
from engine.storage.records import Record

Event = TypeVar("Event", bound=Record)
_TAIL_BYTES = 16_384


def append_event(path: Path, event: Record) -> None:
    try:
        with path.open("ab") as file:
            # The newline comes first, so that a line cut short by a crash spoils no other.
            file.write(b"\n" + event.model_dump_json().encode())
    except OSError as error:
        raise write_failure(path, error) from error


def last_event(path: Path, kind: type[Event]) -> Event | None:
    """The last readable event near the end of the file, or None."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().splitlines()
    except OSError:
        return None
    for line in reversed(lines):
        try:
            return kind.parse(line, path)
        except UserError:
            continue
    return None
