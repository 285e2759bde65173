"""A mask's note: a line of our own in its file's header, which stays with it when it is moved or copied.

Every format holds the same marked line near the start of the file, so one search finds it.
"""

import re
import zlib
from pathlib import Path
from urllib.parse import quote, unquote

from engine.core import UserError
from engine.imaging.io.files import blaming, open_file

_MARK = "segladder_note:="  # to NRRD, a key and its value
_SEARCHED_BYTES = 1 << 18


def note_line(note: str) -> str:
    """The note as one line of plain ASCII, which no format needs to escape."""
    return _MARK + quote(note, safe='{}[]":,')


def read_note(path: Path) -> str:
    """The note that a mask was written with; empty if there is none, or the file cannot be read."""
    try:
        with blaming(path), open_file(path) as stream:
            start = stream.read(_SEARCHED_BYTES)
            if start.startswith(b"\x1f\x8b"):
                start = zlib.decompressobj(31).decompress(start, _SEARCHED_BYTES)
    except UserError:
        return ""
    found = re.search(_MARK.encode() + rb"([!-~]*)\n", start)
    return unquote(found[1].decode()) if found else ""
