"""Collects the licences of everything that a bundle holds."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

from engine.weights import PretrainedModel

_HERE = Path(__file__).parent
_LICENCE_FILE = re.compile(r"(?i)licen[cs]e|copying|notice")
_INTRODUCTION = """segladder is under the MIT licence. This bundle also holds the software below;
each one's licence is in the folder of its name.

Qt and PySide6 are used under the LGPL 3.0. They are separate libraries in the folder PySide6, which you may
replace. Their source is at https://download.qt.io/official_releases/.

"""


def write_notices(
    folder: Path, contents: Sequence[tuple[str, str]], models: Sequence[PretrainedModel]
) -> list[Path]:
    """`contents` holds each bundled module or library: its name there, and where it came from."""
    shutil.rmtree(folder, ignore_errors=True)
    sources = {
        "segladder": [_HERE.parent / "LICENSE"],
        "Python": [
            *Path(sysconfig.get_path("stdlib")).glob("LICENSE*"),
            *Path(sys.base_prefix).glob("LICENSE*"),
        ],
        "Qt": [*(_HERE / "licences").glob("*GPL*")],
        **{
            f"{model.title} weights by {model.publisher}": [_HERE / "licences" / f"{model.licence}.txt"]
            for model in models
        },
        **dict(_python_packages(contents)),
        **dict(_system_packages(contents)),
    }
    for name, paths in sources.items():
        (folder / name).mkdir(parents=True)
        for number, path in enumerate(paths, start=1):
            shutil.copyfile(path, folder / name / f"{number}-{path.name}")
    listing = "\n".join(sorted(sources, key=str.casefold))
    (folder / "README.txt").write_text(f"{_INTRODUCTION}{listing}\n", encoding="utf-8")
    return [path for path in folder.rglob("*") if path.is_file()]


def _python_packages(contents: Sequence[tuple[str, str]]) -> Iterator[tuple[str, list[Path]]]:
    owners = packages_distributions()
    modules = {re.split(r"[./\\]", name)[0] for name, _ in contents}
    # PyInstaller's own start-up code is in the program.
    for name in {"pyinstaller", *(owner for module in modules for owner in owners.get(module, ()))} - {
        "segladder"
    }:
        package = distribution(name)
        files = [file for file in package.files or () if file.suffix not in (".py", ".pyc")]
        # The metadata names the licence, and in some packages holds its only text.
        wanted = [file for file in files if _LICENCE_FILE.search(file.name)] or [
            file for file in files if file.name == "METADATA"
        ]
        yield f"{name} {package.version}", [Path(file.locate()) for file in wanted]


def _system_packages(contents: Sequence[tuple[str, str]]) -> Iterator[tuple[str, list[Path]]]:
    libraries = [
        f"*/{Path(source).name}" for _, source in contents if str(source).startswith(("/lib", "/usr/lib"))
    ]
    if libraries and shutil.which("dpkg-query"):
        found = subprocess.run(["dpkg-query", "--search", *libraries], capture_output=True, text=True).stdout
        for package in {line.partition(":")[0] for line in found.splitlines()}:
            yield package, list(Path("/usr/share/doc", package).glob("copyright"))
