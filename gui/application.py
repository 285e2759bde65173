"""Starts Qt and shows the main window."""

import ctypes
import gc
import signal
import sys
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from engine.maintenance import APPLICATION_ID
from engine.project import Project
from gui.common.theme import apply_theme
from gui.main_window import MainWindow
from gui.maintenance.faults import FaultHandler

_INTERVAL_MS = 250


def run(folder: Path | None, demo_cohort: str | None) -> int:
    """Runs the window until it is closed, and returns the exit status.

    It opens on the project in `folder`, or with `demo_cohort`, starts that demo there.
    """
    # A bad folder is reported in the terminal, where it was typed.
    project = Project.open(folder) if folder and not demo_cohort else None
    if sys.platform == "win32":  # or the taskbar shows Python's icon
        ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID(APPLICATION_ID)
    application = QApplication(["segladder"])
    application.setApplicationName("segladder")
    application.setDesktopFileName("segladder")
    application.setWindowIcon(QIcon(str(files("resources") / "icon.svg")))
    apply_theme(application)
    collect_on_gui_thread(application)
    window = MainWindow()
    sys.excepthook = FaultHandler(window, window.save_edits).handle
    # Every stroke is already in its journal, so Ctrl+C may end the process at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if window.fills_screen:
        window.showMaximized()
    else:
        window.show()
    if project:
        QTimer.singleShot(0, lambda: window.show_project(project))
    elif folder and demo_cohort:
        QTimer.singleShot(0, lambda: window.start_demo(folder, demo_cohort))
    return application.exec()


def collect_on_gui_thread(owner: QObject) -> None:
    """Keeps Python's cycle collector on the GUI thread.

    Left alone it runs on any thread that allocates, and a widget destroyed off the GUI thread crashes Qt.
    """
    gc.disable()
    timer = QTimer(owner, interval=_INTERVAL_MS)
    timer.timeout.connect(_collect_what_is_due)
    timer.start()


def _collect_what_is_due() -> None:
    counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
    due = [generation for generation, (count, threshold) in enumerate(counts) if count > threshold]
    if due:
        gc.collect(due[-1])
