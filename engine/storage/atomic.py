"""Writes that leave either the old file or the whole new one.

Temporary files are named after their process, so that those of a killed one can be cleared.
"""

import errno
import os
import re
import secrets
import shutil
import socket
import tempfile
import time
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from engine.core import UserError
from engine.storage.windows import IS_WINDOWS, long_path, move_path, patiently, remove_file

_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_PREFIXES = (".partial-", ".trial-")
_OWNER = re.compile(r"\.\w+-([0-9a-f]{8})\.(\d{1,9})-")
# There is no way to ask whether a process on another machine is alive, so its files expire by age.
_ABANDONED_AFTER_S = 24 * 3600
_PATH_TOO_LONG = 206  # Windows' number for it
_SCRATCH_SUFFIX = "-segladder"


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path with the same extension; it becomes `path` if the block ends well.

    Only a `durable` file is sure to outlive a power cut.
    """
    temporary = temporary_path(path)
    try:
        temporary.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            if durable:
                with patiently(lambda: temporary.open("r+b")) as written:
                    os.fsync(written.fileno())
            move_path(temporary, path)
        finally:
            remove_file(temporary)
        if durable and not is_temporary(path.name):  # whoever gives it its lasting name does this
            sync_folder(path.parent)
    except OSError as error:
        raise write_failure(path, error) from error


def temporary_path(path: Path) -> Path:
    """A new hidden name beside `path`, with the same extension."""
    name = f"{temporary_prefix('partial')}{secrets.token_hex(4)}-{path.name[-40:]}"
    return long_path(path.with_name(name))


def write_bytes(path: Path, content: bytes) -> None:
    """Writes a file atomically."""
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Writes a UTF-8 file atomically."""
    write_bytes(path, text.encode())


def sync_folder(folder: Path) -> None:
    """Make a new name in `folder` survive a power cut. Windows and some network shares have no such call."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_failure(path: Path, error: OSError) -> UserError:
    """The error for a file that could not be written."""
    return UserError(f"could not be written ({error.strerror or error}). {file_remedy(error)}", path=path)


def file_remedy(error: OSError) -> str:
    """What to do about a file that the system refused."""
    if error.errno == errno.ENAMETOOLONG or getattr(error, "winerror", None) == _PATH_TOO_LONG:
        return "Choose a shorter name, or a folder nearer the top of the disk."
    if IS_WINDOWS and isinstance(error, PermissionError):
        return "Close it in any other program, such as Excel, and check that you may write to this folder."
    return "Check that the disk has room and that you may write to this folder."


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for copies that a library needs as files. On Windows its path is in ASCII.

    It is removed afterwards, or by the next process to make one if this one is killed.
    """
    parent = Path(tempfile.gettempdir())
    if IS_WINDOWS and not str(parent).isascii():  # it lies under the user's name
        parent = Path(os.environ["SYSTEMROOT"], "Temp")  # where users cannot read each other's files
    _clear_scratch_folders(parent)
    folder = tempfile.mkdtemp(prefix=temporary_prefix("partial"), suffix=_SCRATCH_SUFFIX, dir=parent)
    try:
        yield Path(folder)
    except BaseException as error:
        # The traceback keeps a failed reader alive, and Windows deletes no file that is still open.
        traceback.clear_frames(error.__traceback__)
        raise
    finally:
        patiently(lambda: shutil.rmtree(folder))


@contextmanager
def scratch_as_temp() -> Iterator[Path]:
    """A `scratch_folder` that also takes the temporary files which libraries make of their own accord.

    That holds for the whole process, so it suits only a worker.
    """
    with scratch_folder() as folder:
        usual, tempfile.tempdir = tempfile.tempdir, str(folder)
        try:
            yield folder
        finally:
            tempfile.tempdir = usual


@cache
def _clear_scratch_folders(parent: Path) -> None:
    with suppress(OSError):
        for leftover in parent.glob(f".partial-*{_SCRATCH_SUFFIX}"):
            clear_if_abandoned(leftover)


def temporary_prefix(kind: str) -> str:
    """The start of a temporary name, which says which host and process own it.

    `kind` is "partial" for a file being written, or "trial" for a timed trial's folder.
    """
    return f".{kind}-{_HOST}.{os.getpid()}-"


def is_temporary(name: str) -> bool:
    return name.startswith(_PREFIXES)


def clear_if_abandoned(path: Path) -> None:
    """Deletes a temporary file or folder if its process is dead, or if it is over a day old."""
    with suppress(OSError):  # gone meanwhile, or on a disk that cannot be written to
        if _owner_is_dead(path.name) or time.time() - path.lstat().st_mtime > _ABANDONED_AFTER_S:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _owner_is_dead(name: str) -> bool:
    from psutil import pid_exists

    owner = _OWNER.match(name)
    return owner is not None and owner[1] == _HOST and not pid_exists(int(owner[2]))
