import gc

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QWindow
from PySide6.QtTest import QTest


@pytest.fixture(autouse=True, scope="module")
def garbage_goes_on_the_gui_thread():
    """As in the window: see gui/application.py."""
    gc.disable()
    yield
    gc.collect()
    gc.enable()


@pytest.fixture(autouse=True)
def no_key_held(qapp):
    """Qt takes an earlier test's Ctrl as still held, which would turn a selection into a toggle."""
    QTest.keyRelease(QWindow(), Qt.Key.Key_Control)


@pytest.fixture(autouse=True)
def no_quick_model_unasked(monkeypatch):
    """Each approval would otherwise start a training worker."""
    monkeypatch.setattr("gui.viewer.assist.assistant.LEARNS_UNASKED", False)
