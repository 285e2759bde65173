"""Times each screen's main action in the real window, and the longest that it leaves the window frozen.

xvfb-run -a python -m tests.benchmarks.screens PROJECT SCANS

The project needs a finished study. `breadth` runs this on each of its cohorts.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from gui.application import collect_on_gui_thread
from gui.common.theme import apply_theme
from gui.main_window import MainWindow

TICK_MS = 10
PATIENCE_S = 600


class Stopwatch:
    def __init__(self):
        self._ticks_s = []

    @contextmanager
    def timing(self, name):
        self._ticks_s = ticks_s = [time.perf_counter()]
        yield
        frozen_s = max(later - earlier for earlier, later in pairwise(ticks_s))
        print(f"window, {name}: {ticks_s[-1] - ticks_s[0]:.2f} s (frozen for {frozen_s:.2f} s)", flush=True)

    def until(self, condition):
        while True:
            loop = QEventLoop()
            QTimer.singleShot(TICK_MS, loop.quit)
            loop.exec()
            self._ticks_s.append(time.perf_counter())
            if condition():
                return
            if self._ticks_s[-1] - self._ticks_s[0] > PATIENCE_S:
                sys.exit("The window never got there.")


def time_screens(window, project, scans):
    watch = Stopwatch()
    with watch.timing("list the cases"):
        window.open_folder(project)
        view = window.view
        watch.until(lambda: view.cases.model.rows)
    with watch.timing("open a case"):
        view.cases.table.doubleClicked.emit(view.cases.model.index(0, 0))
        watch.until(lambda: view.viewer.state.channels)
    with watch.timing("draw the curve"):
        view.show_screen("Curve")
        watch.until(lambda: view.curve.view.fit)
    with watch.timing("draw the analyses"):
        view.curve.tabs.setCurrentWidget(view.curve.analyses)
        watch.until(lambda: view.curve.analyses.contents.count())
    with watch.timing("propose a study"):
        wizard = view.open_wizard()
        for _ in range(2):
            watch.until(wizard.next_button.isEnabled)
            wizard.next_button.click()
        watch.until(lambda: wizard.review.study)
    with watch.timing("change the proposal"):
        wizard.advanced.repeats.setValue(7)
        watch.until(lambda: (shown := wizard.review.study) and len(shown.record.orders) == 7)
    wizard.reject()
    with watch.timing("find scans to import"):
        dialog = view.open_import([scans])
        watch.until(lambda: dialog.pages.currentWidget() is dialog.pairing_page)
    dialog.reject()
    with watch.timing("segment the scans"):
        view.show_screen("Segment")
        watch.until(lambda: view.segment.picker.model)
        view.segment.add_paths([scans])
        watch.until(view.segment.panel.start.isEnabled)
        view.segment.panel.start.click()
        watch.until(lambda: not view.segment.is_busy)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as settings:
        os.environ["XDG_CONFIG_HOME"] = settings
        application = QApplication([])
        apply_theme(application)
        collect_on_gui_thread(application)
        main_window = MainWindow()
        main_window.show()
        time_screens(main_window, *map(Path, sys.argv[1:]))
        main_window.close()
