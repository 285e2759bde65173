"""What can be done to a label: declare it not drawn, define a region, merge it or delete it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QVBoxLayout,
    QWidget,
)

from engine.core import UserError
from engine.project import Label
from engine.workflows import LabelRemoval, define_region, plan_removal, remove_region
from gui.common.messages import ask
from gui.common.tasks import Task, run_modally
from gui.common.widgets import menu_text, opened, text_label
from gui.common.workspace import Workspace
from gui.viewer.editing import Editing
from gui.viewer.worklist import Worklist


class LabelMenu(QMenu):
    """The commands for the selected label."""

    def __init__(
        self,
        workspace: Workspace,
        editing: Editing,
        worklist: Worklist,
        rename: Callable[[], object],
        owner: QWidget,
    ) -> None:
        super().__init__(owner)
        self._workspace = workspace
        self._project = workspace.project
        self._editing = editing
        self._worklist = worklist
        self._rename = rename
        self._owner = owner
        self.aboutToShow.connect(self.fill)

    def fill(self) -> None:
        labels, session = self._editing.labels, self._editing.session
        label = labels.by_value[labels.active]
        others = [each for each in labels.by_value.values() if each != label and not each.is_union]
        self.clear()
        undrawn = self.addAction("Not drawn in this case")
        undrawn.setCheckable(True)
        undrawn.setChecked(self._editing.is_undrawn(label))
        undrawn.setEnabled(
            bool(session and not label.is_union and label.value not in session.editor.voxels_by_label)
        )
        undrawn.triggered.connect(lambda on: self._worklist.set_label_drawn(label.value, not on))
        self.addSeparator()
        self.addAction("Rename", self._rename)
        self.addAction("Define a region…", partial(self._ask_region, label)).setEnabled(bool(others))
        if label.includes:
            self.addAction("Remove the region", partial(self._change, remove_region, label.value))
        if not label.is_union:
            merging = self.addMenu("Merge into")
            merging.setEnabled(bool(others))
            for heir in others:
                merging.addAction(menu_text(heir.name), partial(self._plan_removal, label, heir.value))
            self.addAction("Delete…", partial(self._plan_removal, label, None))

    def _ask_region(self, label: Label) -> None:
        dialog = RegionDialog(list(self._editing.labels.by_value.values()), label, self._owner)
        dialog.accepted.connect(lambda: self._change(define_region, dialog.name.currentText(), dialog.parts))
        opened(dialog)

    def _change(self, change: Callable[..., object], *arguments: object) -> None:
        try:
            change(self._project, *arguments)
        except UserError as error:
            self._editing.failed.emit(error)
        self._workspace.cases_changed.emit()

    def _plan_removal(self, label: Label, into: int | None) -> None:
        verb = "Merge" if into else "Delete"

        def confirm(removal: LabelRemoval) -> None:
            question = f"{verb} '{label.name}'?\n\n{removal.effect}"
            ask(self._owner, question, verb, "Cancel", partial(self._remove, removal))

        self._worklist.save_now()
        Task(
            self._owner,
            lambda _: plan_removal(self._project, label.value, into),
            confirm,
            self._editing.failed.emit,
        )

    def _remove(self, removal: LabelRemoval) -> None:
        run_modally(self._owner, "Changing the masks…", removal.apply).ended.connect(
            self._workspace.cases_changed
        )


class RegionDialog(QDialog):
    """Asks for a region's name and the labels that it includes."""

    def __init__(self, labels: list[Label], selected: Label, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Define a region")
        self.name = QComboBox(editable=True)
        self.name.addItems([label.name for label in labels])
        self.name.setCurrentText(selected.name)
        self._items: dict[int, QListWidgetItem] = {}
        self.choices = QListWidget()
        for label in labels:
            if not label.is_union:
                self._items[label.value] = item = QListWidgetItem(label.name, self.choices)
                is_part = label.value in selected.includes
                item.setCheckState(Qt.CheckState.Checked if is_part else Qt.CheckState.Unchecked)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        explanation = (
            "A region is measured, scored and exported together with the labels inside it. "
            "Choose a label, or type a new name for a union."
        )
        layout = QVBoxLayout(self)
        for widget in (
            text_label(explanation, "muted", wrap=True),
            self.name,
            text_label("includes"),
            self.choices,
            buttons,
        ):
            layout.addWidget(widget)

    @property
    def parts(self) -> list[int]:
        return [value for value, item in self._items.items() if item.checkState() == Qt.CheckState.Checked]
