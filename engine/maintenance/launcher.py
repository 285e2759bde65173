"""segladder's entry in the Start menu, in Launchpad, or in a Linux desktop's applications menu."""

import plistlib
import re
import shlex
import shutil
import sys
import sysconfig
from importlib.resources import files
from pathlib import Path

from platformdirs import user_data_path

from engine.maintenance.remedies import is_bundle
from engine.storage import remove_file, replacing, write_bytes, write_text

# Windows and macOS know by this that the window belongs to the entry, and not to Python.
APPLICATION_ID = "org.segladder.segladder"


def add_launcher() -> Path:
    """Adds the entry for this installation, in place of any other, and says where it lies."""
    entry, icon = _places()
    _write_icon(icon)
    {"win32": _write_shortcut, "darwin": _write_app}.get(sys.platform, _write_desktop_entry)(entry, icon)
    return entry


def remove_launcher() -> None:
    entry, icon = _places()
    remove_file(icon)
    if entry.is_dir():
        shutil.rmtree(entry)
    else:
        remove_file(entry)


def _places() -> tuple[Path, Path]:
    """Where the entry lies, and its icon."""
    if sys.platform == "win32":
        from win32com.shell import shell, shellcon

        menu = Path(shell.SHGetFolderPath(0, shellcon.CSIDL_PROGRAMS, None, 0))
        return menu / "segladder.lnk", user_data_path("segladder", False) / "icon.ico"
    if sys.platform == "darwin":
        app = Path.home() / "Applications" / "segladder.app"
        return app, app / "Contents" / "Resources" / "icon.icns"
    return user_data_path("applications") / "segladder.desktop", user_data_path("segladder") / "icon.png"


def _program() -> Path:
    """What opens the window, without a console."""
    folder = Path(sys.executable).parent if is_bundle() else Path(sysconfig.get_path("scripts"))
    return folder / ("segladder-window.exe" if sys.platform == "win32" else "segladder")


def _write_icon(path: Path) -> None:
    from PIL import Image

    with (files("resources") / "icon.png").open("rb") as source, replacing(path) as temporary:
        Image.open(source).save(temporary)


def _write_shortcut(entry: Path, icon: Path) -> None:
    # The scripting interface, WScript.Shell, fails on a user's name that is outside the code page.
    import pythoncom
    from win32com.propsys import propsys, pscon
    from win32com.shell import shell

    link = pythoncom.CoCreateInstance(
        shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink
    )
    link.SetPath(str(_program()))
    link.SetIconLocation(str(icon), 0)
    link.SetWorkingDirectory(str(Path.home()))
    properties = link.QueryInterface(propsys.IID_IPropertyStore)
    properties.SetValue(pscon.PKEY_AppUserModel_ID, propsys.PROPVARIANTType(APPLICATION_ID))
    properties.Commit()
    link.QueryInterface(pythoncom.IID_IPersistFile).Save(str(entry), True)


def _write_app(entry: Path, icon: Path) -> None:
    script = entry / "Contents" / "MacOS" / "segladder"
    write_text(script, f"#!/bin/sh\nexec {shlex.quote(str(_program()))}\n")
    script.chmod(0o755)
    description = {
        "CFBundleExecutable": script.name,
        "CFBundleIconFile": icon.name,
        "CFBundleIdentifier": APPLICATION_ID,
        "CFBundleName": "segladder",
        "CFBundlePackageType": "APPL",
        "LSArchitecturePriority": ["arm64"],  # or macOS asks for Rosetta to run a script
    }
    write_bytes(entry / "Contents" / "Info.plist", plistlib.dumps(description))


def _write_desktop_entry(entry: Path, icon: Path) -> None:
    program = re.sub(r'(["`$\\])', r"\\\1", str(_program())).replace("%", "%%")
    fields = {
        "Type": "Application",
        "Name": "segladder",
        "GenericName": "Segmentation lab",
        "Comment": "Correct masks, and find how many labelled cases you need",
        "Exec": f'"{program}" %f',
        "Icon": str(icon),
        "Categories": "Science;MedicalSoftware;",
        "StartupWMClass": "segladder",
    }
    lines = "".join(f"{key}={value}\n" for key, value in fields.items())
    write_text(entry, "[Desktop Entry]\n" + lines.replace("\\", "\\\\"))
