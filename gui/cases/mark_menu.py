"""The Mark menu: sets the state, the note or what was drawn, for all selected cases."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QMenu, QWidget

from engine.core import Progress, UserError, cases_text
from engine.importing import doubts_about_masks
from engine.project import (
    Case,
    Project,
    ReviewState,
    declare_slices,
    set_drawn_labels,
    set_label_drawn,
    set_note,
    set_state,
)
from gui.cases.columns import STATE_ICONS
from gui.cases.table import CaseTable
from gui.common.messages import ask
from gui.common.tasks import Task
from gui.common.theme import icon
from gui.common.widgets import menu_text
from gui.common.workspace import Workspace

_MOST_CASES_SHOWN = 5


class MarkMenu(QMenu):
    def __init__(
        self, workspace: Workspace, table: CaseTable, selected_ids: Callable[[], list[str]], owner: QWidget
    ) -> None:
        super().__init__(owner)
        self._workspace = workspace
        self._table = table
        self._selected_ids = selected_ids
        self._owner = owner
        for state, (icon_name, colour) in STATE_ICONS.items():
            self.addAction(icon(icon_name, colour), state.capitalize(), partial(self.mark_selected, state))
        self.addSeparator()
        self.addAction(icon("note-edit-outline"), "Note…", self._ask_note)
        self.addSeparator()
        for text, declare in (
            ("Empty slices are not drawn", partial(declare_slices, empty_slices="unknown")),
            ("Every slice is drawn", partial(declare_slices, empty_slices="absent")),
        ):
            self.addAction(text, partial(self._change_selected, declare))
        self.undrawn_menu = self.addMenu("Structure is not drawn")
        self.undrawn_menu.aboutToShow.connect(self._fill_undrawn_menu)

    def _fill_undrawn_menu(self) -> None:
        menu = self.undrawn_menu
        menu.clear()
        for label in self._table.labels:
            if not label.is_union:
                declare = partial(set_label_drawn, value=label.value, drawn=False)
                menu.addAction(menu_text(label.name), partial(self._change_selected, declare))
        menu.addSeparator()
        menu.addAction(
            "None: all are drawn", partial(self._change_selected, partial(set_drawn_labels, values=None))
        )

    def mark_selected(self, state: ReviewState) -> None:
        """Sets the selected cases' state. It asks before it approves a mask that is far from the cohort's."""
        mark, doubts = partial(self._change_selected, partial(set_state, state=state)), []
        if state == "approved":
            self._workspace.save_requested.emit()
            selected = list(map(self._workspace.project.case, self._selected_ids()))
            doubts = doubts_about_masks(selected, self._table.cases.values(), self._table.labels)
        if doubts:
            count = len({doubt.case for doubt in doubts})
            question = f"Approve, though the masks of {cases_text(count)} look unlike the others?"
            ask(
                self._owner,
                "\n".join([question, "", *map(str, doubts[:_MOST_CASES_SHOWN])]),
                "Approve",
                "Cancel",
                mark,
            )
        else:
            mark()

    def _ask_note(self) -> None:
        if case_ids := self._selected_ids():
            dialog = QInputDialog(self._owner)
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.setWindowTitle("Note")
            dialog.setLabelText("Note for this case" if len(case_ids) == 1 else "Note for these cases")
            dialog.setTextValue(self._table.cases[case_ids[0]].note)
            dialog.textValueSelected.connect(lambda note: self._change_selected(partial(set_note, note=note)))
            dialog.open()

    def _change_selected(self, change: Callable[[Project, str], Case]) -> None:
        workspace, case_ids = self._workspace, self._selected_ids()

        def change_all(progress: Progress) -> None:
            refusals = []
            for case_id in case_ids:
                try:
                    change(workspace.project, case_id)
                except UserError as error:
                    refusals.append(str(error))
            if refusals:
                count = f"{len(refusals)} of {len(case_ids)} selected cases stayed as they were."
                raise UserError("\n".join([count, *refusals[:_MOST_CASES_SHOWN]]))

        def announce() -> None:
            if len(case_ids) == 1:
                workspace.case_changed.emit(case_ids[0])
            else:
                workspace.cases_changed.emit()

        workspace.save_requested.emit()
        Task(self._owner, change_all).ended.connect(announce)
