"""The dialog that examines the installation: versions, devices and what is missing."""

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QTableWidgetItem, QWidget

from engine.maintenance import Finding, examine, findings_text
from engine.storage import IS_WINDOWS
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
        self._text = self._commands = ""
        self.table.setColumnWidth(0, 150)
        self.copy_button = button(
            "Copy report", lambda: QGuiApplication.clipboard().setText(self._text), "content-copy"
        )
        self.commands_button = button(
            "Copy remedies", lambda: QGuiApplication.clipboard().setText(self._commands), "console"
        )
        self.buttons.insertWidget(0, self.copy_button)
        self.buttons.insertWidget(1, self.commands_button)
        self.run("Examining", lambda _: examine(), self._show)

    def _show(self, findings: list[Finding]) -> None:
        self._text = findings_text(findings)
        unwell = [finding for finding in findings if finding.status != "ok"]
        self._commands = "; ".join(dict.fromkeys(finding.remedy for finding in unwell if finding.remedy))
        self.commands_button.setVisible(bool(self._commands))
        if self._commands:
            terminal = "PowerShell" if IS_WINDOWS else "a terminal"
            self.heading.setText(
                f"Copy the remedies, paste them into {terminal}, close segladder, then press Enter."
            )
        else:
            self.heading.setText("Something needs a look." if unwell else "Everything works.")
        findings = [*unwell, *(finding for finding in findings if finding.status == "ok")]
        self.table.setRowCount(len(findings))
        for row, finding in enumerate(findings):
            self.table.setItem(row, 0, QTableWidgetItem(icon(*_STATUS_ICONS[finding.status]), finding.topic))
            self.table.setItem(row, 1, QTableWidgetItem(f"{finding.text}\n{finding.remedy}".strip()))
