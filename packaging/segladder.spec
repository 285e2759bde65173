# PyInstaller's recipe; packaging/build.py runs it. One folder, so that Qt's libraries can be replaced.
import re
import sys
from importlib.metadata import packages_distributions, version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

from engine.maintenance import APPLICATION_ID
from engine.weights import PRETRAINED_MODELS, fetch_weights, weights_folder

sys.path.insert(0, SPECPATH)
from notices import write_notices

ROOT = Path(SPECPATH).parent
ICON = None if sys.platform == "linux" else str(ROOT / "resources" / "icon.png")

# Commands, screens and training jobs are imported by name, which PyInstaller cannot follow.
own_modules = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in ("engine", "gui")
    for path in (ROOT / package).rglob("*.py")
]
resources = [
    (str(path), str(path.parent.relative_to(ROOT)))
    for path in (ROOT / "resources").rglob("*.*")
    if path.suffix not in (".py", ".pyc")
]
# Each front door reads its stub when it is imported.
stubs = [(str(path), str(path.parent.relative_to(ROOT))) for path in (ROOT / "engine").rglob("*.pyi")]
# Those whose versions segladder reports.
reported = "segladder torch numpy scipy SimpleITK nibabel pydicom PySide6-Essentials typst".split()
reported += packages_distributions()["onnxruntime"]  # whichever build
# transformers finds its networks by reading their source files, and onnxruntime's quantiser adds its own
# folders to the import path.
sources = [
    entry
    for package in ("transformers", "onnxruntime")
    for entry in collect_data_files(package, include_py_files=True, includes=["**/*.py"])
]
sources += collect_data_files("kernels")  # which transformers imports
carried = list(PRETRAINED_MODELS.values()) if "--with-weights" in sys.argv else []
for model in carried:
    fetch_weights(model.name)
weights = [
    (str(weights_folder() / model.name / file.name), f"weights/{model.name}") for model in carried for file in model.files
]

analysis = Analysis(
    [str(ROOT / "main.py")],
    pathex=[str(ROOT)],
    hiddenimports=[*own_modules, "resources", *collect_submodules("isal"), "PySide6.QtSvg"],
    runtime_hooks=[str(Path(SPECPATH, "carried_weights.py"))] if carried else [],
    datas=[*resources, *stubs, *sources, *weights, *(entry for name in reported for entry in copy_metadata(name))],
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG"]}},
    excludes=[
        # The extras: a cluster needs one environment on every machine, which only pip gives.
        *("dask", "dask_jobqueue", "distributed", "cryptography", "deepbet"),
        # Optional for our libraries, and perhaps installed for development. readline is under the GPL.
        *("readline", "tkinter", "pandas", "pytest", "_pytest", "hypothesis", "mypy", "monai", "highdicom"),
        *("IPython", "PyQt5", "PyQt6", "imageio", "tifffile", "jpeg_ls", "setuptools", "pkg_resources"),
        "transformers.models",  # carried as source files, which saves analysing thousands
    ],
)
# Every desktop has the rest, and its graphics driver needs its own. GTK's theme would need GTK.
analysis.exclude_system_libraries(
    [f"lib{name}*" for name in ("xcb-", "xkbcommon", "ssl", "crypto", "ffi", "bz2", "lzma", "sqlite3")]
)
# Nor torch's own tests and tools, or the record of the folder that segladder was installed from.
unwanted = re.compile(r"qgtk3|^torch.test\b|^torch.bin.(?!torch_shm)|direct_url|^hypothesis")
analysis.binaries = [entry for entry in analysis.binaries if not unwanted.search(entry[0])]
analysis.datas = [entry for entry in analysis.datas if not unwanted.search(entry[0])]
contents = [entry[:2] for entry in (*analysis.pure, *analysis.binaries)]
notices = write_notices(Path(workpath) / "licences", contents, carried)
analysis.datas += [(str(path.relative_to(workpath)), str(path), "DATA") for path in notices]


def program(name, console):
    return EXE(archive, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=ICON)


archive = PYZ(analysis.pure)
programs = [program("segladder", console=True)]
if sys.platform != "linux":  # where a program either has a terminal or has none
    programs.insert(0, program("segladder-window", console=False))
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="segladder")

if sys.platform == "darwin":  # untested
    BUNDLE(
        folder,
        name="segladder.app",
        icon=ICON,
        version=version("segladder"),
        bundle_identifier=APPLICATION_ID,
        info_plist={"CFBundleExecutable": "segladder-window", "LSBackgroundOnly": False, "NSHighResolutionCapable": True},
    )
