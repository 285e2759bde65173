"""Edits to a case's stored mask that are made without the viewer, such as a clean-up."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.core import UserError
from engine.editing import CLEANUPS
from engine.project.display import DisplaySettings
from engine.project.project import Project
from engine.project.records import Case
from engine.project.session import EditSession


@contextmanager
def edit_stored_mask(project: Project, case_id: str, label: int | None = None) -> Iterator[EditSession]:
    """A claimed edit session that respects the viewer's locks. `label`, if given, must be open to change."""
    locked_labels = DisplaySettings.load(project).locked_labels
    values = [each.value for each in project.info.labels] or [1]
    if label is not None and label not in values:
        choices = ", ".join(map(str, values))
        raise UserError(f"has no label {label}. Choose from: {choices}.", path=project.root)
    if label in locked_labels:
        raise UserError(f"label {label} is locked. Unlock it in the viewer.", path=project.root)
    with EditSession(project, case_id) as session:
        session.save()  # strokes that a killed window left get a version of their own
        session.claim()
        session.editor.locked = locked_labels
        yield session


def clean_case(
    project: Project, case_id: str, operation: str, label: int | None = None, amount: float | None = None
) -> Case:
    """Cleans one label, or each in turn, and saves the result as a version."""
    cleanup = CLEANUPS[operation]
    name = cleanup.title
    if cleanup.amount:
        amount = cleanup.amount.default if amount is None else amount
        name += f" ({amount:g} {cleanup.amount.unit})"
    with edit_stored_mask(project, case_id, label) as session:
        editor = session.editor
        structures = [value for value in editor.voxels_by_label if value != project.info.ignore_value]
        for each in structures if label is None else [label]:
            if edit := cleanup.propose(editor.voxels, each, session.grid, amount or 0):
                editor.apply(edit)
        session.save(name)
        return session.case
