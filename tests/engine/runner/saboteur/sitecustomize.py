"""Loaded by every Python process of a disturbed command. It strikes around the n-th write under a folder."""

import contextlib
import json
import os
import resource
import signal
import sys
import threading
import time

PLAN = json.loads(os.environ["SABOTAGE"])
COUNTER = os.open(PLAN["counter"], os.O_WRONLY | os.O_APPEND)
IS_WORKER = "--multiprocessing-fork" in sys.orig_argv


def strike():
    match PLAN["harm"]:
        case "kill all":
            os.killpg(0, signal.SIGKILL)
        case "kill command":
            os.kill(os.getpgrp(), signal.SIGKILL)
        case "refuse writes":
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        case "fill disk":
            with contextlib.suppress(OSError), open(PLAN["ballast"], "wb", 0) as ballast:  # noqa: PTH123
                while True:
                    ballast.write(bytes(65536))


def on_event(event, arguments):
    is_write = event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if is_write and str(arguments[0]).startswith(PLAN["folder"]):
        with contextlib.suppress(OSError):
            os.write(COUNTER, b".")
            if os.lseek(COUNTER, 0, os.SEEK_CUR) == PLAN["write"]:
                threading.Timer(PLAN["delay_s"], strike).start() if PLAN["delay_s"] else strike()


sys.addaudithook(on_event)
if IS_WORKER:  # a fast clock, so that a short run writes checkpoints
    real_clock = time.monotonic
    time.monotonic = lambda: 40 * real_clock()
