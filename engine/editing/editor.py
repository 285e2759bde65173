"""The one place that writes to a mask: label locks, live counts, undo and redo."""

import math
import zlib
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from engine.editing.edits import Edit, absolute, bounds, relative, shape_of, union
from engine.editing.regions import Nesting, enclosing, without_holes
from engine.editing.undrawn import on_undrawn_slices
from engine.imaging import Box, Labels

HISTORY_BYTES = 64 * 2**20
_STEP_OVERHEAD_BYTES = 1000  # the Python objects around a step's voxels


class PackedBox(NamedTuple):
    """A box of a mask, compressed. The history and the journal both hold these."""

    box: Box
    label_bytes: int
    packed: bytes

    @classmethod
    def pack(cls, box: Box, voxels: Labels) -> Self:
        stored = np.asfortranarray(voxels, f"<u{voxels.itemsize}")
        return cls(box, voxels.itemsize, zlib.compress(stored.T.data, 1))

    def unpack(self) -> Labels:
        shape = shape_of(self.box)
        # Bounded, since a journal may be someone else's.
        content = zlib.decompressobj().decompress(self.packed, math.prod(shape) * self.label_bytes)
        return np.frombuffer(content, f"<u{self.label_bytes}").reshape(shape, order="F")


class _UndoStep(NamedTuple):
    """One step of the history: a box before and after it."""

    before: PackedBox
    after: PackedBox

    @property
    def size_bytes(self) -> int:
        return len(self.before.packed) + len(self.after.packed) + _STEP_OVERHEAD_BYTES


class MaskEditor:
    """A mask being edited. Every `apply` up to the next `finish` is one step to undo.

    `record` is given each finished change. If it raises, the change is taken back, so the mask never
    holds work that was not recorded; `redo` then brings a stroke back.
    """

    def __init__(
        self,
        voxels: Labels,
        voxels_by_label: Mapping[int, int],
        record: Callable[[PackedBox], object] = lambda block: None,
        history_limit_bytes: int = HISTORY_BYTES,
        ignore_value: int | None = None,
        spacing_mm: Sequence[float] = (1, 1, 1),
    ) -> None:
        self.ignore_value = ignore_value  # marks what was not drawn; it is counted, but is no label
        self.voxels = voxels  # replaced by a wider array when a label above 255 arrives
        self.locked: frozenset[int] = frozenset()
        self.nesting: Nesting = {}
        self.history_bytes = 0
        self._spacing_mm = spacing_mm
        self._counts = Counter(voxels_by_label)
        self._record = record
        self._history_limit_bytes = history_limit_bytes
        self._done: deque[_UndoStep] = deque()
        self._undone: list[_UndoStep] = []
        self._overwritten: list[tuple[Box, Labels]] = []

    @property
    def voxels_by_label(self) -> dict[int, int]:
        counts = sorted(self._counts.items())
        return {label: count for label, count in counts if count and label not in (0, self.ignore_value)}

    @property
    def unknown_voxels(self) -> int:
        return self._counts[self.ignore_value] if self.ignore_value else 0

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def open_values(self, label: int) -> set[int]:
        """What a label may grow into: background, what was not drawn, and the regions around it."""
        return {0, self.ignore_value or 0, *enclosing(self.nesting, label)} - self.locked

    def apply(self, edit: Edit, ignore_locks: bool = False) -> Box | None:
        """Applies an edit, and returns the box that changed.

        A locked label neither loses nor gains voxels. Nothing that was not drawn becomes background, unless
        the edit is `only_over` that. `ignore_locks` lifts both rules. Erasing inside a region leaves no hole
        in it, unless the edit `is_exact`.
        """
        old = self.voxels[edit.box]
        changing = old != edit.values
        changing &= edit.where
        if edit.only_over is not None:
            changing &= old == edit.only_over
        if not ignore_locks:
            for label in self.locked:
                changing &= old != label
                changing &= edit.values != label
        if self.nesting and not edit.is_exact:
            edit = edit._replace(where=changing)
            edit = without_holes(edit, self.voxels, self.nesting, self._spacing_mm, self.ignore_value)
        if self.unknown_voxels and not ignore_locks and edit.only_over != self.ignore_value:
            edit = self._keeping_unknown(edit)
            changing &= old != edit.values
        inner = bounds(changing)
        if inner is None:
            return None
        values = edit.values[inner] if isinstance(edit.values, np.ndarray) else edit.values
        before = old[inner].copy(order="F")
        after = before.astype(np.promote_types(before.dtype, np.min_scalar_type(np.max(values))))
        np.copyto(after, values, where=changing[inner], casting="unsafe")
        box = absolute(inner, edit.box)
        self._overwritten.append((box, before))
        return self._write(box, after)

    def finish(self) -> Box | None:
        """Ends the open undo step and records it. Returns its box, or None if nothing was applied."""
        if not self._overwritten:
            return None
        box, before = self._take_overwritten()
        step = _UndoStep(PackedBox.pack(box, before), PackedBox.pack(box, self.voxels[box]))
        self.history_bytes += step.size_bytes - sum(undone.size_bytes for undone in self._undone)
        self._undone = [step]
        try:
            self._record(step.after)
        except BaseException:
            self._write(box, before)
            raise
        self._done.append(self._undone.pop())
        while self.history_bytes > self._history_limit_bytes and len(self._done) > 1:
            self.history_bytes -= self._done.popleft().size_bytes
        return box

    def abort(self) -> Box | None:
        """Takes back what was applied since the last `finish`."""
        return self._write(*self._take_overwritten()) if self._overwritten else None

    def undo(self) -> Box | None:
        self.finish()
        if not self._done:
            return None
        self._record(self._done[-1].before)
        self._undone.append(self._done.pop())
        return self.replay(self._undone[-1].before)

    def redo(self) -> Box | None:
        self.finish()
        if not self._undone:
            return None
        self._record(self._undone[-1].after)
        self._done.append(self._undone.pop())
        return self.replay(self._done[-1].after)

    def replay(self, block: PackedBox) -> Box:
        """Writes a recorded block, without recording it or adding to the history."""
        return self._write(block.box, block.unpack())

    def _keeping_unknown(self, edit: Edit) -> Edit:
        """The edit, but erasing leaves the unknown be, and restores it on a slice that is not drawn."""
        if self.ignore_value is None or np.all(edit.values):
            return edit
        old = self.voxels[edit.box]
        undrawn = on_undrawn_slices(self.voxels, self.ignore_value, edit.box)
        unknown = (edit.values == 0) & (undrawn | (old == self.ignore_value))
        values = np.where(unknown, np.uint16(self.ignore_value), np.asarray(edit.values, np.uint16))
        return edit._replace(values=values)

    def _take_overwritten(self) -> tuple[Box, Labels]:
        """The box around the open step, as it was before the step."""
        box = union(part for part, _ in self._overwritten)
        before = self.voxels[box].copy(order="F")
        while self._overwritten:
            part, old = self._overwritten.pop()
            before[relative(part, box)] = old
        return box, before

    def _write(self, box: Box, new: Labels) -> Box:
        if new.itemsize > self.voxels.itemsize:
            self.voxels = self.voxels.astype(new.dtype)
        # Transposed, the voxels are visited in the order in which they lie in memory.
        target, source = self.voxels[box].T, new.T
        changed = target != source
        self._counts.subtract(_count(target[changed]))
        self._counts.update(_count(source[changed]))
        target[...] = source
        return box


def _count(labels: Labels) -> dict[int, int]:
    if labels.size and labels.min() == labels.max():
        return {int(labels[0]): labels.size}
    counts = np.bincount(labels)
    return {int(label): int(counts[label]) for label in np.flatnonzero(counts)}
