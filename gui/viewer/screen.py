"""The Viewer screen: puts the views, tools, panels and worklist together."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QHBoxLayout,
    QLineEdit,
    QStackedLayout,
    QVBoxLayout,
    QWidget,
)

from engine.core import UserError, texts
from engine.imaging import Labels, resample_mask
from engine.project import Case, is_being_edited
from gui.common.input_dialogs import ask_text
from gui.common.messages import is_failure_shown, show_failure
from gui.common.widgets import button, empty_state
from gui.common.workspace import CaseRequest, Workspace
from gui.viewer.assist.assistant import Assistant
from gui.viewer.assist.assistant_bar import AssistantBar
from gui.viewer.bindings import make_actions
from gui.viewer.case_store import CaseStore, LoadedCase
from gui.viewer.commands import Commands
from gui.viewer.editing import Editing
from gui.viewer.label_menu import LabelMenu
from gui.viewer.labels import LabelSet
from gui.viewer.layers import MaskLayers
from gui.viewer.panels.palette import ToolPalette
from gui.viewer.panels.sidebar import Sidebar
from gui.viewer.panels.strips import ClosableBanner, StatusStrip
from gui.viewer.panels.toolbar import ViewerToolbar
from gui.viewer.preferences import Preferences
from gui.viewer.preprocessing_dialog import PreprocessingDialog
from gui.viewer.views.navigation import NavigateTool
from gui.viewer.views.state import ViewState
from gui.viewer.views.view_grid import ViewGrid
from gui.viewer.worklist import Worklist

_ALWAYS_ON = ("next_case", "previous_case", "shortcuts")  # also while no case is shown
_SELF_ENABLING = ("undo", "redo", "side_by_side", "fuse")


class ViewerScreen(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._request: CaseRequest | None = None
        self._closed = False
        self.store = CaseStore(workspace.project)
        self.preferences = Preferences(workspace.project, self.store, self)
        self.state = ViewState(self, NavigateTool())
        self.labels = LabelSet(self.preferences, self)
        self.editing = Editing(self.state, self.labels, self.store, self)
        self.views = ViewGrid(self.state)
        self.setFocusProxy(self.views)
        self.assistant = Assistant(workspace, self.editing, self)
        self.commands = Commands(self.editing, self.views, self.preferences, self.assistant)
        self.worklist = worklist = Worklist(workspace, self.store, self.editing, self)
        case_handlers: dict[str, Callable[..., object]] = {
            "next_case": partial(worklist.step, 1),
            "previous_case": partial(worklist.step, -1),
            "approve": worklist.approve_and_next,
            "flag": partial(worklist.set_state, "flagged"),
            "preprocessing": self._inspect_preprocessing,
            "name_version": partial(
                ask_text, self, "Name a version", "Name for the mask as it is now", worklist.save
            ),
        }
        self.bound = make_actions(self, self.commands.handlers | case_handlers)
        self.toolbar = ViewerToolbar(self.bound, self.commands, self.editing, self.preferences)
        self.sidebar = Sidebar(self.bound, self.editing)
        self.label_menu = LabelMenu(
            workspace, self.editing, worklist, self.sidebar.labels.rename_active, self
        )
        self.sidebar.offer_label_menu(self.label_menu)
        self.status = StatusStrip(self.editing)
        self.banner = ClosableBanner()
        self.assistant_bar = AssistantBar(self.assistant, self.bound)
        self.layers = MaskLayers(self.editing, self.views, self.status.readout, self.preferences)
        self._lay_out()
        self._connect()
        self._show_start()

    def show_case(self, request: CaseRequest) -> None:
        self._request = request
        self.worklist.follow(request.worklist)
        if request.case_id != self.worklist.case_id or self.editing.session is None:
            self.worklist.open(request.case_id)
        elif self.worklist.refresh():
            self._show_predictions()

    def shut_down(self) -> None:
        """Saves and stops. Returns once every stroke is in a version, or failing that, in its journal."""
        if not self._closed:
            self._closed = True
            self._workspace.save_requested.disconnect(self.worklist.save_now)
            self.worklist.leave()
            self.preferences.flush()
            self.store.shut_down()

    def event(self, event: QEvent) -> bool:
        """Leaves Enter, Esc and the arrows to a field that is being typed in, not to the shortcuts."""
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            typing = isinstance(QApplication.focusWidget(), QLineEdit | QAbstractSpinBox)
            if typing and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                event.accept()
                return True
        return super().event(event)

    def showEvent(self, event: QShowEvent) -> None:
        self.setFocus()
        self.worklist.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous() and not self._closed:
            self.worklist.save()

    def _lay_out(self) -> None:
        centre = QVBoxLayout()
        for widget in (self.banner, self.assistant_bar, self.layers.legend, self.views):
            centre.addWidget(widget, int(widget is self.views))
        body = QHBoxLayout()
        body.addWidget(ToolPalette(self.bound))
        body.addLayout(centre, 1)
        body.addWidget(self.sidebar)
        self._case_page = QWidget()
        page = QVBoxLayout(self._case_page)
        page.setContentsMargins(0, 0, 0, 0)
        page.setSpacing(0)
        page.addWidget(self.toolbar)
        page.addLayout(body, 1)
        page.addWidget(self.status)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self._case_page)
        self._message_page: QWidget | None = None

    def _connect(self) -> None:
        worklist, sidebar = self.worklist, self.sidebar
        worklist.about_to_store.connect(self._end_input)
        worklist.about_to_approve.connect(self._adopt_draft)
        worklist.left.connect(self._clear)
        worklist.closed.connect(lambda: self.preferences.change(last_case_id=""))
        worklist.closed.connect(self._show_start)
        worklist.loading.connect(lambda case_id: self._show_message("timer-sand", f"Opening {case_id}…", ""))
        worklist.load_failed.connect(self._show_load_failure)
        worklist.loaded.connect(self._show_loaded)
        worklist.record_changed.connect(self._show_record)
        worklist.mask_restored.connect(self._show_restored)
        sidebar.state_chosen.connect(lambda state: worklist.set_state(state) or worklist.refresh())
        sidebar.note_written.connect(worklist.set_note)
        sidebar.note.returnPressed.connect(self.setFocus)
        sidebar.restore_requested.connect(worklist.restore)
        sidebar.comparison_requested.connect(self._compare_with_version)
        self.commands.changed.connect(self.status.show_hint)
        self.editing.failed.connect(self._show_failure)
        self._workspace.save_requested.connect(worklist.save_now)

    def _show_start(self) -> None:
        case_id = self.preferences.now.last_case_id
        resume = button("Resume", lambda: self.show_case(CaseRequest(case_id)), "play", primary=True)
        resumable = bool(case_id) and self._workspace.project.has_case(case_id)
        explanation = "Double-click a case on the Cases screen to see and correct its mask."
        if resumable:
            explanation += f" You were last at {case_id}."
        buttons = [resume] if resumable else []
        self._show_page(empty_state("draw", "No case is open", explanation, *buttons))

    def _show_message(self, icon_name: str, title: str, explanation: str) -> None:
        self._show_page(empty_state(icon_name, title, explanation))

    def _show_load_failure(self, error: Exception) -> None:
        skip = button("Next case", self.bound["next_case"].trigger, "chevron-right")
        self._show_page(
            empty_state("alert-outline", f"{self.worklist.case_id} cannot be opened", str(error), skip)
        )

    def _show_page(self, message: QWidget | None) -> None:
        if message:
            self._pages.addWidget(message)
        self._pages.setCurrentWidget(message or self._case_page)
        if self._message_page:
            self._message_page.deleteLater()
        self._message_page = message
        for name, action in self.bound.items():
            if name not in (*_ALWAYS_ON, *_SELF_ENABLING):
                action.setEnabled(message is None)

    def _show_loaded(self, loaded: LoadedCase) -> None:
        session, case = loaded.session, loaded.session.case
        self.state.show_scan(session.grid, loaded.channels, loaded.cursor, self.preferences.now.windows)
        self._show_record(case)
        remarks = texts(case.warnings)
        if loaded.recovered:
            remarks.insert(0, "The strokes from an interrupted session have been recovered.")
        if is_being_edited(self._workspace.project, case.id):
            remarks.insert(
                0, "Another window is editing this case. You can look, and edit once it has saved."
            )
        self.banner.say("\n".join(remarks))
        self.status.show_hint()
        self._show_page(None)
        if self.isVisible():
            self.setFocus()
        self.preferences.change(last_case_id=case.id)
        self._workspace.case_shown.emit(case.id)
        self._show_predictions()
        self.state.tool.start()

    def _show_record(self, case: Case) -> None:
        self.sidebar.show_case(case, self.worklist.place)
        self.status.show_saved()
        if self.editing.session:
            try:
                self.labels.offer(self._workspace.project.info, self.editing.session.editor.voxels_by_label)
            except UserError as error:
                self._show_failure(error)

    def _show_restored(self) -> None:
        if self.editing.session:
            self.layers.end_comparison()
            self.editing.redraw()
            self.editing.step_made.emit()

    def _show_predictions(self) -> None:
        request, session = self._request, self.editing.session
        self.layers.end_comparison()
        self.assistant.start_case(bool(request and request.reviewing), self.worklist.neighbour(1))
        if request and session and request.case_id == session.case.id and request.prompting:
            self.assistant.leave_case()
            self.bound["box"].trigger()
        if request and session and request.case_id == session.case.id and (load := request.load_comparison):
            case = session.case

            def load_on_grid() -> Labels:
                return resample_mask(load(), case.grid).to_ras().voxels

            # It is a prediction for a test case, so it is there to look at and not to trace.
            self.layers.compare(request.comparison_name or "the prediction", load_on_grid, until_edited=True)

    def _compare_with_version(self, number: int) -> None:
        if session := self.editing.session:
            self.layers.compare(f"version {number}", partial(session.load_version, number))

    def _inspect_preprocessing(self) -> None:
        if session := self.editing.session:
            PreprocessingDialog(self._workspace, session.case.id, self).open()

    def _end_input(self) -> None:
        self.views.end_drags(keep=True)
        self.state.tool.keep_work()
        self.sidebar.commit_note()

    def _adopt_draft(self) -> None:
        if self.assistant.draft_is_the_mask:
            self.editing.begin(needs_label=False)

    def _clear(self) -> None:
        self.state.clear()
        self.state.tool.reset()
        self.assistant.leave_case()

    def _show_failure(self, error: Exception) -> None:
        """Reports an error, unless its dialog is still open: a full disk fails every stroke."""
        if not is_failure_shown(self, error):
            show_failure(self, error)
