from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from engine.project.project import Project
from gui.cases.screen import CasesScreen
from gui.common.workspace import Workspace


def test_a_dropped_folder_is_imported_as_a_copy_even_if_dragged_as_a_move(qtbot, tmp_path):
    workspace = Workspace(Project.open_or_create(tmp_path / "project"))
    screen = CasesScreen(workspace)
    qtbot.addWidget(screen)
    screen.show()
    dragged = QMimeData()
    dragged.setUrls([QUrl.fromLocalFile(str(tmp_path))])
    actions = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    drag = (actions, dragged, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier)
    QApplication.sendEvent(screen, QDragEnterEvent(QPointF(5, 5), *drag))
    drop = QDropEvent(QPointF(5, 5), *drag)
    assert drop.proposedAction() == Qt.DropAction.MoveAction
    with qtbot.waitSignal(workspace.import_requested) as request:
        QApplication.sendEvent(screen, drop)
    assert request.args == [[tmp_path]]
    assert drop.dropAction() == Qt.DropAction.CopyAction
