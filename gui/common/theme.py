"""The one dark theme."""

from importlib.resources import files
from pathlib import Path
from string import Template

import qtawesome
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

BACKGROUND = "#15181d"
PANEL = "#1e222a"
RAISED = "#2a303b"
BORDER = "#38404d"
TEXT = "#e3e7ee"
MUTED = "#98a2b3"
DISABLED = "#5d6675"
ACCENT = "#4da3ff"
SELECTED = "#27507f"
GOOD = "#3ddc84"
WARNING = "#ffb547"
ERROR = "#ff6b6b"


def icon(name: str, colour: str = TEXT) -> QIcon:
    """A Material Design icon, by its name without prefix."""
    return qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=DISABLED)


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    role = QPalette.ColorRole
    palette = QPalette(QColor(RAISED), QColor(BACKGROUND))
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText), TEXT),
        ((role.Base, role.ToolTipBase), PANEL),
        ((role.AlternateBase,), BACKGROUND),
        ((role.Highlight,), SELECTED),
        ((role.Link, role.Accent), ACCENT),
        ((role.PlaceholderText,), MUTED),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(DISABLED))
    application.setPalette(palette)
    application.setStyleSheet(_stylesheet())


def _stylesheet() -> str:
    colours = {name: value for name, value in globals().items() if name.isupper()}
    template = Template((files("resources") / "style.qss").read_text(encoding="utf-8"))
    return template.substitute(colours, TICK=Path(str(files("resources") / "tick.svg")).as_posix())
