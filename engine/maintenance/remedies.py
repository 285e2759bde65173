"""Commands that change this installation, written to be pasted into PowerShell 5.1 or a POSIX shell."""

import re
import sys
from importlib.metadata import distribution, requires
from pathlib import Path

from engine.maintenance.builds import CudaBuild
from engine.storage import IS_WINDOWS

CPP_RUNTIME_COMMAND = "winget install --exact --id Microsoft.VCRedist.2015+.x64"
QT_LIBRARIES_COMMAND = (
    "sudo apt-get install libgl1 libegl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon-x11-0 "
    "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)
_TORCH_INDEX = "https://download.pytorch.org/whl"


def is_bundle() -> bool:
    return bool(getattr(sys, "frozen", False))


def torch_command(build: CudaBuild | None, damaged: bool = False) -> str:
    """Installs a CUDA build of torch, or the one for the CPU. For a `damaged` torch, even if it is there."""
    name, torch = build.name if build else "cpu", requirement("torch")
    source = torch if sys.platform == "darwin" else f"{torch}+{name} --index-url {_TORCH_INDEX}/{name}"
    return pip_command(
        *[f"install --force-reinstall --no-deps {source}"] if damaged else [], f"install {source}"
    )


def onnxruntime_command(build: CudaBuild | None) -> str:
    """Installs the onnxruntime that goes with a build of torch."""
    # The two packages share their files, so both have to go first.
    wanted = build.onnxruntime if build else "onnxruntime"
    return pip_command("uninstall -y onnxruntime onnxruntime-gpu", f"install {wanted}")


def requirement(package: str) -> str:
    """A dependency with the versions that segladder asks for, as one word of a command."""
    lines = [line.partition(";")[0].strip() for line in requires("segladder") or ()]
    line = next(line for line in lines if re.split(r"[^\w-]", line)[0].lower() == package.lower())
    return f'"{line}"' if re.search("[<>]", line) else line


def pip_command(*steps: str) -> str:
    """One line that runs these steps of pip on this very Python; none for a bundle, which is fixed."""
    if is_bundle():
        return ""
    python = _quoted(Path(sys.executable))
    if (distribution("segladder").read_text("INSTALLER") or "").strip() == "uv":  # which brings no pip
        return "; ".join(f"uv pip {step} --python {python}" for step in steps)
    return "; ".join(f"{'& ' if IS_WINDOWS else ''}{python} -m pip {step}" for step in steps)


def _quoted(path: Path) -> str:
    """A path as one word of a command, with a variable for the home folder, which would name the user."""
    text, home = str(path), ""
    if path.is_relative_to(Path.home()) and Path.home().name:
        text, home = text[len(str(Path.home())) :], "$env:USERPROFILE" if IS_WINDOWS else "$HOME"
    escaped = re.sub(r'([`$"“”„])', r"`\1", text) if IS_WINDOWS else re.sub(r'([`$"\\])', r"\\\1", text)
    return f'"{home}{escaped}"'
