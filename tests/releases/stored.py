"""The stored releases, which also give tests a trained study at no cost."""

import zipfile
from pathlib import Path

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"), key=lambda path: [*map(int, path.stem.split("."))])


def unpack(folder, archive=ARCHIVES[-1]):
    """Gives the project's folder; model.onnx and dice.json lie beside it."""
    with zipfile.ZipFile(archive) as stored:
        stored.extractall(folder)
    return folder / "project"


def one(folder, pattern):
    return sorted(folder.glob(pattern))[0]
