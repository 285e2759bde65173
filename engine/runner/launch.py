"""Starts and pauses a coordinator that outlives the window."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from platformdirs import user_config_path

from engine.core import NO_CONSOLE, UserError
from engine.runner.local_workers import Hardware
from engine.storage import Record, folder_name, is_locked, remove_file, write_failure
from engine.studies import Study

_START_WAIT_S = 60
_PAUSE_WAIT_S = 30
_POLL_S = 0.05


class _Launch(Record):
    """The hardware that a study last ran on."""

    hardware: Hardware = Hardware()


def launch_study(study: Study, hardware: Hardware | None = None) -> None:
    """Starts a study in a process of its own, by default on the hardware where it last ran.

    Returns once the coordinator has taken the study over.
    """
    hardware = hardware or last_hardware(study)
    # -P keeps a main.py in the current folder from being taken for ours.
    command = [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "main"]
    command += ["study", str(study.project.root), f"--name={study.name}"]
    command += [f"--{name}={value}" for name, value in asdict(hardware).items() if value]
    # What the coordinator prints may name cases, so it goes to a file that has no name and is not kept.
    with tempfile.TemporaryFile() as messages:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=messages,
            start_new_session=True,
            creationflags=NO_CONSOLE,
        )
        threading.Thread(target=process.wait, daemon=True).start()  # or it would stay on as a zombie
        deadline_s = time.monotonic() + _START_WAIT_S
        while process.returncode is None and not is_locked(study.lock_path) and time.monotonic() < deadline_s:
            time.sleep(_POLL_S)
        if process.returncode:
            messages.seek(0)
            cause = messages.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise UserError(f"Study {study.name!r} could not start. {cause.removeprefix('Error: ')}")


def pause_study(study: Study) -> None:
    """Pauses a study, and returns once its coordinator has stopped. Finished runs and checkpoints stay."""
    deadline_s = time.monotonic() + _PAUSE_WAIT_S
    try:
        while is_locked(study.lock_path):
            if time.monotonic() > deadline_s:
                raise UserError(f"Study {study.name!r} has not stopped yet. Try again in a moment.")
            study.pause_path.touch()  # each time, since a coordinator that is just starting removes it
            time.sleep(_POLL_S)
        remove_file(study.pause_path)
    except OSError as error:
        raise write_failure(study.pause_path, error) from error


def remember_hardware(study: Study, hardware: Hardware) -> None:
    """Stores where a study runs, for `last_hardware`.

    It is kept with the user's settings: a project from elsewhere must not choose what to connect to.
    """
    if hardware != last_hardware(study):
        with suppress(UserError):
            _Launch(hardware=hardware).write(_launch_path(study))


def last_hardware(study: Study) -> Hardware:
    with suppress(UserError):
        return _Launch.read(_launch_path(study)).hardware
    return Hardware()


def _launch_path(study: Study) -> Path:
    return user_config_path("segladder") / "studies" / f"{folder_name(study.record.created.isoformat())}.json"
