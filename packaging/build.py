"""Builds the desktop bundle for this system, from the environment that runs it.

    python packaging/build.py [FOLDER]

FOLDER, by default `build`, gets dist/segladder and, on Linux and macOS, an archive of it.
"""

import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

_HERE = Path(__file__).parent
_ICON = _HERE.parent / "resources" / "icon.svg"
_ICON_PX = 1024


def draw_icon(path: Path) -> None:
    """PyInstaller turns it into what Windows and macOS need."""
    image = QImage(_ICON_PX, _ICON_PX, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(_ICON)).render(painter)
    image.save(str(path))


def build(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    draw_icon(folder / "segladder.png")
    dist = folder / "dist"
    places = ["--distpath", str(dist), "--workpath", str(folder / "work")]
    subprocess.run(
        [sys.executable, "-m", "PyInstaller", "--noconfirm", *places, _HERE / "segladder.spec"], check=True
    )
    stem = f"segladder-{version('segladder')}-{platform.system().lower()}-{platform.machine()}"
    bundle = dist / "segladder"
    if sys.platform == "darwin":
        archive = folder / f"{stem}.zip"
        subprocess.run(["ditto", "-c", "-k", "--keepParent", dist / "segladder.app", archive], check=True)
        return archive
    shutil.move(bundle / "_internal" / "licences", bundle / "licences")
    if sys.platform == "win32":
        return bundle  # packaging/windows/segladder.iss makes the installer from it
    for path in (*(_HERE / "linux").iterdir(), _ICON):
        shutil.copy(path, bundle)
    archive = folder / f"{stem}.tar.zst"
    subprocess.run(
        ["tar", "--zstd", "--owner=0", "--group=0", "-cf", archive, "-C", dist, "segladder"], check=True
    )
    return archive


if __name__ == "__main__":
    print(build(Path(sys.argv[1] if sys.argv[1:] else "build").resolve()))
