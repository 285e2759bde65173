"""The edit session: one case's mask, open for editing, with every finished stroke on disk."""

import time
import weakref
import zlib
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from engine.core import UserError, damaged
from engine.editing import Edit, MaskEditor, PackedBox, whole
from engine.imaging import Box, Labels
from engine.project.digests import mask_digest_and_counts
from engine.project.journal import Journal, JournalHeader
from engine.project.records import Case, MaskVersion
from engine.project.regions import nesting_of
from engine.project.store import ProjectStore
from engine.storage import folder_name, is_locked, locked

IDLE_S = 30  # a longer pause between two actions is not editing time
_CLAIM_WAIT_S = 0.05  # outlasts another window's check of the lock
# A structure that an algorithm makes this many times as large is its work, whatever dot it began with.
_FROM_NOTHING_FACTOR = 10
RECOVERED_NAME = "Recovered strokes"
SNAPSHOT_NAME = "Saved during editing"


class OutdatedSession(UserError):
    """Raised when the mask on disk differs from the one that was loaded."""


def journal_folder(project: ProjectStore) -> Path:
    return project.root / "journals"


def journal_path(project: ProjectStore, case_id: str) -> Path:
    return journal_folder(project) / f"{folder_name(case_id)}.journal"


def is_being_edited(project: ProjectStore, case_id: str) -> bool:
    return is_locked(_lock_path(project, case_id))


def require_not_edited(project: ProjectStore, case_id: str) -> None:
    if is_being_edited(project, case_id):
        raise UserError("is being edited in a window. Save or leave the case there first.", case=case_id)


def _lock_path(project: ProjectStore, case_id: str) -> Path:
    return project.case_folder(case_id) / ".editing"


class EditSession:
    """One case's mask, open for editing, with each finished stroke written to a journal.

    The mask is held with its axes running right, anterior and superior, as `grid` says.
    Viewing locks nothing. The case is claimed from the first stroke until `save`. Strokes that a killed
    editor left are replayed on opening; so are a live editor's, which this session then cannot add to.
    """

    def __init__(self, project: ProjectStore, case_id: str) -> None:
        self.project = project
        self._claim: ExitStack | None = None
        self._journal_path = journal_path(project, case_id)
        self._last_action_s: float | None = None
        # The record is read first: a version saved after this moment then shows as a newer one.
        self.case = project.case(case_id)
        self.grid = self.case.grid.to_ras()
        self._journal: Journal | None
        self._journal, blocks = Journal.read(self._journal_path) or (None, [])
        self._base_version = self._journal.header.base_version if self._journal else _latest(self.case)
        if (self._base_version or 0) > len(self.case.versions):  # saved and drawn on since that moment
            self.case = project.case(case_id)
        if (self._base_version or 0) > len(self.case.versions) or not all(map(self._fits, blocks)):
            raise self._damaged_journal()
        self._active_s = self._journal.editing_seconds if self._journal else 0.0
        self._prompted_labels: set[int] = set()
        self._asked_for_approval = False
        base = self.case.versions[self._base_version - 1] if self._base_version else None
        info = project.info
        ignore_value, counts = info.ignore_value, dict(base.voxels_by_label) if base else {}
        if base and ignore_value:
            counts[ignore_value] = base.unknown_voxels
        # Without a cycle, a large mask is freed the moment its case is left.
        record = partial(EditSession._record, weakref.proxy(self))
        self.editor = MaskEditor(
            self.load_version(self._base_version),
            counts,
            record,
            ignore_value=ignore_value,
            spacing_mm=self.grid.spacing_ijk_mm,
        )
        self.editor.nesting = nesting_of(info.labels)
        try:
            for block in blocks:
                self.editor.replay(block)
        except (ValueError, zlib.error) as error:
            raise self._damaged_journal() from error

    def __enter__(self) -> Self:
        self.claim()
        return self

    def __exit__(self, *error: object) -> None:
        self.release()

    @property
    def has_unsaved_strokes(self) -> bool:
        return self._journal is not None

    @property
    def is_claimed(self) -> bool:
        return self._claim is not None

    @property
    def case_as_drawn(self) -> Case:
        """The case with the mask's present counts as a further version, to judge it before it is saved."""
        version = MaskVersion(
            number=len(self.case.versions) + 1,
            parent=_latest(self.case),
            origin="edited",
            author="",
            time=datetime.now(UTC),
            digest="",
            voxels_by_label=self.editor.voxels_by_label,
            unknown_voxels=self.editor.unknown_voxels,
        )
        return self.case.model_copy(update={"versions": (*self.case.versions, version)})

    def refresh(self) -> bool:
        """Reads the case's record again, unless the mask or its journal has changed: that gives False."""
        case = self.project.case(self.case.id)
        if not self.is_claimed:
            on_disk, _ = Journal.read(self._journal_path) or (None, [])
            if _latest(case) != _latest(self.case) or _extent(on_disk) != _extent(self._journal):
                return False
        if self._asked_for_approval and not case.needs_approval:  # it has been approved since
            self._prompted_labels, self._asked_for_approval = set(), False
        self.case = case
        return True

    def claim(self) -> None:
        """Takes the case's editing lock.

        Raises unless this session may write. Call it before a stroke, so a refused one is never drawn.
        """
        if self.is_claimed:
            return
        busy = f"{self.case.id}: is being edited in another window. Save or leave the case there first."
        with ExitStack() as claim:
            claim.enter_context(locked(_lock_path(self.project, self.case.id), busy, _CLAIM_WAIT_S))
            if not self.refresh():
                raise OutdatedSession(
                    "its mask was changed elsewhere. Open the case again.", case=self.case.id
                )
            self._claim = claim.pop_all()

    def release(self) -> None:
        """Gives up the editing lock. Unsaved strokes stay in the journal for whoever opens the case next."""
        if self._claim:
            self._claim.close()
            self._claim = None

    def note_activity(self, now_s: float | None = None) -> None:
        """Counts the time since the last action as editing time, unless the pause was too long."""
        now_s = time.monotonic() if now_s is None else now_s
        if self._last_action_s is not None and now_s - self._last_action_s <= IDLE_S:
            self._active_s += now_s - self._last_action_s
        self._last_action_s = now_s

    def reserve_ignore_value(self) -> int:
        """The value with which to mark what was not drawn."""
        self.editor.ignore_value = value = self.editor.ignore_value or self.project.reserve_ignore_value()
        return value

    def note_prompted(self, label: int) -> None:
        """Says that the open undo step made this label from nothing, by a prompt.

        The case then needs approval from before that step is in the journal, unless it is undone.
        """
        self._prompted_labels.add(label)

    def apply_prompt(self, edit: Edit) -> Box | None:
        """Applies an edit that an algorithm made. A structure that it makes from nothing needs approval."""
        before = self.editor.voxels_by_label
        box = self.editor.apply(edit)
        for label, count in self.editor.voxels_by_label.items():
            if count > _FROM_NOTHING_FACTOR * before.get(label, 0):
                self.note_prompted(label)
        return box

    def sync(self) -> None:
        """Flushes the journal to disk, so that it outlives a power cut."""
        if journal := self._journal:
            journal.sync()

    def load_version(self, number: int | None) -> Labels:
        """A writable copy of a mask version on the session's grid; all background for None."""
        if number is None:
            return np.zeros(self.grid.shape_ijk, np.uint8, order="F")
        if not 1 <= number <= len(self.case.versions):
            raise UserError(f"has no version {number}. `segladder versions` lists them.", case=self.case.id)
        if self.case.versions[number - 1].lost:
            raise UserError(f"version {number} was lost to damage. Choose another.", case=self.case.id)
        voxels = self.project.load_mask(self.case, number).to_ras().voxels
        return np.require(voxels, requirements=["F", "W"])

    def restore(self, number: int) -> None:
        """Saves an old version as the newest. It is a step to undo, and no version is lost."""
        old = self.load_version(number)
        self.save()
        self.claim()
        self.editor.apply(
            Edit(whole(old.shape), np.ones((1, 1, 1), bool), old, is_exact=True), ignore_locks=True
        )
        self.editor.finish()
        self.save(f"Restored version {number}")

    def save(self, name: str = "") -> None:
        """Turns the strokes, if they changed anything, into a version."""
        self.editor.finish()
        if self._journal:
            self.claim()
            self.case = self.project.case(self.case.id)
            self.add_version(name)
            self._journal.delete()
            self._journal, self._base_version = None, _latest(self.case)
            seconds, self._active_s = self._active_s, 0
            self.case = self.project.update_case(
                self.case.id,
                lambda case: case.model_copy(update={"editing_seconds": case.editing_seconds + seconds}),
            )
            if self._asked_for_approval and self._prompted_labels.isdisjoint(self.editor.voxels_by_label):
                self._set_needs_approval(False)
        self.release()

    def add_version(self, name: str) -> None:
        """Stores the mask unless it equals the latest version. The journal is left as it is."""
        voxels = self.case.grid.orientation.from_ras(self.editor.voxels)
        latest = self.case.mask
        saved_counts = (latest.voxels_by_label, latest.unknown_voxels) if latest else ({}, 0)
        if (self.editor.voxels_by_label, self.editor.unknown_voxels) == saved_counts and (
            latest is None or mask_digest_and_counts(voxels)[0] == latest.digest
        ):
            return
        self.case = self.project.save_mask(self.case.id, voxels, "edited", _latest(self.case), name)

    def _fits(self, block: PackedBox) -> bool:
        sides = zip(block.box, self.grid.shape_ijk, strict=True)
        return block.label_bytes in (1, 2) and all(side.start < side.stop <= size for side, size in sides)

    def _damaged_journal(self) -> UserError:
        return damaged("is damaged (its strokes do not fit the case)", path=self._journal_path)

    def _set_needs_approval(self, needed: bool) -> None:
        update = {"needs_approval": needed}
        stored = self.project.update_case(self.case.id, lambda case: case.model_copy(update=update))
        self.case, self._asked_for_approval = stored, needed

    def _record(self, block: PackedBox) -> None:
        self.claim()
        prompted = list(self._prompted_labels)
        if prompted and not self.case.needs_approval and np.isin(block.unpack(), prompted).any():
            self._set_needs_approval(True)
        if self._journal is None:
            header = JournalHeader(case_id=self.case.id, base_version=self._base_version)
            self._journal = Journal.create(self._journal_path, header)
        self._journal.append(block, self._active_s)


def _latest(case: Case) -> int | None:
    return case.mask.number if case.mask else None


def _extent(journal: Journal | None) -> tuple[JournalHeader, int] | None:
    return (journal.header, journal.size_bytes) if journal else None


def settle_journals(project: ProjectStore) -> None:
    """Saves the strokes in every journal, so that each finished stroke is in its case's latest version."""
    for path in sorted(journal_folder(project).glob("[!.]*.journal")):
        if found := Journal.read(path):
            case_id = found[0].header.case_id
            if project.has_case(case_id):
                settle_case(project, case_id)


def settle_case(project: ProjectStore, case_id: str) -> None:
    """Saves the strokes in a case's journal as a version.

    A window that is editing the case is not disturbed: its later strokes make a later version.
    """
    if not journal_path(project, case_id).exists():
        return
    session = EditSession(project, case_id)
    seen_versions = len(session.case.versions)
    try:
        if is_being_edited(project, case_id):
            session.add_version(SNAPSHOT_NAME)
        elif session.has_unsaved_strokes:
            with session:
                session.save(RECOVERED_NAME)
    except UserError:
        # Losing the race to another process that saved the same strokes is no failure.
        if len(project.case(case_id).versions) == seen_versions:
            raise
