"""Keeps Python's cycle collector on the GUI thread.

Left alone it runs on any thread that allocates, and a widget destroyed off the GUI thread crashes Qt.
"""

import gc

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 250


def collect_on_gui_thread(owner: QObject) -> None:
    gc.disable()
    timer = QTimer(owner, interval=_INTERVAL_MS)
    timer.timeout.connect(_collect_what_is_due)
    timer.start()


def _collect_what_is_due() -> None:
    counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
    due = [generation for generation, (count, threshold) in enumerate(counts) if count > threshold]
    if due:
        gc.collect(due[-1])
