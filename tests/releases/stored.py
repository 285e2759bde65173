"""The stored releases, which also give tests a trained study at no cost."""

import zipfile
from pathlib import Path

from engine.project.project import Project
from engine.studies.study import Study
from engine.studies.training_settings import TRAINING_REVISION

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"), key=lambda path: [*map(int, path.stem.split("."))])


def unpack(folder, archive=ARCHIVES[0]):
    """Gives the project's folder; model.onnx and dice.json lie beside it."""
    with zipfile.ZipFile(archive) as stored:
        stored.extractall(folder)
    return folder / "project"


def one(folder, pattern):
    return sorted(folder.glob(pattern))[0]


def as_if_trained_today(root):
    """Gives the stored study today's training revision, so that it can be resumed with its runs."""
    stored = Study.open(Project.open(root))
    study = stored.update(training_revision=TRAINING_REVISION)
    for old, new in zip(stored.runs, study.runs, strict=True):
        old.folder.rename(new.folder)
    for case in study.record.cases:
        for old, new in zip(stored.prepared(case).paths, study.prepared(case).paths, strict=True):
            old.rename(new)
    return study
