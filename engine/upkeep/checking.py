"""Verifies everything that a project stores, and restores what can be restored."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from engine.exchange.parallel import map_ahead
from engine.progress import Progress, no_progress
from engine.project.display import DisplaySettings, display_path
from engine.project.project import PROJECT_FILE, Project
from engine.project.records import ProjectInfo
from engine.project.session import journal_folder
from engine.studies.agreement import second_reader_folder
from engine.upkeep.case_damage import case_damage, journal_damage
from engine.upkeep.damage import Damage, read_or_none, set_aside, spare_damage
from engine.upkeep.study_damage import study_damage

# A restored record shows its masks, a restored mask its journal, and so on.
_ROUNDS = 4


def find_damage(project: Project, progress: Progress = no_progress) -> list[Damage]:
    """Reads every stored voxel."""
    searches = [
        *(partial(case_damage, project, folder) for folder in _folders(project.root / "cases")),
        *(partial(journal_damage, project, path) for path in journal_folder(project).glob("[!.]*.journal")),
        *(partial(study_damage, project, folder) for folder in _folders(project.root / "studies")),
    ]
    found = list(_own_damage(project))
    for done, damage in enumerate(map_ahead(lambda search: search(), searches), start=1):
        progress(done, len(searches), "Verifying the stored files")
        found += damage
    second = second_reader_folder(project)
    if any(second.glob(f"{PROJECT_FILE}*")):
        found += find_damage(Project(second), progress)
    return found


def restore_project(project: Project, progress: Progress = no_progress) -> tuple[list[Damage], list[Damage]]:
    """What was restored, and what is still damaged."""
    restored: list[Damage] = []
    found = find_damage(project, progress)
    for _ in range(_ROUNDS):
        before = len(restored)
        for damage in found:
            if damage.restore:
                progress(0, 0, "Restoring")
                damage.restore()
                restored.append(damage)
        if len(restored) == before:
            break
        found = find_damage(project, progress)
    return restored, found


def _own_damage(project: Project) -> Iterator[Damage]:
    path = project.root / PROJECT_FILE
    if read_or_none(lambda: ProjectInfo.read(path, verify=True)) is None:
        message = "The project's record, with its label names, is missing or damaged."
        remedy = "Copy the file back from a backup."
        yield spare_damage(project, path, message, ProjectInfo.read) or Damage(path, message, remedy)
    display = display_path(project)
    if display.exists() and read_or_none(lambda: DisplaySettings.read(display)) is None:
        remedy = "Goes back to the default settings."
        yield Damage(
            display, "The display settings are damaged.", remedy, partial(set_aside, project, display)
        )


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("[!.]*") if path.is_dir())
