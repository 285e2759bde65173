"""The line above the views that says what the model's layer is, and offers to accept it."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout

from gui.common.widgets import action_button, button, framed_button, menu_button, text_label
from gui.viewer.assist.assistant import Assistant

_ACCEPT_TEXTS = {"accept_all": "All", "accept_label": "Label", "accept_slice": "Slice", "region": "Region"}
_ALL_BUTTONS_PX = 880  # a narrower bar has them in a menu
_WITHHELD = "Reserved for testing, so the model's opinion is hidden."
_TOO_UNSURE = "The quick model is too unsure of this case to draft it. H shows its guess."
_IDLE = "H shows what a model makes of this case."
_HEIGHT_PX = 36  # always there, since a draft may arrive at any moment and the views must not move


class AssistantBar(QFrame):
    def __init__(self, assistant: Assistant, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._assistant = assistant
        self._actions = actions
        self._described = assistant.suggestion
        self.setProperty("role", "assistant")
        self.setMinimumWidth(1)
        self.label = text_label(wrap=True)
        self.reveal_button = button("Show it anyway", assistant.show_despite_test)
        self.reveal_button.setToolTip("If you then change this mask, it is marked, and the report counts it")
        self.weights_button = button("Get SAM 2.1…", assistant.prompt_network.offer)
        for each in (self.reveal_button, self.weights_button):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._accept_widgets = [
            text_label("Accept:", "muted"),
            *(framed_button(actions[name], text) for name, text in _ACCEPT_TEXTS.items()),
        ]
        self.accept_menu = menu_button(
            "Accept", lambda menu: menu.addActions([actions[name] for name in _ACCEPT_TEXTS])
        )
        self._unsure = action_button(actions["unsure"])
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 3, 6, 3)
        row.addWidget(self.label, 1)
        for widget in (
            self.weights_button,
            self.reveal_button,
            *self._accept_widgets,
            self.accept_menu,
            self._unsure,
        ):
            row.addWidget(widget)
        assistant.changed.connect(self._follow)
        self._follow()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.setMinimumHeight(_HEIGHT_PX)
            self._offer_accepting()

    def _offer_accepting(self) -> None:
        shown, is_narrow = self._assistant.draft_shown, self.width() < _ALL_BUTTONS_PX
        for widget in self._accept_widgets:
            widget.setVisible(shown and not is_narrow)
        self.accept_menu.setVisible(shown and is_narrow)

    def _follow(self) -> None:
        assistant, suggestion = self._assistant, self._assistant.suggestion
        shown = assistant.draft_shown
        # In a narrow window the text may take a third line, until the first stroke on a draft shortens it.
        self.setMinimumHeight(
            self.height() if shown and self.isVisible() and suggestion is self._described else _HEIGHT_PX
        )
        self._described = suggestion
        self._actions["draft"].setChecked(shown)
        self._actions["unsure"].setChecked(assistant.unsure_shown)
        parts = [suggestion.entry.reason if suggestion.entry else "", assistant.remark, self._legend()]
        if assistant.prompt_tool:
            parts.append(assistant.prompt_network.remark)
        self.weights_button.setVisible(bool(assistant.prompt_tool) and assistant.prompt_network.is_missing)
        self.label.setText("  ".join(filter(None, parts)) or _IDLE)
        self.label.setEnabled(any(parts))
        self.reveal_button.setVisible(suggestion.withheld)
        self._unsure.setVisible(shown and not suggestion.entry)
        self._offer_accepting()

    def _legend(self) -> str:
        assistant, suggestion = self._assistant, self._assistant.suggestion
        if suggestion.withheld:
            return _WITHHELD
        if suggestion.too_unsure and not assistant.remark:
            return _TOO_UNSURE
        if not (assistant.draft_shown and suggestion.prediction):
            return ""
        if suggestion.entry:
            return f"White: {suggestion.source}. Magenta: where it disagrees."
        parts = [f"White: the draft by {suggestion.source}."]
        if suggestion.prediction.is_empty:
            parts = [f"The draft by {suggestion.source} is empty."]
        elif assistant.draft_is_the_mask:
            parts.append("Editing or approving takes all of it; H hides it.")
        if assistant.unsure_shown:
            parts.append("Amber: unsure.")
        return "  ".join(parts)
