"""The labels on offer: which one is drawn with, and which are hidden or locked."""

from collections.abc import Iterable

from PySide6.QtCore import QObject, Signal

from engine.project import Label, default_colour
from gui.viewer.preferences import Preferences


class LabelSet(QObject):
    changed = Signal()
    edited = Signal(Label)  # by the user; the project should store it

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self._preferences = preferences
        self.by_value = {1: _unnamed(1)}
        self.active = 1

    @property
    def hidden(self) -> frozenset[int]:
        return self._preferences.now.hidden_labels

    @property
    def locked(self) -> frozenset[int]:
        return self._preferences.now.locked_labels

    @property
    def visible_colours(self) -> dict[int, str]:
        return {value: label.colour for value, label in self.by_value.items() if value not in self.hidden}

    def offer(self, labels: Iterable[Label], values_in_use: Iterable[int]) -> None:
        """Sets the labels: these, and any other value in use. A project with none yet gets a first one."""
        known = {value: _unnamed(value) for value in values_in_use} | {label.value: label for label in labels}
        self.by_value = dict(sorted(known.items())) or {1: _unnamed(1)}
        self.select(self.active if self.active in self.by_value else min(self.by_value))

    def select(self, value: int) -> None:
        self.active = value
        self.changed.emit()

    def step(self, steps: int) -> None:
        """Selects the label this many places on, wrapping around."""
        values = list(self.by_value)
        self.select(values[(values.index(self.active) + steps) % len(values)])

    def put(self, label: Label) -> None:
        """Adds or replaces a label, selects it, and has it stored."""
        self.by_value[label.value] = label
        self.select(label.value)
        self.edited.emit(label)

    def add(self) -> None:
        value = max(self.by_value) + 1
        if value >= 2**16:
            value = min(set(range(1, 2**16)) - self.by_value.keys())
        if len(self.by_value) == 1:  # it may be the first one, which is not stored yet
            self.edited.emit(self.by_value[self.active])
        self.put(_unnamed(value))

    def toggle_hidden(self, value: int) -> None:
        self._preferences.change(hidden_labels=self.hidden ^ {value})
        self.changed.emit()

    def toggle_locked(self, value: int) -> None:
        self._preferences.change(locked_labels=self.locked ^ {value})
        self.changed.emit()


def _unnamed(value: int) -> Label:
    return Label(value=value, name=f"Label {value}", colour=default_colour(value))
