import nibabel as nib
import numpy as np
from PySide6.QtWidgets import QMessageBox

from gui.cases.exporting import ExportDialog
from gui.common.workspace import Workspace
from tests.cohorts import blob_case, blob_project


def test_a_file_in_the_way_is_replaced_only_after_a_yes(qtbot, tmp_path):
    qtbot.addWidget(dialog := ExportDialog(Workspace(blob_project(tmp_path / "project", 2))))
    (theirs := tmp_path / "case01.nii.gz").write_text("theirs")
    dialog.folder.setText(str(tmp_path))
    dialog.export_button.click()
    qtbot.waitUntil(lambda: dialog.findChild(QMessageBox) is not None)
    question = dialog.findChild(QMessageBox)
    assert "case01.nii.gz exists already" in question.text()
    assert (theirs.read_text(), (tmp_path / "case00.nii.gz").exists()) == ("theirs", False)
    next(each for each in question.buttons() if each.text() == "Replace").click()
    qtbot.waitUntil(lambda: "2 cases written" in dialog.summary.text())
    assert np.array_equal(nib.load(theirs).dataobj, blob_case(1)[1])
