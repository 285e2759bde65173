from PySide6.QtWidgets import QWidget

from engine.weights.folder import installed_weights
from gui.common.weights_offer import WeightsOffer, offer_weights
from gui.maintenance.weights_dialog import WeightsDialog
from tests.hub import hub as hub

NAME = "dinov2-small"


def test_nothing_is_downloaded_without_a_yes(qtbot, hub):
    qtbot.addWidget(parent := QWidget())
    answers = []
    offer_weights(parent, NAME, answers.append)
    parent.findChild(WeightsOffer).decline_button.click()
    assert answers == [False] and not hub.requests


def test_a_failed_download_says_why_and_can_be_tried_again(qtbot, hub):
    qtbot.addWidget(dialog := WeightsDialog())
    dialog.show()
    qtbot.waitUntil(lambda: dialog.table.rowCount() == 2)
    dialog.table.cellWidget(0, 4).click()
    offer, hub.cut_after_bytes = dialog.findChild(WeightsOffer), 1000
    offer.download_button.click()
    qtbot.waitUntil(offer.problem.isVisible)
    assert "could not be downloaded" in offer.problem.text()
    hub.cut_after_bytes = None
    offer.download_button.click()
    qtbot.waitUntil(lambda: dialog.table.item(0, 4) is not None)
    assert dialog.table.item(0, 4).text() == "Installed" and installed_weights(NAME)
