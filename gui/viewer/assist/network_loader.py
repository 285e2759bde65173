"""Opens the pretrained prompt network in the background, when a prompt tool is first chosen."""

import threading
from importlib import import_module

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.assist import PromptNetwork, open_prompt_network
from engine.core import Progress
from engine.weights import PROMPT_WEIGHTS
from gui.common.tasks import Task
from gui.common.weights_offer import offer_weights


class NetworkLoader(QObject):
    changed = Signal()

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self.network: PromptNetwork | None = None
        self.is_missing = False
        self.remark = ""  # what is going on, or why there is no network
        self._owner = owner
        self._settled = threading.Event()
        self._settled.set()

    def load(self) -> None:
        """Opens the network if its weights are installed, unless that is done or under way."""
        if self.network or not self._settled.is_set():
            return

        def work(progress: Progress) -> None:
            try:
                self.network = open_prompt_network(progress)
            finally:
                self._settled.set()
            import_module("scipy.ndimage")  # the first prompt would otherwise wait for it

        self._settled.clear()
        task = Task(
            self._owner, work, lambda _: self._end(), lambda error: self._say(f"No pretrained model: {error}")
        )
        task.progressed.connect(lambda _, __, activity: self._say(f"{activity}…"))

    def offer(self) -> None:
        """Asks whether to download the weights."""
        offer_weights(self._owner, PROMPT_WEIGHTS, lambda _: self.load())

    def awaited(self) -> PromptNetwork | None:
        """The network, once any loading has ended. Not for the GUI thread."""
        self._settled.wait()
        return self.network

    def _end(self) -> None:
        self.is_missing = self.network is None
        self._say("Prompts only follow edges." if self.is_missing else "")

    def _say(self, remark: str) -> None:
        self.remark = remark
        self.changed.emit()
