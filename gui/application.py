"""Starts Qt and shows the main window."""

import signal
import sys
from importlib.resources import files
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QThread, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from engine.project.project import Project
from gui.main_window import MainWindow
from gui.messages import show_failure
from gui.theme import apply_theme


def run(folder: Path | None, demo_cohort: str | None) -> int:
    # A bad folder is reported in the terminal, where it was typed.
    project = Project.open(folder) if folder and not demo_cohort else None
    application = QApplication(["segladder"])
    application.setApplicationName("segladder")
    application.setWindowIcon(QIcon(str(files("resources") / "icon.svg")))
    apply_theme(application)
    window = MainWindow()

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        sys.__excepthook__(kind, error, trace)
        if QThread.isMainThread():
            show_failure(window, error)

    sys.excepthook = report
    # Every stroke is already in its journal, so Ctrl+C may end the process at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window.show()
    if project:
        QTimer.singleShot(0, lambda: window.show_project(project))
    elif folder and demo_cohort:
        QTimer.singleShot(0, lambda: window.start_demo(folder, demo_cohort))
    return application.exec()
