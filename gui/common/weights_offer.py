"""The question "Download now?", which every screen asks before pretrained weights are fetched."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialog, QHBoxLayout, QStackedLayout, QVBoxLayout, QWidget

from engine.core import Progress, UserError, disk_text
from engine.weights import add_weights, fetch_weights, installed_weights, pretrained_model
from gui.common.busy_page import BusyPage
from gui.common.file_choosers import ask_folder
from gui.common.messages import show_failure
from gui.common.widgets import button, opened, text_label


class WeightsOffer(QDialog):
    """Offers one model, and installs it on a yes. It is accepted once the weights are there."""

    def __init__(self, parent: QWidget, name: str) -> None:
        super().__init__(parent)
        self._name, model = name, pretrained_model(name)
        self.setWindowTitle("Pretrained weights")
        self.setFixedWidth(560)
        self.problem = text_label(role="error", wrap=True)
        self.problem.hide()
        self.decline_button = button("Not now", self.reject)
        self.download_button = button(f"Download {disk_text(model.size_bytes)}", self._download, "download")
        self.download_button.setProperty("role", "primary")
        buttons = QHBoxLayout()
        buttons.addWidget(button("Add from a folder…", self._ask_folder))
        buttons.addStretch()
        buttons.addWidget(self.decline_button)
        buttons.addWidget(self.download_button)
        self._question, self._busy = QWidget(), BusyPage()
        body = QVBoxLayout(self._question)
        body.setContentsMargins(20, 16, 20, 16)
        body.setSpacing(10)
        body.addWidget(text_label(f"Download {model.title} now?", "heading"))
        body.addWidget(text_label(f"This pretrained model lets segladder {model.purpose}.", wrap=True))
        terms = (
            f"{model.publisher} publishes it at huggingface.co under the {model.licence} licence. "
            "It is downloaded once, for all your projects. Nothing about your scans is sent."
        )
        body.addWidget(text_label(terms, "muted", wrap=True))
        body.addWidget(self.problem)
        body.addStretch()
        body.addLayout(buttons)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self._question)
        self._pages.addWidget(self._busy)
        self.finished.connect(self._busy.cancel)

    def _download(self) -> None:
        self._install(lambda progress: fetch_weights(self._name, progress))

    def _ask_folder(self) -> None:
        ask_folder(
            self,
            "Choose the folder that holds the weights",
            lambda paths: self._install(lambda progress: add_weights(paths[0], progress)),
        )

    def _install(self, install: Callable[[Progress], object]) -> None:
        def work(progress: Progress) -> None:
            install(progress)
            if not installed_weights(self._name):
                raise UserError(f"That folder does not hold {pretrained_model(self._name).title}.")

        self.problem.hide()
        self._pages.setCurrentWidget(self._busy)
        self._busy.run(
            "Starting", work, lambda _: self.accept(), lambda: self._pages.setCurrentIndex(0), self._explain
        )

    def _explain(self, error: Exception) -> None:
        if isinstance(error, UserError):
            self.problem.setText(str(error))
            self.problem.show()
            self.adjustSize()
        else:
            show_failure(self, error)


def offer_weights(parent: QWidget, name: str, then: Callable[[bool], object]) -> None:
    """Offers a model unless it is installed, and then tells `then`, once, whether it is."""
    if installed_weights(name):
        then(True)
        return
    offer = WeightsOffer(parent, name)
    offer.finished.connect(lambda result: then(result == QDialog.DialogCode.Accepted))
    opened(offer)
