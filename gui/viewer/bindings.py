"""The one table of keys. Actions, tooltips and the shortcut sheet are all made from it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from engine.editing import CT_PRESETS
from gui.common.theme import icon

WINDOW_KEY = Qt.Key.Key_W


class Binding(NamedTuple):
    """One command of the viewer: the name of its handler, its text, its keys and its icon."""

    name: str
    text: str
    keys: tuple[str, ...]
    icon: str = ""
    switch: bool = False  # on or off; its handler is told which
    repeats: bool = False  # while the key is held

    @property
    def keys_text(self) -> str:
        native = QKeySequence.SequenceFormat.NativeText
        return "  or  ".join(QKeySequence(key).toString(native) for key in self.keys)


TOOLS = (
    Binding("navigate", "Navigate", ("1",), "crosshairs", switch=True),
    Binding("window", "Window and level", ("2",), "contrast-circle", switch=True),
    Binding("polygon", "Polygon", ("3",), "vector-polygon", switch=True),
    Binding("brush", "Brush", ("4",), "brush", switch=True),
    Binding("fill", "Fill", ("5",), "format-color-fill", switch=True),
    Binding("eraser", "Eraser", ("6",), "eraser", switch=True),
    Binding("smart", "Intensity-aware brush", ("7",), "auto-fix", switch=True),
    Binding("lasso", "Lasso", ("8",), "lasso", switch=True),
    Binding("island", "Relabel or delete an island", ("9",), "selection-ellipse-remove", switch=True),
    Binding("click", "Outline or correct by clicks", ("0",), "cursor-default-click-outline", switch=True),
    Binding("box", "Outline from a box", ("J",), "vector-square", switch=True),
    Binding("threshold", "Threshold", ("Shift+T",), "chart-histogram", switch=True),
    Binding("grow_region", "Region growing", ("Shift+G",), "water-plus-outline", switch=True),
    Binding("grow_seeds", "Grow from seeds", ("Shift+S",), "sprout", switch=True),
    Binding("scissors", "Scissors", ("Shift+X",), "content-cut", switch=True),
    Binding("ruler", "Ruler", ("Shift+R",), "ruler", switch=True),
    Binding("statistics", "Statistics of an area", ("Shift+M",), "sigma", switch=True),
    Binding("region", "Accept a region of the draft", ("E",), switch=True),
)

BINDINGS = {
    "Tools": (*TOOLS, Binding("cancel", "Cancel, then navigate", ("Esc",))),
    "Editing": (
        Binding("undo", "Undo", ("Ctrl+Z",), "undo", repeats=True),
        Binding("redo", "Redo", ("Ctrl+Shift+Z", "Ctrl+Y"), "redo", repeats=True),
        Binding("larger", "Larger brush", ("+", "="), repeats=True),
        Binding("smaller", "Smaller brush", ("-",), repeats=True),
        Binding("ball", "Work in 3D, not on one slice", ("B",), switch=True),
        Binding("in_range", "Paint only within a range", ("Shift+I",), switch=True),
        Binding("accept", "Apply the outline or preview", ("Return", "Enter")),
        Binding("step_back", "Remove the last corner or click", ("Backspace",), repeats=True),
        Binding("next_label", "Next label", (".",)),
        Binding("previous_label", "Previous label", (",",)),
        Binding("interpolate", "Interpolate between slices", ("I",), "layers-triple-outline"),
        Binding("copy_previous", "Copy from the previous slice", ("C",), "arrow-collapse-up"),
        Binding("copy_next", "Copy from the next slice", ("Shift+C",), "arrow-collapse-down"),
        Binding("toggle_drawn", "Mark this slice as drawn or not drawn", ("Y",), "texture-box"),
        Binding("empty_undrawn", "Mark the empty slices as not drawn", ("Shift+Y",)),
        Binding("all_drawn", "Mark every slice as drawn", ("Ctrl+Shift+Y",)),
    ),
    "View": (
        Binding("next_slice", "Next slice", ("PgUp", "Up", "Right"), repeats=True),
        Binding("previous_slice", "Previous slice", ("PgDown", "Down", "Left"), repeats=True),
        Binding("zoom_in", "Zoom in", ("Ctrl+Up",), repeats=True),
        Binding("zoom_out", "Zoom out", ("Ctrl+Down",), repeats=True),
        Binding("fit", "Fit the views", ("R", "Ctrl+F"), "fit-to-screen-outline"),
        Binding("maximise", "Maximise or restore a view", ("M",)),
        Binding("next_channel", "Next channel", ("]",)),
        Binding("previous_channel", "Previous channel", ("[",)),
        Binding("side_by_side", "Channels side by side", ("V",), "view-column-outline", switch=True),
        Binding("fuse", "Fuse the next channel in colour", ("F",)),
        Binding("label_statistics", "Statistics of each label", ("Ctrl+Shift+M",)),
        Binding("surface", "3D view", ("T",), "cube-outline", switch=True),
        Binding("hide_crosshair", "Hide the crosshair", ("X",), "crosshairs-off", switch=True),
    ),
    "Mask and window": (
        Binding("hide_mask", "Hide the mask", ("S", "G"), "eye-off-outline", switch=True),
        Binding("outline", "Outline only", ("O",), "circle-outline", switch=True),
        Binding("fainter", "Fainter mask", ("A",), repeats=True),
        Binding("stronger", "Stronger mask", ("D",), repeats=True),
        Binding("automatic_window", "Automatic window", ("Ctrl+J",)),
        *(Binding(name, f"CT {name.lower()}", (f"Alt+{key}",)) for key, name in enumerate(CT_PRESETS, 1)),
    ),
    "Drafts": (
        Binding("draft", "Show the model's draft", ("H",), "robot-outline", switch=True),
        Binding("unsure", "Show where the model is unsure", ("U",), "blur", switch=True),
        Binding("accept_all", "Accept the whole draft", ("Ctrl+Return", "Ctrl+Enter")),
        Binding("accept_label", "Accept this label", ("L",)),
        Binding("accept_slice", "Accept this slice", ("K",)),
    ),
    "Cases": (
        Binding("next_case", "Next case", ("N",), "chevron-right"),
        Binding("previous_case", "Previous case", ("P",), "chevron-left"),
        Binding("approve", "Approve and go to the next", ("Ctrl+Shift+A",), "check"),
        Binding("flag", "Flag this case", ("Ctrl+Shift+F",)),
        Binding("name_version", "Name a version", ("Ctrl+S",), "tag-outline"),
        Binding("preprocessing", "Inspect brain preprocessing", ("Ctrl+B",), "brain"),
        Binding("shortcuts", "Keys and gestures", ("?", "F1"), "keyboard-outline"),
    ),
}

NEED_SLICES = (
    "ball",
    "interpolate",
    "copy_previous",
    "copy_next",
    "empty_undrawn",
    "surface",
    "preprocessing",
)

GESTURES = (
    ("Paint, erase", "Left, right button"),
    ("Change slice", "Wheel"),
    ("Zoom", "Ctrl+wheel"),
    ("Brush size", "Shift+wheel"),
    ("Move the crosshair", "Shift+move"),
    ("Pan", "Middle or Alt+drag"),
    ("Window and level", f"Hold {QKeySequence(WINDOW_KEY).toString()}, drag"),
    ("The fused channel's window", f"Hold {QKeySequence(WINDOW_KEY).toString()}, right-drag"),
    ("Box or scribble, when prompting", "Drag, Ctrl+drag"),
    ("Maximise, when navigating", "Double-click"),
)


def make_actions(owner: QWidget, handlers: Mapping[str, Callable[..., object]]) -> dict[str, QAction]:
    """An action for each binding, by name. Their keys work only while `owner` is visible and enabled."""
    return {
        binding.name: _action(owner, binding, handlers[binding.name])
        for group in BINDINGS.values()
        for binding in group
    }


def _action(owner: QWidget, binding: Binding, handler: Callable[..., object]) -> QAction:
    action = QAction(binding.text, owner, checkable=binding.switch, autoRepeat=binding.repeats)
    action.setShortcuts([QKeySequence(key) for key in binding.keys])
    action.setToolTip(f"{binding.text}  ({binding.keys_text})")
    if binding.icon:
        action.setIcon(icon(binding.icon))
    action.triggered.connect(lambda on: handler(on) if binding.switch else handler())
    owner.addAction(action)
    return action
