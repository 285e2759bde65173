"""What the screens of one window share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from engine.imaging import Volume
from engine.project import Project


@dataclass(frozen=True, slots=True)
class CaseRequest:
    """Asks the viewer for a case of the project."""

    case_id: str
    worklist: tuple[str, ...] = ()  # the order that next and previous follow; by default, all cases
    # A second mask on the case's grid, outlined over its own mask. Called off the GUI thread.
    load_comparison: Callable[[], Volume] | None = None
    comparison_name: str = ""
    reviewing: bool = False  # each case opens at the place that the last review found suspect
    prompting: bool = False  # this case opens without a draft, and with the box tool chosen


class Workspace(QObject):
    """The open project, and the signals that screens talk through. They never hold each other."""

    cases_changed = Signal()  # cases were added or labels changed: read them all again
    cases_leaving = Signal(list)  # of ids: let go of these cases' files before this signal returns
    case_changed = Signal(str)  # one case's record changed
    case_requested = Signal(CaseRequest)
    case_shown = Signal(str)  # the viewer has moved to this case
    import_requested = Signal(list)  # of Path; empty means "ask"
    new_study_requested = Signal()
    study_requested = Signal(str)  # show this study on the Curve screen
    extend_study_requested = Signal(str)
    studies_changed = Signal()
    window_requested = Signal(Path)  # open this project in a window of its own
    # Whoever holds unsaved edits turns them into a mask version before this signal returns.
    save_requested = Signal()
    status_posted = Signal(str)

    def __init__(self, project: Project, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.project = project
