"""Moves from case to case, and stores what was done to each."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.core import UserError, texts
from engine.importing import doubts_about_masks
from engine.project import (
    Case,
    EditSession,
    Label,
    ReviewState,
    name_latest_version,
    set_label_drawn,
    set_note,
    set_state,
)
from engine.workflows import rename_label
from gui.cases.columns import natural_order
from gui.common.messages import ask
from gui.common.tasks import Task
from gui.common.workspace import Workspace
from gui.viewer.case_store import CaseStore, LoadedCase
from gui.viewer.editing import Editing

_PATIENCE_S = 0.05  # a case that loads this fast needs no waiting page
_UNSEEN = "Look at the tool's result first."


class Worklist(QObject):
    about_to_store = Signal()  # the last chance to end a stroke or a note
    about_to_approve = Signal()  # the last chance to put what is on show into the mask
    left = Signal()
    closed = Signal()  # the case was left, and no other is on its way
    loading = Signal(str)
    loaded = Signal(LoadedCase)
    load_failed = Signal(Exception)
    record_changed = Signal(Case)
    mask_restored = Signal()

    def __init__(self, workspace: Workspace, store: CaseStore, editing: Editing, owner: QWidget) -> None:
        super().__init__(owner)
        self.case_id = ""
        self.order: tuple[str, ...] = ()
        self._workspace = workspace
        self._project = workspace.project
        self._store = store
        self._editing = editing
        self._owner = owner
        self._loading: Task | None = None
        self._cohort: dict[str, Case] | None = None  # read at the first approval
        editing.outdated.connect(self._reload)
        editing.busy_changed.connect(self._catch_up)
        editing.labels.edited.connect(self._store_label)
        workspace.case_changed.connect(self._follow_case)
        workspace.cases_leaving.connect(self._let_go)
        workspace.cases_changed.connect(self._forget_cohort)
        workspace.cases_changed.connect(self.refresh)

    @property
    def place(self) -> str:
        """The case's place in the list, as text to put before its details; empty if it is not listed."""
        if self.case_id not in self.order:
            return ""
        return f"{self.order.index(self.case_id) + 1:,} of {len(self.order):,}   ·   "

    def follow(self, order: tuple[str, ...]) -> None:
        """Sets the order of next and previous: with none given, all cases."""

        def adopt(cases: list[Case]) -> None:
            if not self.order:
                self.order = tuple(sorted((case.id for case in cases), key=natural_order))
                self.refresh()
                self._preload()

        self.order = order
        if not order:
            Task(self._owner, lambda _: self._project.cases(), adopt)

    def open(self, case_id: str) -> None:
        self.about_to_store.emit()
        if case_id == self.case_id:  # its strokes are saved before it is read again
            self.leave()
        future = self._store.load(case_id)
        self.leave()
        self.case_id = case_id
        if wait([future], _PATIENCE_S).done and not future.exception():
            self._arrive(future.result())
        else:
            self.loading.emit(case_id)
            self._loading = Task(self._owner, lambda _: future.result(), self._arrive, self.load_failed.emit)

    def step(self, steps: int) -> None:
        """Opens the case this many places on in the list."""
        if neighbour := self.neighbour(steps):
            self.open(neighbour)
        else:
            self._editing.noticed.emit(f"This is the {'last' if steps > 0 else 'first'} case of the list.")

    def leave(self) -> None:
        """Closes the open case, and saves its strokes in the background."""
        self.about_to_store.emit()
        if self._loading:
            self._loading.cancel()
        session, self._loading = self._editing.session, None
        if session:
            self._editing.attach(None)
            self.left.emit()
            if session.is_claimed:
                self._store_later(session.case.id, partial(_save_and_release, session))

    def save(self, name: str = "") -> None:
        """Saves the strokes as a mask version in the background, under `name` if one is given."""
        self.about_to_store.emit()
        session, project = self._editing.session, self._project
        if not (session and (session.is_claimed or name)):
            return

        def save() -> None:
            _save(session, name)
            if name:
                name_latest_version(project, session.case.id, name)

        self._change("Saving", session, save)

    def save_now(self) -> None:
        """Saves, and waits until it is done. A failure is still reported; the strokes stay in the journal."""
        self.save()
        self._store.wait()

    def set_state(self, state: ReviewState, then: Callable[[], object] = lambda: None) -> bool:
        """Saves the case, sets its review state and calls `then`; False if that was refused, or must wait.

        An approval is of what is on show. It waits for an answer if the mask is far from the cohort's.
        """
        if state == "approved" and self._editing.state.tool.is_working:
            self._editing.noticed.emit(_UNSEEN)
            return False
        self.about_to_store.emit()
        session, project = self._editing.session, self._project
        if not session or not (self._editing.busy_with or self.refresh()):
            return False  # nobody approves a mask that they have not seen

        def save() -> None:
            _save(session)
            set_state(project, session.case.id, state)

        def go_ahead() -> None:
            if session is self._editing.session:
                self._change("Saving", session, save)
                then()

        if state == "approved":
            if not self._is_ready_to_approve(session):
                return False
            if doubts := self._doubts(session):
                ask(
                    self._owner,
                    "\n".join([f"Approve {session.case.id}?", "", *doubts]),
                    "Approve",
                    "Cancel",
                    go_ahead,
                )
                return False
        go_ahead()
        return True

    def approve_and_next(self) -> None:
        self.set_state("approved", then=partial(self.step, 1))

    def set_label_drawn(self, value: int, drawn: bool) -> None:
        """Declares whether a structure was looked for in this case."""
        self._store_later(self.case_id, partial(set_label_drawn, self._project, self.case_id, value, drawn))

    def set_note(self, note: str) -> None:
        self._store_later(self.case_id, partial(set_note, self._project, self.case_id, note))

    def restore(self, number: int) -> None:
        """Saves a copy of the mask version of this number as the newest."""
        self.about_to_store.emit()
        if (session := self._editing.session) and self._editing.begin(needs_label=False):
            self._change("Restoring", session, partial(session.restore, number), self.mask_restored.emit)

    def refresh(self) -> bool:
        """Takes up what other screens and windows did to the case; False if it had to be read again."""
        session = self._editing.session
        if session is None or self._editing.busy_with:
            return True
        try:
            if session.refresh():
                self.record_changed.emit(session.case)
                return True
        except UserError:
            pass  # loading it again reports the cause
        self._reload()
        return False

    def _is_ready_to_approve(self, session: EditSession) -> bool:
        editing = self._editing
        if editing.is_reshaping or editing.state.tool.unfinished:
            editing.noticed.emit(editing.state.tool.unfinished or _UNSEEN)
            return False
        self.about_to_approve.emit()
        if not (session.case.mask or session.editor.voxels_by_label):
            self._editing.noticed.emit("This case has no mask to approve.")
            return False
        return True

    def _doubts(self, session: EditSession) -> list[str]:
        if self._cohort is None:
            self._cohort = {case.id: case for case in self._project.cases()}
        labels = list(self._editing.labels.by_value.values())
        return texts(doubts_about_masks([session.case_as_drawn], self._cohort.values(), labels))

    def _let_go(self, case_ids: list[str]) -> None:
        leaving = set(case_ids)
        self.order = tuple(each for each in self.order if each not in leaving)
        if self.case_id in leaving:
            self.leave()
            self.case_id = ""
            self.closed.emit()
        self._store.drop_preloaded()
        self._store.wait()

    def _forget_cohort(self) -> None:
        self._cohort = None

    def _arrive(self, loaded: LoadedCase) -> None:
        self._loading = None
        try:
            current = loaded.session.refresh()
        except UserError as error:
            self.load_failed.emit(error)
            return
        if not current:  # it changed after it was preloaded
            self.open(self.case_id)
            return
        self._editing.attach(loaded.session)
        self.loaded.emit(loaded)
        if loaded.recovered:
            self._workspace.case_changed.emit(self.case_id)
        self._preload()

    def neighbour(self, steps: int) -> str | None:
        """The case this many places on; None past either end. From an unlisted case, the first."""
        index = self.order.index(self.case_id) + steps if self.case_id in self.order else 0
        return self.order[index] if 0 <= index < len(self.order) else None

    def _preload(self) -> None:
        if self._editing.session and (case_id := self.neighbour(1)):
            self._store.preload(case_id)

    def _reload(self) -> None:
        self.open(self.case_id)
        self._editing.noticed.emit("The mask was changed elsewhere, so it has been read again.")

    def _change(
        self,
        title: str,
        session: EditSession,
        work: Callable[[], object],
        then: Callable[[], object] = lambda: None,
    ) -> None:
        future = self._editing.run(title, work, lambda _: None)
        case_id = session.case.id
        waiting = Task(self._owner, lambda _: wait([future]))
        waiting.ended.connect(then)
        waiting.ended.connect(lambda: self._workspace.case_changed.emit(case_id))

    def _store_later(self, case_id: str, work: Callable[[], object]) -> None:
        future = self._store.submit(work)
        announce = partial(self._workspace.case_changed.emit, case_id)
        Task(self._owner, lambda _: future.result(), lambda _: announce(), self._editing.failed.emit)

    def _store_label(self, label: Label) -> None:
        try:
            stored = {each.value: each.name for each in self._project.info.labels}
            if stored.get(label.value, label.name) == label.name:
                self._project.put_labels([label])
            else:
                rename_label(self._project, label.value, label.name)
        except UserError as error:
            self._editing.failed.emit(error)
        self._workspace.cases_changed.emit()

    def _follow_case(self, case_id: str) -> None:
        if self._cohort is not None:
            with suppress(UserError):
                self._cohort[case_id] = self._project.case(case_id)
        if case_id == self.case_id:
            self.refresh()

    def _catch_up(self) -> None:
        """Takes up the changes that were announced while a job held the case."""
        if self._editing.session and self._editing.state.channels:
            self.refresh()


def _save(session: EditSession, name: str = "") -> None:
    if not session.is_claimed:
        return
    try:
        session.save(name)
    except UserError as error:
        kept = (
            f"No stroke is lost: those on {session.case.id} become a version when it is next saved or opened."
        )
        raise UserError(f"{error} {kept}") from error


def _save_and_release(session: EditSession) -> None:
    try:
        _save(session)
    finally:
        session.release()
