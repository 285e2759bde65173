"""The masks that several readers drew of one case, kept beside the mask that counts."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from engine.core import DAMAGED, UserError
from engine.imaging import Labels, Volume
from engine.project.digests import mask_digest_and_counts
from engine.project.records import Case, LabelValue
from engine.project.store import ProjectStore
from engine.storage import Frozen, NewerFormat, Record, read_intact

_RECORD_FILE = "readings.json"
_REMEDY = "Import the readers' masks again."


class Reading(Frozen):
    """The record of one reader's mask. It holds the project's label values."""

    reader: str
    is_independent: bool = True  # not made from other readings
    drawn_labels: tuple[LabelValue, ...] | None = None  # as a case's
    shared_labels: tuple[LabelValue, ...] = ()  # drawn only once, so they say nothing of agreement
    digest: Annotated[str, Field(pattern="^[0-9a-f]*$")] = ""
    values: tuple[LabelValue, ...] = ()  # those that it holds


class _Readings(Record):
    """What readings.json holds."""

    readings: tuple[Reading, ...] = ()

    @classmethod
    def unreadable(cls, cause: str, origin: object) -> UserError:
        return UserError(f"{cause}. {_REMEDY}", path=origin, code=DAMAGED)


def readings_of(project: ProjectStore, case_id: str) -> tuple[Reading, ...]:
    path = _record_path(project, case_id)
    return tuple(
        each
        for record in read_intact(filter(Path.exists, [path]), _Readings.read)
        for each in record.readings
    )


def folders_with_readings(project: ProjectStore) -> list[Path]:
    return [path.parent for path in project.root.glob(f"cases/*/{_RECORD_FILE}")]


def damaged_readings(project: ProjectStore, case_id: str) -> dict[Path, str | None]:
    """A case's missing or damaged files of readings, with the reader of each; None for their record."""
    path = _record_path(project, case_id)
    found: dict[Path, str | None] = {}
    try:
        readings = _Readings.read(path, verify=True).readings if path.exists() else ()
    except NewerFormat:
        raise
    except UserError:
        return {path: None}
    for reading in readings:
        try:
            load_reading(project, case_id, reading)
        except UserError:
            found[_mask_path(project, case_id, reading.digest)] = reading.reader
    return found


def drop_readings(project: ProjectStore, case_id: str, path: Path) -> None:
    """Takes the readings that are stored in this file off their case's record."""
    kept = (
        each for each in readings_of(project, case_id) if _mask_path(project, case_id, each.digest) != path
    )
    _Readings(readings=tuple(kept)).write(_record_path(project, case_id))


def save_readings(project: ProjectStore, case: Case, masks: Iterable[tuple[Reading, Labels]]) -> None:
    """Stores readings, each in place of any by the same reader."""
    from engine.imaging import write_nifti

    by_reader = {reading.reader: reading for reading in readings_of(project, case.id)}
    for reading, voxels in masks:
        digest, counts = mask_digest_and_counts(voxels)
        by_reader[reading.reader] = reading.model_copy(update={"digest": digest, "values": tuple(counts)})
        write_nifti(Volume(voxels, case.grid), _mask_path(project, case.id, digest))
    _Readings(readings=tuple(by_reader.values())).write(_record_path(project, case.id))


def load_reading(project: ProjectStore, case_id: str, reading: Reading) -> Labels:
    """A reading's voxels, on its case's grid."""
    from engine.imaging import read_nifti

    path = _mask_path(project, case_id, reading.digest)
    with suppress(UserError):
        voxels = read_nifti(path).volumes[0].voxels
        if voxels.dtype.char in "BH" and mask_digest_and_counts(voxels)[0] == reading.digest:
            return voxels
    raise _Readings.unreadable("is missing or damaged", path)


def _record_path(project: ProjectStore, case_id: str) -> Path:
    return project.case_folder(case_id) / _RECORD_FILE


def _mask_path(project: ProjectStore, case_id: str, digest: str) -> Path:
    return project.case_folder(case_id) / f"reading-{digest[:16]}.nii.gz"
