"""The project's display settings, written a moment after they change."""

from contextlib import suppress
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from engine.core import UserError
from engine.project import DisplaySettings, Project
from gui.viewer.case_store import CaseStore

_QUIET_MS = 1000


class Preferences(QObject):
    changed = Signal(set)  # the names of the settings

    def __init__(self, project: Project, store: CaseStore, parent: QObject) -> None:
        super().__init__(parent)
        self.now = DisplaySettings.load(project)
        self._project = project
        self._store = store
        self._timer = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._timer.timeout.connect(self._write)

    def change(self, **settings: Any) -> None:
        self.now = self.now.model_copy(update=settings)
        self._timer.start()
        self.changed.emit(set(settings))

    def flush(self) -> None:
        """Starts a pending write without waiting for the delay."""
        if self._timer.isActive():
            self._timer.stop()
            self._write()

    def _write(self) -> None:
        settings, project = self.now, self._project

        def write() -> None:
            with suppress(UserError):  # a project that can only be read can still be looked at
                settings.save(project)

        self._store.submit(write)
