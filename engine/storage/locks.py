"""Locks between processes. The system frees them when their holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from engine.core import UserError
from engine.storage.atomic import write_failure


@contextmanager
def locked(path: Path, busy_message: str, wait_s: float = 30) -> Iterator[None]:
    """Holds the lock at `path`. Raises `busy_message` if it is still taken after `wait_s`."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=wait_s, poll_interval=0.01)
    except Timeout:
        raise UserError(busy_message) from None
    except OSError as error:
        raise write_failure(path, error) from error
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy
        return False
