"""A child process that does training jobs, and goes when its parent goes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from engine.core import UserError, own_frames, unloadable

_POLL_S = 0.2


class WorkerLost(Exception):
    """The process died or ran out of memory. The job may succeed if tried again."""


class WorkerOutOfMemory(WorkerLost):
    """The job's memory could not be allocated, so fewer jobs should share its device."""


class Worker:
    """A child process that runs jobs. It starts importing torch at once, while the caller goes on."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()

    def call(
        self,
        function: str,
        device: str,
        *arguments: object,
        while_waiting: Callable[[], object] = lambda: None,
    ) -> Any:
        """Calls a function of `engine.training.jobs` by name, since this process must not import torch."""
        try:
            self._connection.send((function, device, arguments))
            while not self._connection.poll(_POLL_S):
                while_waiting()
            result, error = self._connection.recv()
        except (EOFError, OSError):
            self._process.join(1)
            raise WorkerLost(f"it ended with code {self._process.exitcode}, often a lack of memory") from None
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the coordinator to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Workers share the cores; torch is given its own number of threads with each job.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        from engine.training import jobs
    except (ImportError, OSError) as error:
        connection.recv()
        connection.send((None, unloadable(error)))
        return

    while True:
        try:
            function, device, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((getattr(jobs, function)(device, *arguments), None))
        except UserError as error:
            connection.send((None, error))
        except MemoryError:
            connection.send((None, WorkerOutOfMemory("it ran out of memory")))
        except Exception as error:
            connection.send((None, _explained(error)))


def _explained(error: Exception) -> UserError:
    """An unexpected error as one for the user.

    Its causes are mostly outside the program: a damaged cache or plan, a driver, a full disk.
    """
    cause = f"{type(error).__name__} in {own_frames(error)[-1]}: {' '.join(str(error).split())[:400]}"
    return UserError(
        f"A training worker failed ({cause}). Try `segladder check PROJECT` and `segladder doctor`."
    )


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
