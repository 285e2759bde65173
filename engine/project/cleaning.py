"""Applies a clean-up to a case's stored mask."""

from engine.core import UserError
from engine.editing import CLEANUPS
from engine.project.display import DisplaySettings
from engine.project.project import Project
from engine.project.records import Case
from engine.project.session import EditSession


def clean_case(
    project: Project, case_id: str, operation: str, label: int | None = None, amount: float | None = None
) -> Case:
    """Cleans one label, or each in turn, and saves the result as a version."""
    cleanup = CLEANUPS[operation]
    locked_labels = DisplaySettings.load(project).locked_labels
    if label is not None and label not in (known.value for known in project.info.labels):
        raise UserError(
            f"has no label {label}. `segladder cases` shows the labels in use.", path=project.root
        )
    if label in locked_labels:
        raise UserError(f"label {label} is locked. Unlock it in the viewer.", path=project.root)
    name = cleanup.title
    if cleanup.amount:
        amount = cleanup.amount.default if amount is None else amount
        name += f" ({amount:g} {cleanup.amount.unit})"
    with EditSession(project, case_id) as session:
        session.save()  # strokes that a killed window left get a version of their own
        session.claim()
        editor = session.editor
        editor.locked = locked_labels
        for each in editor.voxels_by_label if label is None else [label]:
            if edit := cleanup.propose(editor.voxels, each, session.grid, amount or 0):
                editor.apply(edit)
        session.save(name)
        return session.case
