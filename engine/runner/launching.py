"""Starts and pauses a coordinator that outlives the window."""

import subprocess
import sys
import time

from engine.errors import UserError
from engine.runner.pool import Hardware
from engine.storage.atomic import write_bytes
from engine.storage.locks import is_locked
from engine.studies.study import Study

_START_WAIT_S = 60
_PAUSE_WAIT_S = 30
_POLL_S = 0.05


def launch_study(study: Study, hardware: Hardware) -> None:
    """Returns once the coordinator has taken the study over."""
    # -P keeps a main.py in the current folder from being taken for ours.
    command = [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "main"]
    command += ["study", str(study.project.root), f"--name={study.name}"]
    command += [f"--{name}={value}" for name in ("workers", "devices") if (value := getattr(hardware, name))]
    log_path = study.folder / "coordinator.log"
    with log_path.open("wb") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    deadline_s = time.monotonic() + _START_WAIT_S
    while process.poll() is None and not is_locked(study.lock_path) and time.monotonic() < deadline_s:
        time.sleep(_POLL_S)
    if process.returncode:
        cause = log_path.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
        raise UserError(f"Study {study.name!r} could not start. {cause}")


def pause_study(study: Study) -> None:
    """Returns once its coordinator has stopped. Finished runs and checkpoints are kept."""
    if not is_locked(study.lock_path):
        return
    write_bytes(study.pause_path, b"")
    deadline_s = time.monotonic() + _PAUSE_WAIT_S
    while is_locked(study.lock_path):
        if time.monotonic() > deadline_s:
            raise UserError(f"Study {study.name!r} has not stopped yet. It will when its current step ends.")
        time.sleep(_POLL_S)
    study.pause_path.unlink(missing_ok=True)
