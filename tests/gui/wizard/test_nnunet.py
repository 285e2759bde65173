from pathlib import Path

from PySide6.QtWidgets import QWidget

from engine.studies.design import design_study
from engine.studies.request import StudyRequest
from gui.common.tasks import Task
from gui.common.workspace import Workspace
from gui.wizard import nnunet
from tests.cohorts import blob_project
from tests.engine.workflows.test_nnunet_bridge import train


def test_a_ladder_goes_out_and_comes_back_from_the_window(qtbot, tmp_path, monkeypatch):
    project = blob_project(tmp_path / "project", 6)
    study = design_study(project, StudyRequest(name="my study", sizes=(2,))).store()
    (tmp_path / "Dataset501_Other").mkdir()
    window, workspace, chosen = QWidget(), Workspace(project), [tmp_path]
    qtbot.addWidget(window)
    monkeypatch.setattr(nnunet, "ask_folder", lambda _, __, then: then(chosen))
    dialog = nnunet.export_ladder(window, workspace, study)
    dialog.choose_button.click()
    dialog.export_button.click()
    qtbot.waitUntil(lambda: "nnUNetv2_train 502" in dialog.text.text())
    chosen[0] = train(Path(dialog.folder.text()))
    with qtbot.waitSignal(workspace.study_requested) as shown:
        nnunet.import_results(window, workspace, study)
    assert shown.args == ["my study-nnunet-2d"]
    qtbot.waitUntil(lambda: not window.findChildren(Task))
