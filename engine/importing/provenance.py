"""What segladder recorded about a mask file when it wrote it, so that a draft comes back as a draft."""

from collections.abc import Mapping
from pathlib import Path

from engine.importing.volume_table import read_volumes
from engine.storage import Frozen, file_stem


class Provenance(Frozen):
    """How far a mask file can be trusted. The defaults are those of a file from elsewhere."""

    by_model: bool = False  # it began as a model's draft, and no one has approved it
    needs_approval: bool = False  # the same, for a prompt's
    flagged: bool = False
    drawn_structures: tuple[str, ...] | None = None  # by name, if not all were looked for


def read_provenance(files: Mapping[Path, str]) -> dict[Path, Provenance]:
    """The provenance of the masks that segladder wrote among these files, which are names by path."""
    folders = {file.parent for file in files}
    stems = {folder: set(map(file_stem, read_volumes(folder))) for folder in folders}
    return {file: Provenance(by_model=True) for file, name in files.items() if name in stems[file.parent]}
