"""The labels on offer: which one is drawn with, and which are hidden or locked."""

from collections.abc import Iterable
from itertools import chain

from PySide6.QtCore import QObject, Signal

from engine.project import Label, ProjectInfo, default_colour, nesting_of
from gui.viewer.preferences import Preferences


class LabelSet(QObject):
    changed = Signal()
    edited = Signal(Label)  # by the user; the project should store it

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self._preferences = preferences
        self.by_value = {1: _unnamed(1)}
        self.active = 1
        self.ignore_value: int | None = None
        self._taken_values: set[int] = set()

    @property
    def hidden(self) -> frozenset[int]:
        return self._preferences.now.hidden_labels

    @property
    def locked(self) -> frozenset[int]:
        return self._preferences.now.locked_labels

    @property
    def visible_colours(self) -> dict[int, str]:
        return {value: label.colour for value, label in self.by_value.items() if value not in self.hidden}

    @property
    def nesting(self) -> dict[int, tuple[int, ...]]:
        return nesting_of(self.by_value.values())

    def offer(self, info: ProjectInfo, values_in_use: Iterable[int]) -> None:
        """Sets the labels: the project's, and any other value in use. With none yet, there is a first one."""
        self.ignore_value, self._taken_values = info.ignore_value, info.taken_values
        known = {value: _unnamed(value) for value in values_in_use} | {
            each.value: each for each in info.labels
        }
        self.by_value = dict(sorted(known.items()))
        if not known:
            first = _unnamed(self._free_value())
            self.by_value[first.value] = first
        self.select(self.active if self.active in self.by_value else min(self.by_value))

    def set_ignore_value(self, value: int) -> None:
        self.ignore_value = value
        self.changed.emit()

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
        if len(self.by_value) == 1:  # it may be the first one, which is not stored yet
            self.edited.emit(self.by_value[self.active])
        self.put(_unnamed(self._free_value()))

    def toggle_hidden(self, value: int) -> None:
        self._preferences.change(hidden_labels=self.hidden ^ {value})
        self.changed.emit()

    def toggle_locked(self, value: int) -> None:
        self._preferences.change(locked_labels=self.locked ^ {value})
        self.changed.emit()

    def _free_value(self) -> int:
        taken, last = {*self.by_value, *self._taken_values, self.ignore_value}, max(self.by_value, default=0)
        return next(value for value in chain(range(last + 1, 256), range(1, 2**16)) if value not in taken)


def _unnamed(value: int) -> Label:
    return Label(value=value, name=f"Label {value}", colour=default_colour(value))
