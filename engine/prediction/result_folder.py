"""The folder that `segment` fills. Its masks and its table of volumes change together."""

import time
from functools import partial
from pathlib import Path

from engine.core import UserError
from engine.imaging import Mask, mask_format, mask_formats, mask_path
from engine.importing import (
    VOLUMES_FILE,
    ProposedCase,
    Provenance,
    VolumeRows,
    read_volumes,
    sources_digest,
    stage_mask,
    write_volumes,
)
from engine.inference import Model
from engine.prediction.segment_queue import Queue
from engine.storage import Ledger, OutputWriter, StagedFile, distinct_stems, locked, remove_file

_LOCK_FILE = ".segladder-lock"
# The table is written whole. Waiting this many times as long as that last took keeps the cost linear.
_WORK_PER_COMMIT = 30


class ResultFolder:
    """One run's place in a folder that other runs may be filling too.

    Masks are staged as they are made, and appear in batches with their rows, so that a kill leaves no mask
    that the table lacks. A mask that someone has corrected since an earlier run is `kept`.
    """

    def __init__(self, folder: Path, model: Model, queue: Queue, format: str | None, overwrite: bool) -> None:
        self._folder, self._table = folder, folder / VOLUMES_FILE
        self._formats = {
            case.id: format or ("png" if case.scans[0].source.is_picture else "nifti") for case in queue.cases
        }
        stems = distinct_stems(case.id for case in queue.cases)
        self.paths = {
            case_id: mask_path(folder, stem, self._formats[case_id]) for case_id, stem in stems.items()
        }
        cases = {self.paths[case.id]: case for case in queue.cases}
        # A case has one set of rows, so another scan's mask stands in its way in any format.
        listed = read_volumes(folder).keys()
        ledger = Ledger(folder)
        cases |= {
            other: case
            for case in queue.cases
            if case.id in listed and not self.paths[case.id].exists()
            for other in (mask_path(folder, stems[case.id], each) for each in mask_formats())
            if any(entry.note for entry in ledger.history(other))
        }

        def origin(path: Path) -> str:
            if path == self._table:
                return VOLUMES_FILE
            return model.digest + sources_digest(entry.source for entry in cases[path].scans)

        self._writer = OutputWriter(
            folder, [*cases, self._table], origin, queue.source_paths, overwrite, keepable=cases
        )
        self.kept = {cases[path].id for path in self._writer.kept.intersection(self.paths.values())}
        self._provenance = Provenance(by_model=True, regions=model.card.regions)
        self._staged: dict[str, StagedFile] = {}
        self._due_s = 0.0
        for case in queue.cases:
            if format and mask_format(format).needs_series and not case.scans[0].source.series_uid:
                raise UserError(
                    f"is not DICOM, so {format} cannot refer to it. Choose another format.", path=case.path
                )

    @property
    def is_commit_due(self) -> bool:
        return time.monotonic() >= self._due_s

    def stage(self, case: ProposedCase, mask: Mask) -> None:
        """Writes a case's mask under a temporary name. Any thread may call this."""
        path, series = self.paths[case.id], case.scans[0].source
        self._writer.require_free(path)
        self._staged[case.id] = stage_mask(
            self._writer, path, mask, self._provenance, self._formats[case.id], series
        )

    def commit(self, rows: VolumeRows) -> None:
        """Puts these cases' rows into the table, and their staged masks in place."""
        busy = f"Another run has been writing {self._table} for too long. Wait for it, or stop it."
        with locked(self._folder / _LOCK_FILE, busy):
            started_s = time.monotonic()
            table = self._writer.stage(self._table, partial(write_volumes, read_volumes(self._folder) | rows))
            self._writer.commit([table, *(self._staged.pop(case) for case in rows if case in self._staged)])
        self._due_s = time.monotonic() + _WORK_PER_COMMIT * (time.monotonic() - started_s)

    def discard_staged(self) -> None:
        for each in self._staged.values():
            remove_file(each.temporary)
