"""What can be done to all selected cases at once: mark, declare, clean up, export or remove them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu, QMessageBox, QWidget

from engine.core import Progress, UserError, cases_text, listed
from engine.editing import CLEANUPS
from engine.importing import doubts_about_masks
from engine.project import (
    Case,
    Project,
    ReviewState,
    clean_case,
    declare_slices,
    measure_cases,
    set_drawn_labels,
    set_label_drawn,
    set_note,
    set_state,
)
from engine.workflows import CaseRemoval, plan_case_removal
from gui.cases.columns import STATE_ICONS
from gui.cases.table import CaseTable
from gui.common.input_dialogs import ask_amount, ask_text
from gui.common.messages import ask, show_failure
from gui.common.statistics_dialog import StatisticsDialog
from gui.common.tasks import Task, run_modally
from gui.common.theme import icon
from gui.common.widgets import menu_text, opened
from gui.common.workspace import Workspace

_MOST_CASES_SHOWN = 5


class SelectionMenu(QMenu):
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
        self.addSeparator()
        cleaning = self.addMenu("Clean up every label")
        for name, cleanup in CLEANUPS.items():
            cleaning.addAction(f"{cleanup.title}…", partial(self.ask_clean_up, name))
        self.addAction(icon("sigma"), "Statistics of the labels…", self.measure)
        self.addAction(icon("export"), "Export the masks…", self._export)
        self.addAction(icon("delete-outline"), "Remove from the project…", self.ask_removal)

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

    def ask_clean_up(self, name: str) -> None:
        """Runs one of `CLEANUPS` on the selected cases, once the user has given its amount or a yes."""

        def clean(amount: float | None = None) -> None:
            self._change_selected(partial(clean_case, operation=name, amount=amount))

        cleanup, cases = CLEANUPS[name], [self._table.cases[each] for each in self._selected_ids()]
        title = f"{cleanup.title}: {cases_text(len(cases))}"
        amounts = {
            cleanup.amount.on(case.grid).unit: cleanup.amount.on(case.grid)
            for case in cases
            if cleanup.amount
        }
        if len(amounts) > 1:
            show_failure(
                self._owner, UserError(f"These cases are measured in {listed(amounts)}. Select one kind.")
            )
        elif amounts:
            (amount,) = amounts.values()
            ask_amount(self._owner, title, amount, amount.default, clean)
        elif cases:
            ask(
                self._owner,
                f"{title}?\n\nEach mask that changes gets a new version.",
                "Clean up",
                "Cancel",
                clean,
            )

    def ask_removal(self) -> None:
        """Says what removing the selected cases would lose, and removes them after a yes."""
        workspace, case_ids = self._workspace, self._selected_ids()

        def plan(_: Progress) -> tuple[CaseRemoval, str]:
            removal = plan_case_removal(workspace.project, case_ids)
            return removal, removal.effect

        def remove(removal: CaseRemoval) -> None:
            workspace.cases_leaving.emit(case_ids)
            task = run_modally(self._owner, "Removing the cases…", removal.apply)
            task.ended.connect(workspace.cases_changed)
            task.ended.connect(workspace.studies_changed)

        def confirm(removal: CaseRemoval, effect: str) -> None:
            question = f"Remove {cases_text(len(case_ids))}?\n\n{effect}"
            ask(self._owner, question, "Remove", "Cancel", partial(remove, removal), QMessageBox.Icon.Warning)

        if case_ids:
            workspace.save_requested.emit()
            Task(self._owner, plan, lambda planned: confirm(*planned))

    def measure(self) -> None:
        self._workspace.save_requested.emit()
        work = partial(measure_cases, self._workspace.project, self._selected_ids())
        run_modally(
            self._owner, "Measuring…", work, lambda found: opened(StatisticsDialog(found, self._owner))
        )

    def _export(self) -> None:
        from gui.cases.exporting import ExportDialog

        opened(ExportDialog(self._workspace, self._owner, self._selected_ids()))

    def _ask_note(self) -> None:
        if case_ids := self._selected_ids():
            ask_text(
                self._owner,
                "Note",
                "Note for this case" if len(case_ids) == 1 else "Note for these cases",
                lambda note: self._change_selected(partial(set_note, note=note)),
                start=self._table.cases[case_ids[0]].note,
            )

    def _change_selected(self, change: Callable[[Project, str], Case]) -> None:
        workspace, case_ids = self._workspace, self._selected_ids()

        def change_all(progress: Progress) -> None:
            refusals = []
            for done, case_id in enumerate(case_ids):
                progress(done, len(case_ids), f"Changing {case_id}")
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
        run_modally(self._owner, "Changing the cases…", change_all).ended.connect(announce)
