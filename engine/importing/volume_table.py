"""The table of volumes beside a model's masks. It also marks those masks as a model's."""

from collections.abc import Sequence
from pathlib import Path

from engine.core import UserError
from engine.storage import OutputWriter, read_table

VOLUMES_FILE = "volumes.csv"
_COLUMNS = ("case", "label", "name", "voxels", "volume_ml", "flags")

VolumeRows = dict[str, list[Sequence[object]]]  # by case id, without that column


def read_volumes(folder: Path) -> VolumeRows:
    """The rows of the folder's table of volumes, by case; empty if it holds no such table."""
    try:
        rows = read_table(folder / VOLUMES_FILE, dict.fromkeys(_COLUMNS, ()), _COLUMNS)
    except UserError:
        return {}
    by_case: VolumeRows = {}
    for row in rows:
        case_id, *cells = (row.cells[column] for column in _COLUMNS)
        by_case.setdefault(case_id.removeprefix("'"), []).append(cells)
    return by_case


def write_volumes(writer: OutputWriter, folder: Path, by_case: VolumeRows) -> None:
    rows = ((case_id, *cells) for case_id in sorted(by_case) for cells in by_case[case_id])
    writer.write_csv(folder / VOLUMES_FILE, _COLUMNS, rows)
