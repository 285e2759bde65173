import pytest
from PySide6.QtGui import QCursor

from gui.common.workspace import CaseRequest, Workspace
from gui.viewer.screen import ViewerScreen


@pytest.fixture
def open_viewer(qtbot):
    """Opens a viewer on a project's first case, or on the one given."""
    screens = []
    QCursor.setPos(5000, 5000)  # keys act on the view under the pointer, wherever an earlier test left it

    def opened(project, case_id=None, **request):
        workspace = Workspace(project)
        screen = ViewerScreen(workspace)
        screen.workspace = workspace
        screens.append(screen)
        qtbot.addWidget(screen)
        screen.resize(1100, 640)
        with qtbot.waitActive(screen):
            screen.show()
            screen.activateWindow()
        order = tuple(case.id for case in project.cases())
        screen.show_case(CaseRequest(case_id or order[0], order, **request))
        qtbot.waitUntil(lambda: screen.editing.session is not None, timeout=20_000)
        qtbot.wait(1)
        return screen

    yield opened
    for screen in screens:
        screen.shut_down()
