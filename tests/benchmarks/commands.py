"""Runs whole commands and measures them."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

SEGLADDER = Path(sys.executable).with_name("segladder")
DATA = Path(__file__).parents[3] / "shared" / "data"


@dataclass
class Measured:
    wall_s: float
    cpu_s: float
    peak_gb: float  # of the largest process
    out: str
    stopped: bool

    @property
    def json(self):
        return json.loads(self.out.splitlines()[-1])

    def __str__(self):
        over = "over " if self.stopped else ""
        return f"{over}{self.wall_s:.2f} s ({self.cpu_s:.1f} s of CPU, {self.peak_gb:.2f} GB)"


def measure(*command, cores=None, env=None, give_up_s=None):
    """`cores` pins the command to that many cores."""
    allowed = sorted(os.sched_getaffinity(0))[-cores:] if cores else os.sched_getaffinity(0)
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started_s = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=out,
            stderr=err,
            env=os.environ | (env or {}),
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        timer = threading.Timer(give_up_s or 1e6, _kill_tree, [process.pid])
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started_s
        timer.cancel()
        stopped = bool(give_up_s) and wall_s >= give_up_s
        out.seek(0), err.seek(0)
        if status and not stopped:
            sys.exit(f"{command} failed:\n{err.read()[-3000:]}")
        return Measured(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, out.read(), stopped)


def segladder(*arguments, **options):
    return measure(SEGLADDER, *arguments, **options)


def _kill_tree(pid):
    root = psutil.Process(pid)
    for process in [*root.children(recursive=True), root]:
        process.kill()
