"""The tools and gestures that only move the view."""

import math

from PySide6.QtCore import Qt

from engine.editing import Window
from gui.viewer.views.state import Drag, Pointer, Tool

_DRAG_PX_PER_DOUBLING = 150
_NARROWEST_WINDOW = 1e-4  # of the automatic one


class NavigateTool(Tool):
    """Moves the crosshair, zooms, and maximises a view."""

    hint = "Drag the crosshair, right-drag to zoom, double-click to maximise"

    def press(self, pointer: Pointer) -> Drag:
        if pointer.right_button:
            return zoom_drag(pointer)
        state = pointer.view.state
        state.move_cursor(pointer.voxel)
        return Drag(lambda moved: state.move_cursor(moved.voxel))

    def double_click(self, pointer: Pointer) -> None:
        pointer.view.maximise_requested.emit()


class WindowTool(Tool):
    """Sets the window's width and level by dragging."""

    hint = "Drag sideways for the width, up and down for the level"
    cursor = Qt.CursorShape.SizeAllCursor

    def press(self, pointer: Pointer) -> Drag:
        return (
            zoom_drag(pointer) if pointer.right_button else window_drag(pointer, pointer.view.channel_index)
        )


def pan_drag(start: Pointer) -> Drag:
    view = start.view
    camera = view.state.cameras[view.plane]

    def move(pointer: Pointer) -> None:
        shift_mm = (pointer.position - start.position) / view.projection.pixels_per_mm
        view.state.set_camera(view.plane, camera.panned(shift_mm))

    return Drag(move)


def zoom_drag(start: Pointer) -> Drag:
    view = start.view
    zoom = view.state.cameras[view.plane].zoom

    def move(pointer: Pointer) -> None:
        rise_px = start.position.y() - pointer.position.y()
        view.zoom_to(zoom * math.exp2(rise_px / _DRAG_PX_PER_DOUBLING), start.position)

    return Drag(move)


def window_drag(start: Pointer, channel_index: int) -> Drag:
    state = start.view.state
    width, level = state.windows[channel_index]
    narrowest = state.channels[channel_index].automatic.width * _NARROWEST_WINDOW

    def move(pointer: Pointer) -> None:
        shift = (pointer.position - start.position) / _DRAG_PX_PER_DOUBLING
        window = Window(max(width * math.exp2(shift.x()), narrowest), level + shift.y() * width / 2)
        state.set_window(channel_index, window)

    return Drag(move)
