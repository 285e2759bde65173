"""Builds the desktop bundle for this system, from the environment that runs it.

python packaging/build.py [FOLDER] [--with-weights]
"""

import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import cyclopts

_HERE = Path(__file__).parent


def build(folder: Path = Path("build"), /, *, with_weights: bool = False) -> Path:
    """Build the desktop bundle.

    Parameters
    ----------
    folder
        It gets dist/segladder and, on Linux and macOS, an archive of it.
    with_weights
        Carry the pretrained weights, for computers with no internet. They are downloaded if need be.
    """
    folder = folder.resolve()
    dist = folder / "dist"
    places = ["--distpath", str(dist), "--workpath", str(folder / "work")]
    recipe = [_HERE / "segladder.spec", *(["--", "--with-weights"] if with_weights else [])]
    subprocess.run([sys.executable, "-m", "PyInstaller", "--noconfirm", *places, *recipe], check=True)
    stem = f"segladder-{version('segladder')}-{platform.system().lower()}-{platform.machine()}"
    bundle = dist / "segladder"
    if sys.platform == "darwin":
        archive = folder / f"{stem}.zip"
        subprocess.run(["ditto", "-c", "-k", "--keepParent", dist / "segladder.app", archive], check=True)
        return archive
    shutil.move(bundle / "_internal" / "licences", bundle / "licences")
    if sys.platform == "win32":
        return bundle  # packaging/windows/segladder.iss makes the installer from it
    shutil.copy(_HERE / "linux" / "install.sh", bundle)
    archive = folder / f"{stem}.tar.zst"
    subprocess.run(
        ["tar", "--zstd", "--owner=0", "--group=0", "-cf", archive, "-C", dist, "segladder"], check=True
    )
    return archive


if __name__ == "__main__":
    cyclopts.run(build)
