"""Runs inside a Dask worker, and hands each job to a pool of child processes there.

A thread cannot be killed, and threads would share torch's random numbers.
"""

import multiprocessing
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from distributed import get_worker

from engine.core import UserError
from engine.runner.local_workers import MAX_WORKERS, Hardware, LocalPool
from engine.studies import Job

SHARING_REMEDY = "Keep the project on storage that every worker sees under the same path."
_POLL_S = 0.2
# Long enough for a study's next job to arrive, which saves starting torch again.
_IDLE_S = 1.0


@dataclass(frozen=True, slots=True, repr=False)  # Dask logs arguments, and a job names cases
class RemoteCall:
    """One job as it is sent to a Dask worker, with the versions that the worker must have."""

    study_token: str
    versions: str
    devices: str | None
    function: str
    arguments: tuple[object, ...]


@dataclass(slots=True)
class _SharedPool:
    """One study's local pool on a Dask worker, and the number of jobs that are using it."""

    pool: LocalPool
    jobs: int = 0


_pools: dict[str, _SharedPool] = {}
_guard = threading.Lock()


@cache
def installed_versions() -> str:
    """The versions of segladder and torch, which the coordinator and its workers must share."""
    return f"segladder {version('segladder')} with torch {version('torch').partition('+')[0]}"


def carry_out(call: RemoteCall) -> tuple[Any, str]:
    """Runs a call, and gives its result or else why there is none. Dask would log an exception."""
    try:
        return _carry_out(call), ""
    except UserError as error:
        return None, f"On {socket.gethostname()}: {error}"


def _carry_out(call: RemoteCall) -> Any:
    if call.versions != installed_versions():
        raise UserError(f"the worker has {installed_versions()}. Install {call.versions} there.")
    for job in call.arguments:
        if isinstance(job, Job) and not job.train[0].exists():
            raise UserError(f"the worker cannot see {job.train[0].stem.parent}. {SHARING_REMEDY}")
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_withdrawn() -> None:
        if task.state == "cancelled":
            raise UserError("the study was paused, or its coordinator died.")

    with _pool_for(call, worker.state.nthreads) as pool:
        pool.open(1, stop_if_withdrawn)
        future = pool.submit(call.function, *call.arguments)
        while not wait([future], _POLL_S).done:
            stop_if_withdrawn()
        return future.result()


@contextmanager
def _pool_for(call: RemoteCall, slots: int) -> Iterator[LocalPool]:
    with _guard:
        if call.study_token not in _pools:
            # Dask's workers are daemons, which may have no children; ours end with their parent anyway.
            multiprocessing.current_process().daemon = False
            pool = LocalPool(Hardware(min(slots, MAX_WORKERS), call.devices))
            _pools[call.study_token] = _SharedPool(pool)
        shared = _pools[call.study_token]
        shared.jobs += 1
    try:
        yield shared.pool
    finally:
        with _guard:
            shared.jobs -= 1
        threading.Timer(_IDLE_S, _close_if_idle, [call.study_token]).start()


def _close_if_idle(study_token: str) -> None:
    with _guard:
        if study_token in _pools and not _pools[study_token].jobs:
            _pools.pop(study_token).pool.close()
