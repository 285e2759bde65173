"""Nothing is out of reach on a small screen."""

import pytest
from PySide6.QtCore import QSize
from PySide6.QtGui import QScreen
from PySide6.QtWidgets import QScrollArea

from gui.common.small_screens import ButtonRow
from gui.common.widgets import button
from gui.main_window import MainWindow
from tests.engine.report.made_studies import made_project, made_study


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return made_study(made_project(tmp_path_factory.mktemp("made") / "project", ("Gland", "Core"))).project


@pytest.fixture
def window(qtbot):
    window = MainWindow()
    qtbot.addWidget(window)
    window.show()
    return window


@pytest.mark.parametrize("name", ["Cases", "Curve", "Segment"])
def test_a_screen_needs_no_scrolling_at_1280_by_650(qtbot, window, project, name):
    view = window.show_project(project)
    window.resize(1280, 650)
    view.show_screen(name)
    if name == "Curve":
        qtbot.waitUntil(lambda: view.curve.view.fit is not None, timeout=30_000)
    qtbot.wait(50)
    screen = getattr(view, name.lower())
    (area,) = (each for each in view.findChildren(QScrollArea) if each.isAncestorOf(screen))
    assert window.size() == QSize(1280, 650)
    assert (area.horizontalScrollBar().maximum(), area.verticalScrollBar().maximum()) == (0, 0)


def test_dialogs_fit_a_screen_of_960_by_540(qtbot, window, project, monkeypatch):
    monkeypatch.setattr(QScreen, "availableSize", lambda _: QSize(960, 540))
    monkeypatch.setattr("gui.wizard.preview_view.PreviewView.refresh", lambda *_, **__: None)
    view = window.show_project(project)
    wizard = view.open_wizard()
    qtbot.waitUntil(wizard.next_button.isEnabled, timeout=30_000)
    for dialog in (wizard, view.open_import()):
        assert dialog.width() <= 960 and dialog.height() <= 510  # the title bar takes the rest
        dialog.reject()


def test_buttons_give_up_their_words_in_order_and_take_them_back(qtbot):
    row, buttons = ButtonRow(), [button(words, print, "plus") for words in ("New study…", "Export model…")]
    qtbot.addWidget(row)
    for each in buttons:
        row.row.addWidget(each)
    row.let_shrink(*buttons)
    full_px = row.row.minimumSize().width()
    row.show()
    for width_px, words in (
        (full_px - 20, ["", "Export model…"]),
        (100, ["", ""]),
        (full_px + 40, ["New study…", "Export model…"]),
    ):
        row.resize(width_px, 40)
        qtbot.waitUntil(lambda words=words: [each.text() for each in buttons] == words)
    assert buttons[0].toolTip() == "New study"
