"""The line above the views that says what the model's layer is, and offers to accept it."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QHBoxLayout

from gui.common.widgets import action_button, button, framed_button, text_label
from gui.viewer.assist.assistant import Assistant

_ACCEPT_TEXTS = {"accept_all": "All", "accept_label": "Label", "accept_slice": "Slice", "region": "Region"}
_ONE_ROW_PX = 800
_WITHHELD = "Reserved for testing, so the model's opinion is hidden."


class AssistantBar(QFrame):
    def __init__(self, assistant: Assistant, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._assistant = assistant
        self._actions = actions
        self.setProperty("role", "assistant")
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
        self._unsure = action_button(actions["unsure"])
        buttons = QHBoxLayout()
        for widget in (self.weights_button, self.reveal_button, *self._accept_widgets, self._unsure):
            buttons.addWidget(widget)
        buttons.addStretch()
        self._layout = QBoxLayout(QBoxLayout.Direction.TopToBottom, self)
        self._layout.setContentsMargins(10, 3, 6, 3)
        self._layout.addWidget(self.label, 1)
        self._layout.addLayout(buttons)
        assistant.changed.connect(self._follow)
        self._follow()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """In a narrow window the text gets a row of its own."""
        is_narrow, direction = self.width() < _ONE_ROW_PX, QBoxLayout.Direction
        self._layout.setDirection(direction.TopToBottom if is_narrow else direction.LeftToRight)

    def _follow(self) -> None:
        assistant, suggestion = self._assistant, self._assistant.suggestion
        shown = assistant.draft_shown
        self._actions["draft"].setChecked(shown)
        self._actions["unsure"].setChecked(assistant.unsure_shown)
        parts = [suggestion.entry.reason if suggestion.entry else "", assistant.remark]
        if suggestion.withheld:
            parts.append(_WITHHELD)
        elif shown and suggestion.entry:
            parts.append(f"White: {suggestion.source}. Magenta: where it disagrees.")
        elif shown:
            parts.append(f"White: the draft by {suggestion.source}.")
            parts.append("Editing or approving takes all of it." if assistant.draft_is_the_mask else "")
            parts.append("Amber: where it is unsure." if assistant.unsure_shown else "")
        if assistant.prompt_tool:
            parts.append(assistant.prompt_network.remark)
        self.weights_button.setVisible(bool(assistant.prompt_tool) and assistant.prompt_network.is_missing)
        self.label.setText("  ".join(filter(None, parts)))
        self.reveal_button.setVisible(suggestion.withheld)
        self._unsure.setVisible(shown and not suggestion.entry)
        for widget in self._accept_widgets:
            widget.setVisible(shown)
        self.setVisible(any(parts))
