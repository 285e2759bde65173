"""What a prompt under the pointer would give. Meanwhile, its slice and the next ones are encoded."""

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from engine.assist import PromptNetwork
from engine.editing import Prompt, with_side
from engine.imaging import Box
from gui.common import theme
from gui.common.tasks import Latest
from gui.viewer.assist.prompter import Prompter, changes_overlay
from gui.viewer.editing import Editing
from gui.viewer.views.overlays import Overlay

_REST_MS = 25
# A slice that is only scrolled past is not worth encoding.
_NEW_SLICE_REST_MS = 120


class HoverPreview(QObject):
    def __init__(self, editing: Editing, prompter: Prompter, owner: QWidget) -> None:
        super().__init__(owner)
        self._editing = editing
        self._prompter = prompter
        self._place: tuple[int, Box] | None = None  # the axis and the part of the slice that is on screen
        self._picture: object = None
        self._prompt: Prompt | None = None
        self._key: object = None
        self._is_shown = False
        # A failure is reported if the prompt is really made.
        self._previews = Latest(owner, self._show, lambda _: None)
        self._encodings = Latest(owner, lambda _: None, lambda _: None)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._begin)
        editing.step_made.connect(self.clear)

    def follow(self, axis: int, view: Box, prompt: Prompt | None) -> None:
        """Says where the pointer is. It is cheap, and may be called while painting."""
        state = self._editing.state
        picture = (axis, view, state.channel_index, state.windows[state.channel_index])
        if self._key != (key := (picture, prompt and prompt.box, self._editing.labels.active)):
            if picture != self._picture:
                self._previews.drop()
                self._encodings.drop()
                self._timer.start(_NEW_SLICE_REST_MS)
            elif not self._timer.isActive():
                self._timer.start(_REST_MS)
            self._key, self._picture, self._place, self._prompt = key, picture, (axis, view), prompt

    def clear(self) -> None:
        self._timer.stop()
        self._previews.drop()
        self._key = None
        self._show(None)

    def _begin(self) -> None:
        editing, prompt = self._editing, self._prompt
        if not (self._place and editing.session) or editing.busy_with or self._prompter.is_busy:
            return
        trial, (axis, view) = self._prompter.trial(), self._place
        if not isinstance(network := trial.network, PromptNetwork):
            return

        def preview() -> Overlay | None:
            network.prepare(trial.scan, axis, view)
            # In the colour of the prompts' own marks, so that it is not taken for what Enter would keep.
            return prompt and changes_overlay(
                trial.outline.region_in, trial.on_its_slice(prompt), theme.GOOD, theme.GOOD, 0
            )

        def encode_neighbours() -> None:
            for step in (0, 1, -1):
                if 0 <= (number := view[axis].start + step) < trial.start.shape[axis]:
                    network.prepare(trial.scan, axis, with_side(view, axis, number, number + 1))

        self._previews.request(preview)
        self._encodings.request(encode_neighbours)

    def _show(self, overlay: Overlay | None) -> None:
        if overlay or self._is_shown:
            self._is_shown = overlay is not None
            self._editing.state.set_overlay("hover", *filter(None, [overlay]))
