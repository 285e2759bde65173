"""Starts Qt and shows the main window."""

import signal
import sys
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from engine.project import Project
from gui.common.theme import apply_theme
from gui.garbage import collect_on_gui_thread
from gui.main_window import MainWindow
from gui.maintenance.faults import FaultHandler


def run(folder: Path | None, demo_cohort: str | None) -> int:
    # A bad folder is reported in the terminal, where it was typed.
    project = Project.open(folder) if folder and not demo_cohort else None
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
    window.show()
    if project:
        QTimer.singleShot(0, lambda: window.show_project(project))
    elif folder and demo_cohort:
        QTimer.singleShot(0, lambda: window.start_demo(folder, demo_cohort))
    return application.exec()
