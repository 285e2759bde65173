"""Installs segladder for the user with uv, from the temporary copy that `uvx` runs."""

import json
import os
import platform
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import psutil

from engine.core import UserError
from engine.maintenance.builds import CudaBuild
from engine.storage import IS_WINDOWS, scratch_folder

_SEE_THE_LINE = "Use the install line in the README."


def install_for_user(build: CudaBuild | None) -> Path:
    """Installs this version with a build of torch, in place of any other, and gives its program."""
    uv = os.environ.get("UV") or shutil.which("uv")  # uvx sets it
    if not uv:
        raise UserError(f"Installing needs uv. {_SEE_THE_LINE}")
    folder = Path(subprocess.check_output([uv, "tool", "dir"], encoding="utf-8").strip(), "segladder")
    _require_unused(folder)
    command = [
        uv,
        "tool",
        "install",
        "--force",
        "--reinstall-package",
        "segladder",
        "--python",
        sys.base_prefix,
    ]
    if IS_WINDOWS:  # which could not delete a link to a library that this very copy has loaded
        command += ["--link-mode", "copy"]
    # PyPI's torch is for the CPU or Apple's GPU, except on Linux.
    if build or sys.platform == "linux":
        command += ["--torch-backend", build.name if build else "cpu"]
    with scratch_folder() as scratch:
        if build and platform.machine() in ("x86_64", "AMD64"):
            # The two builds of onnxruntime share their files. uv would split a longer path at its spaces.
            (scratch / "excluded.txt").write_text("onnxruntime\n", encoding="utf-8")
            command += ["--with", build.onnxruntime, "--excludes", "excluded.txt"]
        wanted = f"segladder[brain,cluster] @ {own_source()}"
        if subprocess.run([*command, wanted], cwd=scratch).returncode:
            raise UserError(
                "uv could not install segladder, for the reason above. It needs to reach pypi.org and "
                "download.pytorch.org, and up to 12 GB of disk. Run the same line again to go on."
            )
    # It fails where it was done before.
    subprocess.run([uv, "tool", "update-shell"], stderr=subprocess.DEVNULL)
    return folder / ("Scripts/segladder.exe" if IS_WINDOWS else "bin/segladder")


def own_source() -> str:
    """The URL of the package, folder or git commit that this copy was installed from."""
    record = distribution("segladder").read_text("direct_url.json")
    if not record:  # never by name: anyone may publish a package called segladder
        raise UserError(f"This copy of segladder does not know where it came from. {_SEE_THE_LINE}")
    origin = json.loads(record)
    if "vcs_info" in origin:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return str(origin["url"])


def _require_unused(folder: Path) -> None:
    """Raises if a program runs from the installation: replacing it would break a study half way."""
    if Path(sys.prefix).is_relative_to(folder):
        raise UserError(f"The installed segladder cannot replace itself. {_SEE_THE_LINE}")
    for process in psutil.process_iter(["cmdline"]):
        if any(Path(word).is_relative_to(folder) for word in (process.info["cmdline"] or [])[:2]):
            raise UserError(
                f"segladder is running (process {process.pid}). Pause its studies and close its windows, "
                "then run this line again."
            )
