"""Turns strokes that are still in a journal into mask versions."""

from engine.errors import UserError
from engine.project.journal_file import Journal
from engine.project.project import Project
from engine.project.session import EditSession, is_being_edited, journal_folder, journal_path

RECOVERED_NAME = "Recovered strokes"
SNAPSHOT_NAME = "Saved during editing"


def settle_journals(project: Project) -> None:
    """Afterwards every stroke finished so far is in its case's latest version."""
    for path in sorted(journal_folder(project).glob("[!.]*.journal")):
        if found := Journal.read(path):
            case_id = found[0].header.case_id
            if project.has_case(case_id):
                settle_case(project, case_id)


def settle_case(project: Project, case_id: str) -> None:
    """A window that is editing the case is not disturbed: its later strokes make a later version."""
    if not journal_path(project, case_id).exists():
        return
    session = EditSession(project, case_id)
    seen_versions = len(session.case.versions)
    try:
        if is_being_edited(project, case_id):
            session.add_version(SNAPSHOT_NAME)
        elif session.has_unsaved_strokes:
            with session:
                session.save(RECOVERED_NAME)
    except UserError:
        # Losing the race to another process that saved the same strokes is no failure.
        if len(project.case(case_id).versions) == seen_versions:
            raise
