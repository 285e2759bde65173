"""The table of volumes beside a model's masks. It also marks those masks as a model's."""

from collections.abc import Sequence
from pathlib import Path

from engine.core import UserError
from engine.storage import read_table, write_csv

VOLUMES_FILE = "volumes.csv"
_REQUIRED = ("case", "label", "name", "voxels", "volume_ml", "flags")
_COLUMNS = (*_REQUIRED, "quality", "area_mm2")

VolumeRows = dict[str, list[Sequence[object]]]  # by case id, without that column


def read_volumes(folder: Path) -> VolumeRows:
    """The rows of the folder's table of volumes, by case; empty if it holds no such table."""
    try:
        rows = read_table(folder / VOLUMES_FILE, dict.fromkeys(_COLUMNS, ()), _REQUIRED)
    except UserError:
        return {}
    by_case: VolumeRows = {}
    for row in rows:
        case_id, *cells = (row.cells.get(column, "") for column in _COLUMNS)
        by_case.setdefault(case_id, []).append(cells)
    return by_case


def write_volumes(by_case: VolumeRows, path: Path) -> None:
    write_csv(
        path, _COLUMNS, ((case_id, *cells) for case_id in sorted(by_case) for cells in by_case[case_id])
    )
