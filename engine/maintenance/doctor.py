"""Tries each part of this installation, and gives the command that repairs it. It names no user."""

import ctypes
import ctypes.util
import re
import shutil
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from engine.core import UserError, cause_text, nvidia_cards
from engine.inference import has_cuda_build, inference_failure
from engine.maintenance.builds import CUDA_BUILDS, CudaBuild
from engine.maintenance.device_findings import inference_finding, training_finding
from engine.maintenance.findings import Finding, installed_version, versions
from engine.maintenance.remedies import CPP_RUNTIME_COMMAND, QT_LIBRARIES_COMMAND, pip_command, requirement
from engine.runner import Worker, WorkerLost
from engine.storage import IS_WINDOWS
from engine.weights import PRETRAINED_MODELS, missing_weights_notice, weights_state

# The packages with compiled code that neither a trial nor the window loads, and a module of each.
_COMPILED = {"SimpleITK": "SimpleITK", "scipy": "scipy.ndimage", "pillow": "PIL.Image", "typst": "typst"}
_CLUSTER_PACKAGES = ("cryptography", "dask-jobqueue", "distributed")


def examine() -> list[Finding]:
    """Every finding about this installation. It takes some seconds, since a worker has to load torch."""
    worker, cards, build = Worker(), nvidia_cards(), _torch_build()
    try:
        others = [
            inference_finding(cards, _inference_failures(), build),
            _window_finding(),
            *_library_faults(),
            *map(_weights_finding, PRETRAINED_MODELS),
            _skull_stripping_finding(),
            _cluster_finding(),
        ]
        findings = [*versions(), training_finding(cards, _training_failures(worker), build), *others]
    finally:
        worker.kill()
    return _blaming_cpp_runtime(findings) if _lacks_cpp_runtime() else findings


def _training_failures(worker: Worker) -> dict[str, str]:
    try:
        return dict(worker.call("try_devices", "cpu"))
    except (WorkerLost, UserError):
        return {"cpu": "a worker could not load torch"}


def _inference_failures() -> dict[str, str]:
    try:
        on_card = {"cuda": inference_failure(on_card=True)} if has_cuda_build() else {}
        return {"cpu": inference_failure(on_card=False)} | on_card
    except (UserError, ImportError, AttributeError):  # removing one of its two builds leaves an empty folder
        return {"cpu": "onnxruntime could not be loaded."}


def _torch_build() -> CudaBuild | None:
    """The table's build with the installed torch's generation of CUDA. Importing torch would take seconds."""
    text = "".join(path.read_text(encoding="utf-8") for path in _package_files("torch", "version.py"))
    cuda = re.search(r"^cuda\b.*'(\d+)\.", text, re.MULTILINE)
    return next(
        (build for name, build in CUDA_BUILDS.items() if cuda and name.startswith(f"cu{cuda[1]}")), None
    )


def _window_finding() -> Finding:
    for plugin in _package_files("PySide6", "Qt/plugins/platforms/libqxcb.so"):
        try:
            ctypes.CDLL(str(plugin))
        except OSError as error:
            text = f"Qt lacks the system library {Path(str(error).partition(':')[0]).name}."
            return Finding("Window", text, "fault", QT_LIBRARIES_COMMAND)
    return _load_fault("Window", "PySide6-Essentials", "PySide6.QtWidgets") or Finding("Window", "Qt loads")


def _library_faults() -> list[Finding]:
    return [
        fault for package, module in _COMPILED.items() if (fault := _load_fault("Libraries", package, module))
    ]


def _load_fault(topic: str, package: str, module: str) -> Finding | None:
    try:
        import_module(module)
    except (ImportError, OSError) as error:
        remedy = pip_command(f"install --force-reinstall {requirement(package)}")
        return Finding(topic, f"{package} could not be loaded ({cause_text(error)}).", "fault", remedy)
    return None


def _weights_finding(name: str) -> Finding:
    if (state := weights_state(name)) == "installed":
        return Finding("Weights", f"{PRETRAINED_MODELS[name].title} is installed")
    return Finding("Weights", missing_weights_notice(name).text, "advice" if state == "damaged" else "ok")


def _skull_stripping_finding() -> Finding:
    if find_spec("deepbet"):
        return Finding("Brain MRI", f"deepbet {installed_version('deepbet')} strips skulls")
    text = "deepbet is not installed; only the ms-brain recipe needs it, for scans with a skull"
    return Finding("Brain MRI", text, remedy=_install_command("deepbet"))


def _cluster_finding() -> Finding:
    if all(find_spec(package.replace("-", "_")) for package in _CLUSTER_PACKAGES):
        sbatch = "sbatch found" if shutil.which("sbatch") else "no sbatch"
        return Finding("Clusters", f"Dask {installed_version('distributed')}, {sbatch}")
    text = "Dask is not installed; only a study on a cluster needs it"
    return Finding("Clusters", text, remedy=_install_command(*_CLUSTER_PACKAGES))


def _install_command(*packages: str) -> str:
    return pip_command(f"install {' '.join(map(requirement, packages))}")


def _lacks_cpp_runtime() -> bool:
    """Whether Windows lacks the Visual C++ runtime, or has one from before the part that torch needs."""
    return IS_WINDOWS and not ctypes.util.find_library("msvcp140_atomic_wait")


def _blaming_cpp_runtime(findings: list[Finding]) -> list[Finding]:
    """The findings, with the runtime as the cause of each fault: reinstalling a library would not help."""
    cause = "Microsoft's Visual C++ runtime is missing or too old."
    return [
        replace(each, text=f"{each.text} {cause}", remedy=CPP_RUNTIME_COMMAND)
        if each.status == "fault"
        else each
        for each in findings
    ]


def _package_files(package: str, pattern: str) -> list[Path]:
    spec = find_spec(package)
    return list(Path(spec.origin).parent.glob(pattern)) if spec and spec.origin else []
