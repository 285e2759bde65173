"""One result: the scan with its mask, its volumes, and any reason to doubt it."""

from PySide6.QtWidgets import QStackedLayout, QVBoxLayout, QWidget

from engine.core import Notice, texts
from engine.imaging import Mask, Volume
from engine.importing import ImportProposal
from engine.inference import ModelCard
from engine.prediction import Segmented, load_result
from engine.project import Label, default_colour
from gui.common.tasks import Task
from gui.common.widgets import empty_state, text_label
from gui.viewer.preview import ScanPreview


class ResultView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._loading: Task | None = None
        self._shown: Segmented | Notice | None = None
        self.title = text_label(role="heading", wrap=True)
        self.flags = text_label(role="warning", wrap=True)
        self.preview = ScanPreview()
        self._blank = empty_state("image-search-outline", "No result yet", "Each result opens here.")
        self._result = QWidget()
        layout = QVBoxLayout(self._result)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.title)
        layout.addWidget(self.flags)
        layout.addWidget(self.preview, 1)
        layout.addStretch()
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self._blank)
        self._pages.addWidget(self._result)

    def show_outcome(
        self, outcome: Segmented | Notice | None, proposal: ImportProposal, card: ModelCard
    ) -> None:
        if outcome is self._shown:
            return
        self._shown = outcome
        if self._loading:
            self._loading.cancel()
        # The last scan must not stay on screen under this one's name.
        self.preview.show_volumes({}, None, ())
        self.preview.setVisible(isinstance(outcome, Segmented))
        self._pages.setCurrentWidget(self._result if outcome else self._blank)
        if isinstance(outcome, Notice):
            self.title.setText(f"{outcome.case or outcome.path} cannot be segmented")
            self._flag(outcome.text)
        elif outcome:
            sizes = {value: outcome.grid.size_text(count) for value, count in outcome.voxels_by_label.items()}
            volumes = (f"{label.name}: {sizes[label.value]}" for label in card.labels)
            self.title.setText("  ·  ".join([outcome.case.id, *volumes]))
            self._flag("\n".join(texts(outcome.flags)))
            self._loading = Task(
                self,
                lambda _: load_result(outcome, proposal),
                self._show_volumes,
                lambda e: self._flag(str(e)),
            )

    def _flag(self, text: str) -> None:
        self.flags.setText(text)
        self.flags.setVisible(bool(text))

    def _show_volumes(self, loaded: tuple[dict[str, Volume], Mask]) -> None:
        channels, mask = loaded
        labels = [
            Label(value=value, name=name, colour=mask.colours.get(value, default_colour(value)))
            for value, name in mask.names.items()
        ]
        self.preview.show_volumes(channels, mask.volume, labels)
