"""Loads and saves cases on one background thread, so a case is never read while it is being written."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from engine.core import UserError
from engine.editing import Voxel, slice_box
from engine.project import EditSession, Project, is_being_edited, journal_path, settle_case
from gui.viewer.views.channels import ShownChannel, shown_channels
from gui.viewer.views.state import starting_voxel

_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class LoadedCase:
    """A case that is ready to be shown and edited."""

    session: EditSession
    channels: list[ShownChannel]
    cursor: Voxel
    recovered: bool  # whether a killed window had left strokes in the journal


class CaseStore:
    """The queue of the viewer's disk work, with the next case loaded ahead."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._thread = ThreadPoolExecutor(1)
        self._preloaded: dict[str, Future[LoadedCase]] = {}

    def submit(self, work: Callable[[], _Result]) -> Future[_Result]:
        return self._thread.submit(work)

    def wait(self) -> None:
        """Returns once all the work submitted so far is done."""
        self.submit(lambda: None).result()

    def load(self, case_id: str) -> Future[LoadedCase]:
        preloaded = self._preloaded.pop(case_id, None)
        self.drop_preloaded()
        if preloaded and not (preloaded.done() and preloaded.exception()):
            return preloaded
        return self._thread.submit(_load, self._project, case_id)

    def preload(self, case_id: str) -> None:
        self._preloaded = {case_id: self.load(case_id)}

    def shut_down(self) -> None:
        self.drop_preloaded()
        self._thread.shutdown()

    def drop_preloaded(self) -> None:
        while self._preloaded:
            self._preloaded.popitem()[1].cancel()


def _load(project: Project, case_id: str) -> LoadedCase:
    recovered = journal_path(project, case_id).exists() and not is_being_edited(project, case_id)
    if recovered:
        with suppress(UserError):  # on a full disk the session replays the journal instead
            settle_case(project, case_id)
    session = EditSession(project, case_id)
    channels = shown_channels(session.case.channels, project.load_scan(session.case))
    cursor = starting_voxel(session.editor.voxels, session.editor.ignore_value)
    # A sagittal slice touches every page of a memory-mapped scan: the disk is read now, not while scrolling.
    for channel in channels:
        for axis, index in enumerate(cursor):
            channel.voxels[slice_box(channel.voxels.shape, axis, index)].max()
    return LoadedCase(session, channels, cursor, recovered)
