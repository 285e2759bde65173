"""Checks the integrity of a case's record, scans, mask versions, readings and journal."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from engine.maintenance.repair import (
    ASIDE_FOLDER,
    IntegrityIssue,
    read_or_none,
    repair_from_backup,
    set_aside,
)
from engine.project import (
    CASE_FILE,
    Case,
    EditSession,
    Journal,
    MaskVersion,
    Project,
    damaged_readings,
    drop_readings,
    is_being_edited,
    journal_path,
    mask_is_intact,
    read_case,
    repair_masks,
    scan_is_intact,
    settle_case,
)
from engine.storage import backup_path


def check_case(project: Project, folder: Path) -> list[IntegrityIssue]:
    """The integrity issues of one case's record, scans, mask versions and readings."""
    path = folder / CASE_FILE
    if not path.exists() and not backup_path(path).exists() and len(list(folder.glob("mask-*"))) < 2:
        return []  # an import was stopped here; the next one takes the folder over
    case = read_or_none(lambda: read_case(path, verify=True))
    if case is None:
        message = f"{folder.name}: this case's record is missing or damaged."
        remedy = f"Moves the case to the folder {ASIDE_FOLDER}. Import its scan again, with its last mask."
        return [
            repair_from_backup(project, path, message, read_case)
            or IntegrityIssue(path, message, remedy, partial(set_aside, project, folder))
        ]
    scans = [
        IntegrityIssue(
            project.scan_path(case.id, index),
            f"{case.id}: its scan ({channel.name}) is missing or damaged.",
            "Import the same scan again, which keeps its masks, or copy the file back from a backup.",
        )
        for index, channel in enumerate(case.channels)
        if not scan_is_intact(project, case, index)
    ]
    return [*scans, *_check_masks(project, case), *_check_readings(project, case.id)]


def check_journal(project: Project, path: Path) -> list[IntegrityIssue]:
    """The integrity issue, if any, of one journal of unsaved strokes."""
    found = read_or_none(lambda: Journal.read(path))
    case_id = found[0].header.case_id if found else ""
    if not path.exists() or is_being_edited(project, case_id):
        return []
    if found and journal_path(project, case_id) == path:
        case = read_or_none(lambda: project.case(case_id)) if read_or_none(lambda: project.info) else None
        base = case and case.versions[: found[0].header.base_version or 0][-1:]
        if case is None or (base and not base[0].lost and not mask_is_intact(project, case, base[0])):
            return []  # the strokes wait for their case, or the project's record, to be restored
        if read_or_none(lambda: EditSession(project, case_id)):
            message = f"{case_id}: some of its unsaved strokes cannot be read."
            remedy = "Saves the strokes before them as a mask version."
            issue = IntegrityIssue(path, message, remedy, partial(settle_case, project, case_id))
            return [issue] if found[0].has_unreadable_strokes() else []
    remedy = "Sets them aside; the case keeps its last saved mask."
    return [
        IntegrityIssue(
            path, "A case's unsaved strokes cannot be read.", remedy, partial(set_aside, project, path)
        )
    ]


def _check_masks(project: Project, case: Case) -> Iterator[IntegrityIssue]:
    kept = [version for version in case.versions if not version.lost]
    intact = [version for version in kept if mask_is_intact(project, case, version)]
    for version in kept:
        if version in intact:
            continue
        path = project.mask_path(case.id, version.number)
        issue = partial(
            IntegrityIssue, path, f"{case.id}: version {version.number} of its mask is missing or damaged."
        )
        give_up = partial(_give_up, project, case.id, version, intact[-1] if intact else None)
        if twin := next((each for each in intact if each.digest == version.digest), None):
            yield issue(
                f"Copies version {twin.number}, which is the same.", partial(_copy, project, case, twin)
            )
        elif version is not case.mask:
            yield issue("Gives this old version up; the current mask stays.", give_up)
        elif intact:
            yield issue(f"Falls back to version {intact[-1].number}, and flags the case for review.", give_up)
        elif version.origin == "imported":
            yield issue("Import the same mask again, or copy the file back from a backup.")
        else:
            yield issue("No version is left: empties the mask and excludes the case.", give_up)


def _check_readings(project: Project, case_id: str) -> Iterator[IntegrityIssue]:
    def give_up(path: Path, is_record: bool) -> None:
        if not is_record:
            drop_readings(project, case_id, path)
        set_aside(project, path)

    for path, reader in damaged_readings(project, case_id).items():
        what = "the record of its readings" if reader is None else f"the reading '{reader}'"
        yield IntegrityIssue(
            path,
            f"{case_id}: {what} is missing or damaged.",
            "Gives it up; the mask that counts stays. Import the readers' masks again to get it back.",
            partial(give_up, path, reader is None),
        )


def _copy(project: Project, case: Case, twin: MaskVersion) -> None:
    repair_masks(project, case, project.load_mask(case, twin.number).voxels, twin.digest)


def _give_up(project: Project, case_id: str, lost: MaskVersion, fallback: MaskVersion | None) -> None:
    """Marks a damaged version as lost. If it is the current one, the fallback or an empty mask follows it.

    The state changes first, so that an approval never passes to an older mask.
    """
    case = project.case(case_id)
    if lost.number == len(case.versions):
        state = "flagged" if fallback and case.state != "excluded" else "excluded"
        project.update_case(case_id, lambda now: now.model_copy(update={"state": state}))
        if fallback:
            voxels = project.load_mask(case, fallback.number).voxels
            name = f"Version {fallback.number}, after damage"
            project.save_mask(case_id, voxels, fallback.origin, lost.number, name)
        else:
            empty = np.zeros(case.grid.shape_ijk, np.uint8)
            project.save_mask(case_id, empty, "edited", lost.number, "Emptied after damage")

    def mark_lost(now: Case) -> Case:
        versions = (
            each.model_copy(update={"lost": True}) if each.number == lost.number else each
            for each in now.versions
        )
        return now.model_copy(update={"versions": tuple(versions)})

    project.update_case(case_id, mark_lost)
    set_aside(project, project.mask_path(case_id, lost.number))
