"""Keeps a case's transforms, brain mask and bias fields beside it, so that each is found once."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from engine.preprocessing.brain.settings import Arrays, Cache
from engine.project.project import Project
from engine.project.records import Case
from engine.storage.atomic import replacing

# Raise it when a step's method changes, as well as when the files' layout does.
_FORMAT = 1


def case_cache(project: Project, case: Case) -> Cache:
    """A case's scans never change, so channel names identify them."""

    def recall(key: tuple[str, ...], compute: Callable[[], Arrays]) -> Arrays:
        digest = hashlib.sha256(json.dumps([_FORMAT, case.scan_digest, *key]).encode()).hexdigest()
        path = project.case_folder(case.id) / "brain" / f"{key[0]}-{digest[:16]}.npz"
        # A damaged file is as good as none.
        damage = (OSError, ValueError, EOFError, BadZipFile, ZlibError, NotImplementedError)
        with suppress(*damage), path.open("rb") as file, np.load(file) as stored:
            return dict(stored)
        arrays = compute()
        with replacing(path) as temporary:
            np.savez_compressed(temporary, **arrays)  # type: ignore[arg-type]
        return arrays

    return recall
