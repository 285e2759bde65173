"""How the tools change the mask: it checks that an edit may be made, and tells the views what changed."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from engine.core import UserError
from engine.editing import Edit, MaskEditor, rounded_size_text, slice_box, whole
from engine.imaging import Box, Labels
from engine.project import EditSession, Label, OutdatedSession
from gui.common.tasks import Task
from gui.viewer.case_store import CaseStore
from gui.viewer.intensity_range import ChosenRange
from gui.viewer.labels import LabelSet
from gui.viewer.views.state import ViewState

PROTECTED_HINT = "Nothing changed. Locked and hidden labels are protected."
_SYNC_DELAY_MS = 1000
_TAKEN_BACK = " That edit was taken back; Redo tries it again."


class Editing(QObject):
    begun = Signal()  # the user has started to change the mask
    tool_begun = Signal()  # likewise, and not by accepting a part of the draft
    counts_changed = Signal()  # also during a stroke
    step_made = Signal()  # a stroke, an undo or a redo is in the journal
    busy_changed = Signal()
    noticed = Signal(str)  # what happened out of sight, or why nothing did
    failed = Signal(Exception)
    outdated = Signal()

    def __init__(self, state: ViewState, labels: LabelSet, store: CaseStore, owner: QWidget) -> None:
        super().__init__(owner)
        self.state = state
        self.labels = labels
        self.session: EditSession | None = None
        self.busy_with = ""  # while it is set, a background job is using the mask
        self.is_reshaping = False  # that job is a tool's, whose result is not on show yet
        self.range = ChosenRange(state)
        self._store = store
        self._owner = owner
        self._job: Task | None = None
        self._sync_timer = QTimer(self, singleShot=True, interval=_SYNC_DELAY_MS)
        self._sync_timer.timeout.connect(self._sync)
        state.touched.connect(self._note_activity)

    @property
    def editor(self) -> MaskEditor:
        assert self.session
        return self.session.editor

    @property
    def mask(self) -> Labels:
        return self.editor.voxels

    @property
    def is_blank(self) -> bool:
        """Whether the case has no mask, and nothing has been done towards one."""
        session = self.session
        return bool(
            session and not (session.case.mask or session.editor.can_undo or session.editor.voxels_by_label)
        )

    def is_undrawn(self, label: Label) -> bool:
        """Whether the case declares this structure not drawn, and the mask still lacks it."""
        session = self.session
        if session is None or session.case.drawn_labels is None or label.is_union:
            return False
        return label.value not in (*session.case.drawn_labels, *session.editor.voxels_by_label)

    def reserve_ignore_value(self) -> int | None:
        """The value that marks what was not drawn; None if it could not be stored."""
        assert self.session
        try:
            self.labels.set_ignore_value(self.session.reserve_ignore_value())
        except UserError as error:
            self.failed.emit(error)
        return self.session.editor.ignore_value

    def attach(self, session: EditSession | None) -> None:
        """Switches to another case's session, or to none."""
        self._sync_timer.stop()
        self.session, self._job = session, None
        self._set_busy("")

    def begin(self, needs_label: bool = True, accepting: bool = False) -> bool:
        """Readies the mask for an edit; call it before applying any. False: the user was told why not."""
        labels = self.labels
        if needs_label and labels.active in labels.locked:
            self.noticed.emit(f"{labels.by_value[labels.active].name} is locked. Unlock it to change it.")
            return False
        if needs_label and (active := labels.by_value[labels.active]).is_union:
            self.noticed.emit(f"{active.name} is made of other labels. Draw with one of those.")
            return False
        if not (self.session and self._claim(self.session)):
            return False
        if needs_label and labels.active in labels.hidden:
            labels.toggle_hidden(labels.active)
        if not self.state.overlays_shown:
            self.state.show_overlays(True)
        if not accepting:
            self.tool_begun.emit()
        self.protect_labels()
        self.begun.emit()
        return True

    def protect_labels(self) -> None:
        """Tells the editor of the locks and the regions. What cannot be seen is not painted over."""
        if not self.busy_with:
            self.editor.locked = self.labels.locked | self.labels.hidden
            self.editor.nesting = self.labels.nesting

    def apply(self, edit: Edit) -> None:
        """Adds an edit to the undo step that is under way."""
        if self.session:
            self._show(self.session.editor.apply(edit))

    def finish(self) -> bool:
        """Ends the undo step; False if it changed nothing or had to be taken back."""
        if not self.session:
            return False
        box = self._step(self.session.editor.finish, _TAKEN_BACK)
        if box and self._is_drawing_on_undrawn_slice():
            self.noticed.emit("The rest of this slice is still not drawn. Press Y once it is finished.")
        return box is not None

    def abort(self) -> None:
        """Takes back the undo step that is under way."""
        if self.session:
            self._show(self.session.editor.abort())

    def perform(
        self,
        edit: Edit | None,
        if_unchanged: str,
        apply: Callable[[EditSession, Edit], Box | None] = lambda session, edit: session.editor.apply(edit),
    ) -> None:
        """Applies an edit as one whole undo step. If it changes nothing, the user is told `if_unchanged`."""
        try:
            box = apply(self.session, edit) if self.session and edit else None
        except UserError as error:
            self.failed.emit(error)
            return
        if box:
            self._show(box)
            self.finish()
        else:
            self.noticed.emit(if_unchanged)

    def paint(self, edit: Edit) -> None:
        """Performs an edit that was drawn by hand, within the range of intensities if that is switched on."""
        unchanged = (
            "Nothing there lies within the range, or it is locked."
            if self.range.limits_painting
            else PROTECTED_HINT
        )
        self.perform(self.range.limited(edit), unchanged)

    def perform_later(self, title: str, propose: Callable[[], Edit | None], is_prompt: bool = False) -> None:
        """Works out a slow edit and applies it as one undo step, in the background.

        It is ahead of any save in the store's queue, so it holds even if the case is left meanwhile.
        """
        session, before = self.session, self._labelled_size()
        assert session

        def work() -> Box | None:
            if edit := propose():
                (session.apply_prompt if is_prompt else session.editor.apply)(edit)
            try:
                return session.editor.finish()
            except UserError as error:
                raise UserError(f"{error}{_TAKEN_BACK}") from error

        def show(box: Box | None) -> None:
            self._step(lambda: box)
            # The change may lie on slices that are not shown.
            if change := self._labelled_size() - before:
                sign = "+" if change > 0 else ""
                self.noticed.emit(f"{title}: {sign}{rounded_size_text(change, self.state.grid)}")
            elif not box:
                self.noticed.emit(f"{title}: nothing changed.")

        self.run(title, work, show)
        self.is_reshaping = True

    def run(self, title: str, work: Callable[[], Any], on_result: Callable[[Any], object]) -> Future[Any]:
        """Runs `work` on the store's thread, and refuses edits until it is done.

        Its result is dropped if the case has been left by then.
        """
        future, session = self._store.submit(work), self.session

        def deliver(result: Any, receiver: Callable[[Any], object]) -> None:
            if task is self._job:
                self._set_busy("")
            if session is self.session or isinstance(result, Exception):
                receiver(result)

        self._job = task = Task(
            self._owner,
            lambda _: future.result(),
            lambda result: deliver(result, on_result),
            lambda error: deliver(error, self.failed.emit),
        )
        self._set_busy(title)
        return future

    def undo(self) -> None:
        if self.session and self.session.editor.can_undo and self._claim(self.session):
            self._reveal(self._step(self.session.editor.undo))

    def redo(self) -> None:
        if self.session and self.session.editor.can_redo and self._claim(self.session):
            self._reveal(self._step(self.session.editor.redo))

    def redraw(self) -> None:
        self._show(whole(self.state.grid.shape_ijk))

    def _is_drawing_on_undrawn_slice(self) -> bool:
        """Whether the shown slice holds outlines amid the unknown."""
        if not (self.session and self.session.editor.unknown_voxels):
            return False
        axis = self.state.active_plane.normal
        shown = self.mask[slice_box(self.mask.shape, axis, self.state.cursor[axis])]
        return bool(shown.all() and 0 < (shown == self.session.editor.ignore_value).mean() < 1)

    def _labelled_size(self) -> float:
        counts = self.session.editor.voxels_by_label if self.session else {}
        return self.state.grid.size_of(sum(counts.values()))

    def _claim(self, session: EditSession) -> bool:
        if self.busy_with:
            self.noticed.emit(f"Wait a moment: {self.busy_with.lower()}…")
            return False
        try:
            session.claim()
        except OutdatedSession:
            self.outdated.emit()
        except UserError as error:
            self.failed.emit(error)
        return session.is_claimed

    def _step(self, take: Callable[[], Box | None], consequence: str = "") -> Box | None:
        self._note_activity()
        try:
            box = take()
        except UserError as error:
            box = None
            self.redraw()
            self.failed.emit(UserError(f"{error}{consequence} Everything before it is kept."))
        self._show(box)
        if box and not self._sync_timer.isActive():
            self._sync_timer.start()
        self.step_made.emit()
        return box

    def _show(self, box: Box | None) -> None:
        if box:
            self.state.voxels_changed.emit(box)
            self.counts_changed.emit()

    def _reveal(self, box: Box | None) -> None:
        """Goes to a slice of `box` if none is shown, since an undo there would go unseen."""
        plane = self.state.active_plane
        if box and not (side := box[plane.normal]).start <= self.state.cursor[plane.normal] < side.stop:
            self.state.go_to_slice(plane, (side.start + side.stop - 1) // 2)

    def _set_busy(self, title: str) -> None:
        self.busy_with, self.is_reshaping = title, self.is_reshaping and bool(title)
        self.busy_changed.emit()

    def _note_activity(self) -> None:
        if self.session:
            self.session.note_activity()

    def _sync(self) -> None:
        if session := self.session:
            Task(self._owner, lambda _: session.sync(), on_failure=self.failed.emit)
