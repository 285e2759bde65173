"""What the linked views show, and what a tool is. The views watch this state and never each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, QPointF, Qt, Signal, SignalInstance
from PySide6.QtGui import QPainter

from engine.editing import Point, Voxel, Window, contains, nearest_voxel
from engine.imaging import Grid, Labels
from engine.project import SavedWindow
from gui.viewer.views.channels import ShownChannel
from gui.viewer.views.fusion import Fusion
from gui.viewer.views.geometry import AXIAL, PLANES, Camera, Plane, Projection, acquired_plane
from gui.viewer.views.overlays import Overlay


class ToolView(Protocol):
    """A slice view, as far as a tool needs it."""

    @property
    def state(self) -> "ViewState": ...
    @property
    def plane(self) -> Plane: ...
    @property
    def projection(self) -> Projection: ...
    @property
    def channel_index(self) -> int: ...
    @property
    def hover(self) -> QPointF | None: ...
    @property
    def maximise_requested(self) -> SignalInstance: ...
    def zoom_to(self, zoom: float, anchor: QPointF, /) -> None: ...
    def update(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Pointer:
    """The mouse in a view: its `position` in pixels, and the `point` under it in voxel coordinates."""

    view: ToolView
    position: QPointF
    point: Point
    right_button: bool = False

    @property
    def voxel(self) -> Voxel:
        return nearest_voxel(self.point)

    @property
    def on_scan(self) -> bool:
        return contains(self.view.state.grid.shape_ijk, self.voxel)


@dataclass(frozen=True, slots=True)
class Drag:
    """What happens from a press until its release."""

    move: Callable[[Pointer], object]
    finish: Callable[[], object] = lambda: None
    cancel: Callable[[], object] = lambda: None


class Tool:
    """What the left and right buttons do. The wheel, panning and Shift work the same under every tool."""

    hint = ""
    cursor = Qt.CursorShape.CrossCursor
    follows_pointer = False  # whether `paint` depends on where the pointer is
    option_names: tuple[str, ...] = ()  # of the fields that `ToolOptions` shows for it
    in_3d: bool | None = None  # whether it reaches across slices; None if it has no such switch of its own
    cuts_surface = False

    @property
    def unfinished(self) -> str:
        """What to do about work on show that `keep_work` would not apply; empty if there is none."""
        return ""

    @property
    def can_step_back(self) -> bool:
        """Whether it holds corners, scribbles or prompts. Undo takes those first."""
        return False

    @property
    def is_working(self) -> bool:
        """Whether `keep_work` would apply a result that is not on show yet."""
        return False

    def start(self) -> None:
        """Is called when the tool is chosen, and with each case after that."""

    def show_options(self) -> None:
        """Is called when `in_3d` has changed."""

    def cut_surface(self, screen_from_voxel: NDArray[Any], outline: NDArray[Any], outside: bool) -> None:
        """Takes an outline that was drawn in the 3D view, if the tool `cuts_surface`."""

    def press(self, pointer: Pointer) -> Drag | None:
        """Handles a button press, and returns the drag that it starts, if any."""
        return None

    def double_click(self, pointer: Pointer) -> Drag | None:
        return self.press(pointer)

    def paint(self, painter: QPainter, view: ToolView) -> None:
        """Draws over the finished picture."""

    def accept(self) -> None:
        """Completes unfinished work; bound to Enter."""

    def keep_work(self) -> None:
        """Applies a result that is on show, so that changing the tool or saving the case does not lose it."""

    def step_back(self) -> None:
        """Takes back the last corner or click; bound to Backspace."""

    def reset(self) -> bool:
        """Drops unfinished work, and says whether there was any."""
        return False


class ViewState(QObject):
    """What the linked views share: the scan, crosshair, cameras, windows, overlays and tool."""

    scan_changed = Signal()
    changed = Signal()  # anything that alters a view's picture
    voxels_changed = Signal(object)  # a Box of some overlay
    cursor_moved = Signal()
    channel_changed = Signal()
    window_changed = Signal(int)  # by the user, for this channel
    hovered = Signal(object)  # a Voxel, or None
    touched = Signal()  # the user did something in a view

    def __init__(self, parent: QObject, tool: Tool) -> None:
        super().__init__(parent)
        self.grid = Grid.from_spacing((1, 1, 1), (1, 1, 1))
        self.channels: Sequence[ShownChannel] = ()
        self.windows: list[Window] = []
        self.channel_index = 0
        self.fused_name = ""  # of the channel that is laid over the shown one in colour, from case to case
        self.fused_opacity = 0.6
        self.cursor: Voxel = (0, 0, 0)
        self.cameras = dict.fromkeys(PLANES, Camera())
        self.active_plane = AXIAL  # the one last under the pointer; keys act on it
        self.overlays: tuple[Overlay, ...] = ()
        self.overlays_shown = True
        self.crosshair_shown = True
        self.window_key_held = False
        self.tool = tool
        self._layers: dict[str, Sequence[Overlay]] = {}

    @property
    def is_one_slice(self) -> bool:
        return bool(self.channels) and min(self.grid.shape_ijk) == 1

    @property
    def channel(self) -> ShownChannel:
        return self.channels[self.channel_index]

    @property
    def fused_index(self) -> int | None:
        names = [channel.record.name for channel in self.channels]
        return names.index(self.fused_name) if self.fused_name in names else None

    @property
    def seen_channels(self) -> list[ShownChannel]:
        """The shown channel, and any other that is fused with it."""
        indices = dict.fromkeys((self.channel_index, self.fused_index))
        return [self.channels[index] for index in indices if index is not None]

    def fusion_over(self, channel_index: int) -> Fusion | None:
        if (index := self.fused_index) is None or index == channel_index:
            return None
        return Fusion(self.channels[index], self.windows[index], self.fused_opacity)

    def fuse(self, name: str, opacity: float | None = None) -> None:
        """Lays the channel of this name over the others in colour; none for an empty name."""
        self.fused_name, self.fused_opacity = name, opacity or self.fused_opacity
        self.changed.emit()

    def show_scan(
        self,
        grid: Grid,
        channels: Sequence[ShownChannel],
        cursor: Voxel,
        remembered: Mapping[str, SavedWindow],
    ) -> None:
        """Shows another scan. It drops every overlay, and stays on the channel of the same name."""
        shown_name = self.channels[self.channel_index].record.name if self.channels else None
        names = [channel.record.name for channel in channels]
        self.channel_index = names.index(shown_name) if shown_name in names else 0
        self.grid, self.channels, self.cursor = grid, channels, cursor
        self.windows = [channel.first_window(remembered.get(channel.window_key)) for channel in channels]
        self.cameras = dict.fromkeys(PLANES, Camera())
        self.active_plane = acquired_plane(grid)
        self._layers, self.overlays = {}, ()
        self.scan_changed.emit()
        self.changed.emit()

    def clear(self) -> None:
        self.show_scan(self.grid, (), self.cursor, {})

    def set_overlay(self, name: str, *overlays: Overlay) -> None:
        """Replaces the layer of this name; with no overlays, empties it. Later names lie on top."""
        self._layers[name] = overlays
        self.show_overlays(self.overlays_shown)

    def show_overlays(self, shown: bool) -> None:
        self.overlays_shown = shown
        self.overlays = tuple(each for layer in self._layers.values() for each in layer) if shown else ()
        self.changed.emit()

    def show_crosshair(self, shown: bool) -> None:
        self.crosshair_shown = shown
        self.changed.emit()

    def move_cursor(self, voxel: Voxel) -> None:
        shape = self.grid.shape_ijk
        voxel = tuple(min(max(index, 0), size - 1) for index, size in zip(voxel, shape, strict=True))
        if voxel != self.cursor:
            self.cursor = voxel
            self.cursor_moved.emit()
            self.changed.emit()

    def go_to_slice(self, plane: Plane, index: int) -> None:
        self.move_cursor((*self.cursor[: plane.normal], index, *self.cursor[plane.normal + 1 :]))

    def step_slice(self, plane: Plane, steps: int) -> None:
        self.go_to_slice(plane, self.cursor[plane.normal] + steps)

    def set_camera(self, plane: Plane, camera: Camera) -> None:
        self.cameras[plane] = camera
        self.changed.emit()

    def fit(self) -> None:
        """Resets every view's zoom and pan."""
        for plane in PLANES:
            self.set_camera(plane, Camera())

    def show_channel(self, index: int) -> None:
        if self.channels:
            self.channel_index = index % len(self.channels)
            self.channel_changed.emit()
            self.changed.emit()

    def set_window(self, channel_index: int, window: Window) -> None:
        self.windows[channel_index] = window
        self.window_changed.emit(channel_index)
        self.changed.emit()


def starting_voxel(mask: Labels, ignore_value: int | None = None) -> Voxel:
    """A labelled voxel in the middle of the most labelled slice, or else the middle of the scan."""

    def labelled_on(index: int) -> NDArray[Any]:
        plane = mask[:, :, index]
        return (plane != 0) & (plane != ignore_value) if ignore_value else plane

    counts = [np.count_nonzero(labelled_on(index)) for index in range(mask.shape[2])]
    index = int(np.argmax(counts))
    if not counts[index]:
        return tuple(size // 2 for size in mask.shape)
    labelled = np.argwhere(labelled_on(index))
    central = labelled[((labelled - labelled.mean(axis=0)) ** 2).sum(axis=1).argmin()]
    return (*central.tolist(), index)
