"""Lists the pretrained models with their licences, and offers those that are missing."""

from functools import partial

from PySide6.QtWidgets import QTableWidgetItem, QWidget

from engine.core import disk_text
from engine.weights import PRETRAINED_MODELS, WeightsState, weights_folder, weights_state
from gui.common.weights_offer import offer_weights
from gui.common.widgets import button, text_label
from gui.maintenance.busy_dialog import BusyDialog

_COLUMN_WIDTHS = {"Model": 130, "Used to": 290, "Licence": 140, "Size": 70, "State": 100}


class WeightsDialog(BusyDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__("Pretrained weights", list(_COLUMN_WIDTHS), parent)
        self.resize(900, 280)
        for column, width in enumerate(_COLUMN_WIDTHS.values()):
            self.table.setColumnWidth(column, width)
        self.heading.setText("segladder works without these, and better with them.")
        self.body.insertWidget(2, text_label(f"Kept in {weights_folder()}", "muted", wrap=True))
        self._refresh()

    def _refresh(self) -> None:
        self.run("Verifying", lambda _: {name: weights_state(name) for name in PRETRAINED_MODELS}, self._show)

    def _show(self, states: dict[str, WeightsState]) -> None:
        self.table.setRowCount(0)
        self.table.setRowCount(len(states))
        for row, (name, state) in enumerate(states.items()):
            model = PRETRAINED_MODELS[name]
            licence = f"{model.licence}, {model.publisher}"
            cells = (model.title, model.purpose.capitalize(), licence, disk_text(model.size_bytes))
            for column, text in enumerate(cells):
                self.table.setItem(row, column, QTableWidgetItem(text))
            if state == "installed":
                self.table.setItem(row, len(cells), QTableWidgetItem("Installed"))
            else:
                offer = partial(offer_weights, self, name, lambda _: self._refresh())
                self.table.setCellWidget(row, len(cells), button(f"{state.capitalize()}: get…", offer))
