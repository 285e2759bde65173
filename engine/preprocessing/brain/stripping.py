"""Skull stripping by deepbet. It needs torch, so it runs in a child process."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from importlib.util import find_spec
from multiprocessing.connection import Connection

import numpy as np

from engine.core import UserError
from engine.imaging import Volume

_POLL_S = 0.1
# Each child takes over 1 GB.
_CHILDREN = threading.BoundedSemaphore(4)


def has_deepbet() -> bool:
    return find_spec("deepbet") is not None


def deepbet_missing() -> UserError:
    """The error that says how to install deepbet."""
    return UserError(
        "Scans with a skull need the deepbet package (segladder's `brain` extra) to strip it, and deepbet "
        "is not installed. Scans that are already stripped do not need it. `segladder doctor` says how to "
        "install it."
    )


def find_brain(scan: Volume, waiting: Callable[[], None]) -> Volume:
    """deepbet's brain mask, empty if it sees no brain.

    `waiting` is called often, and may raise to stop the work.
    """
    if not has_deepbet():
        raise deepbet_missing()
    ras = scan.to_ras()
    context = multiprocessing.get_context("spawn")
    connection, far_end = context.Pipe()
    with _CHILDREN, connection:
        child = context.Process(target=_serve, args=(far_end,), daemon=True)
        child.start()
        far_end.close()
        try:
            connection.send(ras.voxels)
            while not connection.poll(_POLL_S):
                waiting()
            answer = connection.recv()
        except (EOFError, OSError):
            answer = "its process ended early, often for lack of memory"
        finally:
            child.kill()
            child.join()
    if isinstance(answer, str):
        raise UserError(f"deepbet could not strip the skull ({answer}). Try again, or reinstall deepbet.")
    return Volume(answer, ras.grid)


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle
    # One thread on the CPU gives the same mask every time.
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    voxels_ras = np.array(connection.recv(), np.float32)
    try:
        from deepbet import BrainExtraction

        extraction = BrainExtraction(no_gpu=True)
        try:
            brain = extraction.postprocess(extraction.run_model(voxels_ras) > 0.5)
        except (AssertionError, ValueError):  # its two ways of finding nothing
            brain = np.zeros(voxels_ras.shape, bool)
        connection.send(brain)
    except Exception as error:
        connection.send(f"{type(error).__name__}: {error}")
