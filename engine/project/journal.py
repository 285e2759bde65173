"""A case's strokes since its last mask version: a line of JSON, then checksummed blocks."""

import os
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import PositiveInt

from engine.core import UserError
from engine.editing import PackedBox
from engine.storage import Record, patiently, remove_file, write_bytes, write_failure

_FRAME = struct.Struct("<II")  # the entry's length and CRC-32
_ENTRY = struct.Struct("<6IBd")  # the box in RAS order, bytes a label, editing seconds so far
_MAX_EDITING_S = 1e7


class JournalHeader(Record):
    """A journal's first line: its case, and the mask version that its strokes build on."""

    case_id: str
    base_version: PositiveInt | None  # what the strokes were drawn on; None is an empty mask


@dataclass(slots=True)
class Journal:
    """The append-only file of one case's unsaved strokes."""

    path: Path
    header: JournalHeader
    size_bytes: int  # up to the end of the last whole entry
    editing_seconds: float = 0

    @classmethod
    def create(cls, path: Path, header: JournalHeader) -> Self:
        line = header.model_dump_json().encode() + b"\n"
        write_bytes(path, line)
        return cls(path, header, len(line))

    @classmethod
    def read(cls, path: Path) -> tuple[Self, list[PackedBox]] | None:
        """The journal and its blocks; None if there is no file.

        An entry that a kill cut short is left out: its stroke was never finished.
        """
        try:
            line, _, entries = path.read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UserError(
                f"could not be read ({error.strerror}). Check its permissions.", path=path
            ) from error
        header = JournalHeader.parse(line, path)
        blocks, offset, seconds = [], 0, 0.0
        while offset + _FRAME.size <= len(entries):
            length, checksum = _FRAME.unpack_from(entries, offset)
            entry = entries[offset + _FRAME.size : offset + _FRAME.size + length]
            if len(entry) < _ENTRY.size or zlib.crc32(entry) != checksum:
                break
            *ends, label_bytes, seconds = _ENTRY.unpack_from(entry)
            blocks.append(
                PackedBox(tuple(map(slice, ends[::2], ends[1::2])), label_bytes, entry[_ENTRY.size :])
            )
            offset += _FRAME.size + length
        return cls(
            path, header, len(line) + 1 + offset, seconds if 0 <= seconds < _MAX_EDITING_S else 0
        ), blocks

    def has_unreadable_strokes(self) -> bool:
        """Whether more follows the last whole entry than one that a kill cut short."""
        rest = self.path.read_bytes()[self.size_bytes :]
        return len(rest) >= _FRAME.size and 0 < _FRAME.unpack_from(rest)[0] <= len(rest) - _FRAME.size

    def append(self, block: PackedBox, editing_seconds: float) -> None:
        """Adds a block, over any torn entry. Once this returns, the block outlives the process."""
        ends = (end for side in block.box for end in (side.start, side.stop))
        entry = _ENTRY.pack(*ends, block.label_bytes, editing_seconds) + block.packed
        try:
            with patiently(lambda: self.path.open("r+b")) as file:
                file.seek(self.size_bytes)
                file.write(_FRAME.pack(len(entry), zlib.crc32(entry)) + entry)
                file.truncate()
        except OSError as error:
            raise write_failure(self.path, error) from error
        self.size_bytes += _FRAME.size + len(entry)

    def sync(self) -> None:
        """Makes the blocks outlive a power cut too. It can be slow, and may run on any thread."""
        try:
            with suppress(FileNotFoundError), patiently(lambda: self.path.open("r+b")) as file:
                os.fsync(file.fileno())
        except OSError as error:
            raise write_failure(self.path, error) from error

    def delete(self) -> None:
        try:
            remove_file(self.path)
        except OSError as error:
            raise write_failure(self.path, error) from error
