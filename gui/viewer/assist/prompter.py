"""Works out prompts in the background, shows their result as a preview, and makes it one undo step."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal

from engine.assist import apply_correction
from engine.core import Cancelled
from engine.editing import Correction, LabelOutline, Prompt, ShownScan, union
from engine.imaging import Box, Labels, Region
from gui.viewer.assist.assistant import Assistant
from gui.viewer.editing import PROTECTED_HINT, Editing
from gui.viewer.views.geometry import Plane
from gui.viewer.views.overlays import DIFFERENCE_COLOUR, GAIN_COLOUR, Overlay
from gui.viewer.views.state import ViewState

_GAINED, _LOST = 1, 2
_PREVIEW_OPACITY = 0.25
_PATIENCE_S = 0.2


class Prompter(QObject):
    _reported = Signal(object, object)  # a correction, and what to do on the GUI thread if it is still open

    def __init__(self, editing: Editing, assistant: Assistant) -> None:
        super().__init__(editing)
        self.prompts: list[Prompt] = []  # with those that are still being worked out
        self._editing = editing
        self._assistant = assistant
        self._correction: Correction | None = None
        self._dropped = threading.Event()
        self._worker = ThreadPoolExecutor(1)
        self._jobs: list[Future[None]] = []
        self._accepting = False  # Enter came before the last answer
        self._reported.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        # Any other edit makes the preview outdated.
        editing.step_made.connect(self.drop)

    @property
    def is_busy(self) -> bool:
        return not all(job.done() for job in self._jobs)

    def ready_for_prompt(self) -> bool:
        """Settles what belongs to another label or was accepted. False: the user was told why not."""
        is_of_another_label = self._correction and self._correction.start.label != self._editing.labels.active
        # A draft that came after the last prompt is about to enter the mask, which would drop the preview.
        if self._accepting or is_of_another_label or self._assistant.draft_is_the_mask:
            self.apply()
        return self._editing.begin()

    def trial(self) -> Correction:
        """A copy of the active label's correction, on the picture as it is shown now."""
        editing, correction, scan = self._editing, self._correction, shown_scan(self._editing.state)
        label, prediction = editing.labels.active, self._assistant.prediction
        network = self._assistant.prompt_network.network
        if correction and correction.start.label == label:
            return correction.copied(scan, network)
        parts = editing.labels.by_value[label].includes
        opinion = prediction.opinion_of(label, parts) if prediction else None
        return Correction(LabelOutline(editing.editor, label, parts), scan, opinion, network)

    def add(self, prompt: Prompt, in_3d: bool) -> None:
        correction = self._correction = self._correction or self.trial()
        scan, dropped = shown_scan(self._editing.state), self._dropped
        self.prompts.append(prompt)

        @cache  # once is enough
        def show_its_slice() -> None:
            first = correction.on_its_slice(prompt)
            self._report(correction, lambda: self._show(first))
            self._report(correction, lambda: self._editing.noticed.emit("Outlining the other slices…"))

        def progress(done: int, total: int, activity: str) -> None:
            if dropped.is_set():
                raise Cancelled
            if total != 1:
                show_its_slice()

        def work() -> None:
            correction.scan, correction.slice_only = scan, not in_3d
            correction.network = self._assistant.prompt_network.awaited()
            correction.add(prompt, progress)

        self._submit(correction, work)

    def step_back(self) -> None:
        if len(self.prompts) < 2 or self._correction is None:
            self.drop()
        else:
            self.prompts.pop()
            self._submit(self._correction, self._correction.remove_last)

    def accept(self) -> None:
        """Applies the result at once, or as soon as it has been worked out."""
        self._accepting = bool(wait(self._jobs, _PATIENCE_S).not_done)
        if not self._accepting:
            self.apply()

    def apply(self) -> None:
        """Applies the result now, waiting for it if need be."""
        editing, correction = self._editing, self._correction
        wait(self._jobs)
        self.drop()
        if correction and editing.begin(needs_label=False):
            assistance = self._assistant.assistance
            editing.perform(
                correction.outline.edit(),
                PROTECTED_HINT if editing.editor.locked else "The prompts changed nothing.",
                lambda session, _: apply_correction(assistance, session, correction),
            )

    def drop(self) -> bool:
        """Forgets the prompts, and says whether there were any."""
        if self._correction is None:
            return False
        self._dropped.set()
        self._correction, self._dropped, self._accepting = None, threading.Event(), False
        self.prompts, self._jobs = [], []
        self._editing.state.set_overlay("prompts")
        return True

    def _submit(self, correction: Correction, work: Callable[[], None]) -> None:
        job = self._worker.submit(work)
        self._jobs.append(job)
        job.add_done_callback(lambda _: self._report(correction, lambda: self._end(job, correction)))

    def _report(self, correction: Correction, then: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the viewer was closed meanwhile
            self._reported.emit(correction, then)

    def _deliver(self, correction: Correction, then: Callable[[], object]) -> None:
        if correction is self._correction:
            then()

    def _end(self, job: Future[None], correction: Correction) -> None:
        if error := job.exception():
            self._editing.failed.emit(error)
        self._show(correction.outline)
        if job is self._jobs[-1]:
            self.prompts = correction.prompts
            if correction.outline.turns and not self._editing.state.is_one_slice:
                self._editing.noticed.emit(_extent_text(correction.outline, self._editing.state.active_plane))
            if self._accepting:
                self.apply()

    def _show(self, outline: LabelOutline) -> None:
        self._editing.state.set_overlay(
            "prompts",
            changes_overlay(outline.drawn_in, outline, GAIN_COLOUR, DIFFERENCE_COLOUR, _PREVIEW_OPACITY),
        )


def shown_scan(state: ViewState) -> ShownScan:
    channel = state.channel
    return ShownScan(
        channel.voxels, channel.planes, state.grid.spacing_ijk_mm, state.windows[state.channel_index]
    )


def changes_overlay(
    before_in: Callable[[Box], Region],
    after: LabelOutline,
    gain_colour: str,
    loss_colour: str,
    opacity: float,
) -> Overlay:
    """An overlay of what a label gains and loses."""

    def changes(box: Box) -> Labels:
        old, new = before_in(box), after.region_in(box)
        return ((new & ~old) * _GAINED + (old & ~new) * _LOST).astype(np.uint8)

    return Overlay.coloured(changes, {_GAINED: gain_colour, _LOST: loss_colour}, opacity)


def _extent_text(outline: LabelOutline, plane: Plane) -> str:
    """How far the preview reaches, since most of it may lie on slices that are not shown."""
    side = union(turn.box for turn in outline.turns)[plane.normal]
    first, last = side.start + 1, side.stop
    slices = f"slice {first}" if first == last else f"slices {first} to {last}"
    return f"The preview changes {plane.name.lower()} {slices}. Enter accepts"
