from PySide6.QtWidgets import QWidget

from gui.cases.second_reader import SecondReaderDialog
from gui.common.workspace import Workspace
from tests.engine.importing.cohorts import imported
from tests.engine.importing.test_readers import PAIR_DICE, write_layout


def test_imported_readings_are_listed_with_their_agreement(qtbot, tmp_path):
    source = write_layout(tmp_path / "in", "images/{0}", "rater{1}/{0}", readers=(1, 2))
    parent = QWidget()
    qtbot.addWidget(parent)
    dialog = SecondReaderDialog(Workspace(imported(tmp_path / "project", source)[0], parent), parent)
    qtbot.waitUntil(lambda: dialog.cases.topLevelItemCount() == 3, timeout=20_000)
    row = dialog.cases.topLevelItem(0)
    assert [row.text(1), float(row.text(2))] == ["Imported: rater1, rater2", PAIR_DICE[0]]
    assert not dialog.open_button.isEnabled()
