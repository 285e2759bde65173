"""A line of `segladder doctor`, and the versions that every report starts with."""

import platform
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Literal

import psutil

from engine.core import usable_cores
from engine.maintenance.remedies import is_bundle

_REPORTED = ("torch", "numpy", "scipy", "SimpleITK", "nibabel", "pydicom", "PySide6-Essentials", "typst")


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `segladder doctor`. Its remedy, if it has one, is a command and nothing else."""

    topic: str
    text: str
    status: Literal["ok", "advice", "fault"] = "ok"
    remedy: str = ""


def versions() -> list[Finding]:
    """The findings on segladder's version, the system and the libraries."""
    memory_gb = psutil.virtual_memory().total / 2**30
    bundle = " (bundle)" if is_bundle() else ""
    return [
        Finding("segladder", f"{version('segladder')}{bundle}, Python {platform.python_version()}"),
        Finding("System", f"{platform.platform()}, {usable_cores()} cores, {memory_gb:.0f} GB of memory"),
        Finding(
            "Libraries", ", ".join(f"{name} {installed_version(name) or 'MISSING'}" for name in _REPORTED)
        ),
    ]


def installed_version(package: str) -> str:
    """A package's version, or nothing if it is not installed."""
    try:
        return version(package)
    except PackageNotFoundError:
        return ""
