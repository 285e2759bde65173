import numpy as np
import pytest

from gui.common.workspace import Workspace
from gui.viewer.preprocessing_dialog import PreprocessingDialog
from tests.engine.preprocessing.brain import heads

pytestmark = pytest.mark.slow


def wait(qtbot, dialog):
    qtbot.waitUntil(dialog.show_buttons[None].isEnabled, timeout=60_000)


def shown_median(dialog):
    t2 = dialog.preview.state.channels[1].voxels
    return np.median(t2[t2 > 0])


def test_stages_are_stepped_through_and_switched_off(qtbot, tmp_path, open_viewer):
    screen = open_viewer(heads.cohort(tmp_path, 1))
    screen.bound["preprocessing"].trigger()
    dialog = screen.findChild(PreprocessingDialog)
    wait(qtbot, dialog)
    assert "FLAIR moved" in dialog.summary.text() and dialog.preview.state.overlays
    assert shown_median(dialog) == pytest.approx(1, abs=0.1)
    dialog.preview.state.move_cursor((5, 6, 7))
    dialog.show_buttons[None].click()
    assert shown_median(dialog) > 300
    assert dialog.preview.state.cursor == (5, 6, 7)

    dialog.switches["normalisation"].click()
    wait(qtbot, dialog)
    assert not dialog.show_buttons["normalisation"].isEnabled()
    assert dialog.show_buttons["diffusion"].isChecked() and shown_median(dialog) > 250
    dialog.reject()


def test_a_failure_is_explained_and_can_be_looked_at(qtbot, tmp_path, monkeypatch):
    project = heads.cohort(tmp_path, 0)
    heads.add_case(project, "swapped", 5, t2_patient=6, skull=True)
    heads.hide_deepbet(monkeypatch)
    dialog = PreprocessingDialog(Workspace(project), "swapped")
    qtbot.addWidget(dialog)
    qtbot.waitUntil(lambda: "deepbet is not installed" in dialog.failure.text(), timeout=60_000)
    dialog.switches["skull-stripping"].click()
    wait(qtbot, dialog)
    assert "Registration of FLAIR to T2 failed" in dialog.failure.text()
    assert len(dialog.preview.state.channels) == 2
