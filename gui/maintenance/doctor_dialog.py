"""The dialog that examines the installation: versions, devices and what is missing."""

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QTableWidgetItem, QWidget

from engine.maintenance import Finding, examine, findings_text
from gui.common.theme import ACCENT, ERROR, WARNING, icon
from gui.common.widgets import button
from gui.maintenance.busy_dialog import BusyDialog

_STATUS_ICONS = {
    "ok": ("check", ACCENT),
    "advice": ("information-outline", WARNING),
    "fault": ("alert-outline", ERROR),
}


class DoctorDialog(BusyDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__("Examine this installation", ["Part", "Found"], parent)
        self._text = ""
        self.table.setColumnWidth(0, 150)
        self.copy_button = button(
            "Copy", lambda: QGuiApplication.clipboard().setText(self._text), "content-copy"
        )
        self.buttons.insertWidget(0, self.copy_button)
        self.run("Examining", lambda _: examine(), self._show)

    def _show(self, findings: list[Finding]) -> None:
        self._text = findings_text(findings)
        is_well = all(finding.status == "ok" for finding in findings)
        self.heading.setText(
            "Nothing is missing." if is_well else "Something needs a look; its remedy is under it."
        )
        self.table.setRowCount(len(findings))
        for row, finding in enumerate(findings):
            self.table.setItem(row, 0, QTableWidgetItem(icon(*_STATUS_ICONS[finding.status]), finding.topic))
            self.table.setItem(row, 1, QTableWidgetItem(f"{finding.text}\n{finding.remedy}".strip()))
