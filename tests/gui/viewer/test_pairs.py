"""With a draft on show, any two actions and then Approve or Next keep the draft and all that was done."""

import itertools

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from engine.editing.edits import whole
from engine.editing.thresholding import IntensityRange
from gui.viewer.views.geometry import AXIAL
from tests.cohorts import is_ground_truth
from tests.engine.assist.conftest import modelled_folder, project
from tests.engine.assist.modelled import free_and_reserved
from tests.gui.viewer.driver import RIGHT, drag_voxels, keys

__all__ = ["modelled_folder", "project"]

# Each action that draws has a voxel of its own, outside the draft, which must end up labelled.
PLACES = {
    "brush": (0, 15, 0),
    "threshold": (15, 15, 0),
    "region": (15, 0, 0),
    "seeds": (14, 8, 0),
    "click": (7, 14, 11),
    "box": (13, 13, 10),
}
ACTIONS = (*PLACES, "scissors", "ruler", "undo")


def act(screen, name):
    view, (x, y, z) = screen.views.planes[AXIAL], PLACES.get(name, (0, 0, 6))
    screen.state.move_cursor((x, y, z))
    if name == "undo":
        keys(screen, *["Ctrl+Z"] * (2 if screen.commands.tool_name == "grow_seeds" else 1))  # two scribbles
    elif name == "threshold":
        keys(screen, "Shift+T")
        screen.editing.range.choose(IntensityRange(*[float(screen.state.channel.voxels[x, y, z])] * 2))
        keys(screen, "Return")
    elif name in ("scissors", "ruler"):
        keys(screen, "Shift+X" if name == "scissors" else "Shift+R")
        drag_voxels(view, (3.5, 3.5, z), (4.5, 3.5, z), (4.5, 4.5, z), (3.5, 4.5, z))
    elif name == "box":
        keys(screen, "J")
        drag_voxels(view, (x - 1, y - 1, z), (x + 1, y + 1, z))
    else:
        keys(screen, {"brush": "4", "region": "Shift+G", "seeds": "Shift+S", "click": "0"}[name])
        drag_voxels(view, (x, y, z))
        if name == "seeds":
            drag_voxels(view, (11, 5, z), (11, 11, z), button=RIGHT)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["Ctrl+Shift+A", "N"])
def test_each_pair_of_actions(qtbot, project, open_viewer, ending):
    template = project.case(free_and_reserved(project)[0][0])
    scan, pairs = project.load_channel(template, 0).voxels, list(itertools.permutations(ACTIONS, 2))
    for number in range(len(pairs) + 1):
        project.add_case(f"z{number:03}", f"z{number}", [(template.channels[0], scan)])
    screen, surprises = open_viewer(project, "z000"), []
    screen.commands.set_brush_mm(1)

    def settle():
        qtbot.waitUntil(lambda: screen.editing.session is not None and not screen.editing.busy_with)
        qtbot.waitUntil(lambda: not screen.state.tool.is_working)

    for number, pair in enumerate(pairs):
        qtbot.waitUntil(lambda: screen.assistant.draft_is_the_mask, timeout=60_000)
        assert screen.worklist.case_id == f"z{number:03}"
        draft = screen.assistant.prediction.labels > 0
        for name in pair:
            act(screen, name)
            settle()
        keys(screen, ending)
        for question in (box for box in screen.findChildren(QMessageBox) if box.isVisible()):
            next(button for button in question.buttons() if button.text() == "Approve").click()
            screen.activateWindow()
        qtbot.waitUntil(lambda number=number: screen.worklist.case_id != f"z{number:03}")
        screen.store.wait()
        settle()
        case = project.case(f"z{number:03}")
        saved, stayed = project.load_mask(case).to_ras().voxels > 0, () if pair[1] == "undo" else pair
        expectations = {
            "only an approval makes ground truth": is_ground_truth(case) == (ending != "N"),
            "the draft is kept": saved[draft].mean() > 0.8
            or (ending == "N" and case.mask is None and {*pair} == {"ruler", "undo"}),
            "the cut is kept": pair[1] != "scissors" or not saved[4, 4, 6],
            **{f"{name} is kept": saved[PLACES[name]] for name in stayed if name in PLACES},
            "undo undoes": not (pair[1] == "undo" and pair[0] in PLACES and saved[PLACES[pair[0]]]),
        }
        surprises += [(pair, text) for text, holds in expectations.items() if not holds]
    assert surprises == []


def test_a_thresholds_preview_leaves_out_what_the_draft_will_take(qtbot, project, open_viewer):
    screen = open_viewer(project, free_and_reserved(project)[0][0])
    qtbot.waitUntil(lambda: screen.assistant.draft_is_the_mask, timeout=60_000)
    keys(screen, "Shift+T")
    draft = screen.assistant.prediction.labels
    previewed = screen.state.overlays[-1].labels_in(whole(draft.shape))
    keys(screen, "Return")
    qtbot.waitUntil(lambda: not screen.editing.busy_with)
    assert previewed.any()
    assert np.array_equal(previewed, screen.editing.mask != draft)
