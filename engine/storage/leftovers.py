"""Temporary files and folders, named after their process so that those of a killed one can be cleared."""

import os
import re
import shutil
import socket
import time
import zlib
from contextlib import suppress
from pathlib import Path

_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_PREFIXES = (".partial-", ".trial-")
_OWNER = re.compile(r"\.\w+-([0-9a-f]{8})\.(\d{1,9})-")
# Whether another machine's process lives cannot be asked.
_ABANDONED_AFTER_S = 24 * 3600


def temporary_prefix(kind: str) -> str:
    """`kind` is "partial" for a file being written, or "trial" for a timed trial's folder."""
    return f".{kind}-{_HOST}.{os.getpid()}-"


def is_temporary(name: str) -> bool:
    return name.startswith(_PREFIXES)


def clear_if_abandoned(path: Path) -> None:
    with suppress(OSError):  # gone meanwhile, or on a disk that cannot be written to
        if _owner_is_dead(path.name) or time.time() - path.lstat().st_mtime > _ABANDONED_AFTER_S:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _owner_is_dead(name: str) -> bool:
    from psutil import pid_exists

    owner = _OWNER.match(name)
    return owner is not None and owner[1] == _HOST and not pid_exists(int(owner[2]))
