"""Checks the integrity of everything that a project stores, and repairs what it can."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from engine.core import Progress, no_progress, parallel_map
from engine.maintenance.case_integrity import check_case, check_journal
from engine.maintenance.repair import IntegrityIssue, read_or_none, repair_from_backup, set_aside
from engine.maintenance.study_integrity import check_study
from engine.project import PROJECT_FILE, DisplaySettings, Project, ProjectInfo, display_path, journal_folder
from engine.studies import second_reader_folder

# A restored record shows its masks, a restored mask its journal, and so on.
_ROUNDS = 4


def check_integrity(project: Project, progress: Progress = no_progress) -> list[IntegrityIssue]:
    """Every integrity issue of a project and of its second reader's. It reads every stored voxel."""
    searches = [
        *(partial(check_case, project, folder) for folder in _folders(project.root / "cases")),
        *(partial(check_journal, project, path) for path in journal_folder(project).glob("[!.]*.journal")),
        *(partial(check_study, project, folder) for folder in _folders(project.root / "studies")),
    ]
    found = list(_check_own_files(project))
    for done, issue in enumerate(parallel_map(lambda search: search(), searches), start=1):
        progress(done, len(searches), "Verifying the stored files")
        found += issue
    second = second_reader_folder(project)
    if any(second.glob(f"{PROJECT_FILE}*")):
        found += check_integrity(Project(second), progress)
    return found


def repair_project(
    project: Project, progress: Progress = no_progress
) -> tuple[list[IntegrityIssue], list[IntegrityIssue]]:
    """Repairs what it can. Gives the issues that were repaired, and those that remain."""
    restored: list[IntegrityIssue] = []
    found = check_integrity(project, progress)
    for _ in range(_ROUNDS):
        before = len(restored)
        for issue in found:
            if issue.restore:
                progress(0, 0, "Restoring")
                issue.restore()
                restored.append(issue)
        if len(restored) == before:
            break
        found = check_integrity(project, progress)
    return restored, found


def _check_own_files(project: Project) -> Iterator[IntegrityIssue]:
    path = project.root / PROJECT_FILE
    if read_or_none(lambda: ProjectInfo.read(path, verify=True)) is None:
        message = "The project's record, with its label names, is missing or damaged."
        remedy = "Copy the file back from a backup."
        yield repair_from_backup(project, path, message, ProjectInfo.read) or IntegrityIssue(
            path, message, remedy
        )
    display = display_path(project)
    if display.exists() and read_or_none(lambda: DisplaySettings.read(display)) is None:
        remedy = "Goes back to the default settings."
        yield IntegrityIssue(
            display, "The display settings are damaged.", remedy, partial(set_aside, project, display)
        )


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("[!.]*") if path.is_dir())
