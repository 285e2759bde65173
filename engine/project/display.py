"""How a project's cases are shown, remembered from case to case and from day to day."""

from pathlib import Path
from typing import Self

from pydantic import Field

from engine.core import UserError
from engine.editing import Window
from engine.project.store import ProjectStore
from engine.storage import Frozen, Record


class SavedWindow(Frozen):
    """A display window as it is stored.

    MR intensities differ from scan to scan, so an MR window is kept relative to the automatic one.
    """

    width: float = Field(gt=0)
    level: float
    relative: bool

    @classmethod
    def of(cls, window: Window, reference: Window | None) -> Self:
        """The window to store: relative to `reference`, if one is given."""
        width, level = window.relative_to(reference) if reference else window
        return cls(width=width, level=level, relative=reference is not None)

    def on(self, automatic: Window) -> Window:
        """The window to show on a scan that has this automatic window."""
        window = Window(self.width, self.level)
        return window.scaled_to(automatic) if self.relative else window


class DisplaySettings(Record):
    """The viewer's preferences for one project."""

    windows: dict[str, SavedWindow] = Field(default_factory=dict)  # by modality and channel name
    presets: dict[str, SavedWindow] = Field(default_factory=dict)
    opacity: float = Field(default=0.3, ge=0, le=1)
    outline_only: bool = False
    surface_shown: bool = True
    brush_mm: float = Field(default=5, gt=0, le=1e4)
    hidden_labels: frozenset[int] = frozenset()
    locked_labels: frozenset[int] = frozenset()
    last_case_id: str = ""

    @classmethod
    def load(cls, project: ProjectStore) -> Self:
        """The project's settings.

        They are only preferences, so a missing or damaged file gives the defaults.
        """
        try:
            return cls.read(display_path(project))
        except UserError:
            return cls()

    def save(self, project: ProjectStore) -> None:
        self.write(display_path(project))


def display_path(project: ProjectStore) -> Path:
    return project.root / "display.json"
