"""What this installation has, what it lacks, and the command that repairs it. It names no user or patient."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import psutil

from engine.core import usable_cores
from engine.runner import Worker, WorkerLost

_LIBRARIES = ("torch", "numpy", "scipy", "SimpleITK", "nibabel", "pydicom", "PySide6-Essentials", "typst")
_QT_PACKAGES = (
    "libgl1 libegl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon-x11-0 "
    "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)
_PIP = "python -m pip"
_CUDA_WHEELS = "https://download.pytorch.org/whl/cu130"
_FROM_SOURCE = "This bundle cannot be changed. Install segladder with pip instead."


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `segladder doctor`, with its remedy if there is one."""

    topic: str
    text: str
    status: Literal["ok", "advice", "fault"] = "ok"
    remedy: str = ""


def examine() -> list[Finding]:
    """Every finding about this installation. It takes a few seconds, since a worker has to load torch."""
    worker, cards = Worker(), nvidia_cards()
    try:
        others = [inference_finding(cards, _providers()), _window_finding(), _cluster_finding()]
        devices = worker.call("list_devices", "cpu")
    except WorkerLost:
        devices = []
    finally:
        worker.kill()
    return [*versions(), training_finding(cards, devices), *others]


def versions() -> list[Finding]:
    """The findings on segladder's version, the system and the libraries."""
    memory_gb = psutil.virtual_memory().total / 2**30
    libraries = {name: _installed(name) for name in _LIBRARIES}
    listed = ", ".join(f"{name} {found or 'MISSING'}" for name, found in libraries.items())
    bundle = " (bundle)" if _is_bundle() else ""
    return [
        Finding("segladder", f"{version('segladder')}{bundle}, Python {platform.python_version()}"),
        Finding("System", f"{platform.platform()}, {usable_cores()} cores, {memory_gb:.0f} GB of memory"),
        Finding("Libraries", listed)
        if all(libraries.values())
        else Finding("Libraries", listed, "fault", _pip_remedy("install .") + " (in segladder's folder)"),
    ]


def nvidia_cards() -> list[str]:
    """The name and driver of each card that nvidia-smi lists."""
    command = [shutil.which("nvidia-smi") or "", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.replace(", ", ", driver ") for line in listing.splitlines() if line.strip()]


def training_finding(cards: list[str], devices: list[str]) -> Finding:
    """Where training will run, given the NVIDIA cards and the devices that torch sees."""
    source = f" --index-url {_CUDA_WHEELS}" if sys.platform == "win32" else ""
    release = _installed("torch").partition("+")[0]
    requirement = f"torch=={release}" if release else "torch"
    reinstall = _pip_remedy(f"install --force-reinstall {requirement}{source}")
    if not devices:
        return Finding("Training", "A worker could not load torch.", "fault", reinstall)
    if not cards or devices != ["cpu"]:
        text = f"On {', '.join(devices).upper()}"
        return Finding("Training", f"{text} ({'; '.join(cards)})" if cards else text)
    if not _torch_has_cuda():
        return Finding(
            "Training",
            f"On the CPU: there is an {cards[0]}, but this torch is CPU-only.",
            "advice",
            reinstall,
        )
    remedy = "Update the NVIDIA driver, and see that CUDA_VISIBLE_DEVICES does not hide the card."
    return Finding("Training", f"On the CPU: torch cannot use the {cards[0]}.", "advice", remedy)


def inference_finding(cards: list[str], providers: list[str]) -> Finding:
    """Where segmenting will run, given the NVIDIA cards and onnxruntime's providers."""
    builds = [f"{name} {found}" for name in ("onnxruntime", "onnxruntime-gpu") if (found := _installed(name))]
    # The two builds share their files, so both have to go first.
    wanted = "onnxruntime-gpu" if cards else "onnxruntime"
    remedy = _pip_remedy("uninstall -y onnxruntime onnxruntime-gpu", f"install {wanted}")
    if not providers:
        return Finding("Segmenting", "onnxruntime could not be loaded.", "fault", remedy)
    if cards and "CUDAExecutionProvider" not in providers:
        text = f"On the CPU: there is an {cards[0]}, but this onnxruntime is CPU-only."
        return Finding("Segmenting", text, "advice", remedy)
    return Finding("Segmenting", f"On {'CUDA' if cards else 'CPU'} ({', '.join(builds)})")


def _providers() -> list[str]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        from onnxruntime import get_available_providers
    except ImportError:
        return []
    return get_available_providers()


def _window_finding() -> Finding:
    for plugin in _package_files("PySide6", "Qt/plugins/platforms/libqxcb.so"):
        try:
            ctypes.CDLL(str(plugin))
        except OSError as error:
            text = f"Qt lacks the system library {Path(str(error).partition(':')[0]).name}."
            return Finding("Window", text, "fault", f"sudo apt-get install {_QT_PACKAGES}")
    return Finding("Window", "Qt has the system libraries that it needs")


def _cluster_finding() -> Finding:
    if all(map(find_spec, ("distributed", "dask_jobqueue", "cryptography"))):
        sbatch = "sbatch found" if shutil.which("sbatch") else "no sbatch"
        return Finding("Clusters", f"Dask {_installed('distributed')}, {sbatch}")
    remedy = _pip_remedy("install cryptography dask-jobqueue distributed")
    return Finding("Clusters", "Dask is not installed; only a study on a cluster needs it", remedy=remedy)


def _torch_has_cuda() -> bool:
    return bool(_package_files("torch", "lib/*torch_cuda*"))


def _package_files(package: str, pattern: str) -> list[Path]:
    spec = find_spec(package)
    return list(Path(spec.origin).parent.glob(pattern)) if spec and spec.origin else []


def _installed(distribution: str) -> str:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return ""


def _is_bundle() -> bool:
    return bool(getattr(sys, "frozen", False))


def _pip_remedy(*pip_commands: str) -> str:
    return _FROM_SOURCE if _is_bundle() else " && ".join(f"{_PIP} {command}" for command in pip_commands)
