"""Finds damage in a case's record, scans, mask versions and journal."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from engine.project.journal_file import Journal
from engine.project.journals import settle_case
from engine.project.mending import mask_is_sound, mend_masks, scan_is_sound
from engine.project.project import CASE_FILE, Project, read_case
from engine.project.records import Case, MaskVersion
from engine.project.session import EditSession, is_being_edited, journal_path
from engine.storage.records import spare_path
from engine.upkeep.damage import ASIDE_FOLDER, Damage, read_or_none, set_aside, spare_damage


def case_damage(project: Project, folder: Path) -> list[Damage]:
    path = folder / CASE_FILE
    if not path.exists() and not spare_path(path).exists() and len(list(folder.glob("mask-*"))) < 2:
        return []  # an import was stopped here; the next one takes the folder over
    case = read_or_none(lambda: read_case(path, verify=True))
    if case is None:
        message = f"{folder.name}: this case's record is missing or damaged."
        remedy = f"Moves the case to the folder {ASIDE_FOLDER}. Import its scan again, with its last mask."
        return [
            spare_damage(project, path, message, read_case)
            or Damage(path, message, remedy, partial(set_aside, project, folder))
        ]
    scans = [
        Damage(
            project.scan_path(case.id, index),
            f"{case.id}: its scan ({channel.name}) is missing or damaged.",
            "Import the same scan again, which keeps its masks, or copy the file back from a backup.",
        )
        for index, channel in enumerate(case.channels)
        if not scan_is_sound(project, case, index)
    ]
    return [*scans, *_mask_damage(project, case)]


def journal_damage(project: Project, path: Path) -> list[Damage]:
    found = read_or_none(lambda: Journal.read(path))
    case_id = found[0].header.case_id if found else ""
    if not path.exists() or is_being_edited(project, case_id):
        return []
    if found and journal_path(project, case_id) == path:
        case = read_or_none(lambda: project.case(case_id))
        base = case and case.versions[: found[0].header.base_version or 0][-1:]
        if case is None or (base and not base[0].lost and not mask_is_sound(project, case, base[0])):
            return []  # the strokes wait for their case to be restored
        if read_or_none(lambda: EditSession(project, case_id)):
            message = f"{case_id}: some of its unsaved strokes cannot be read."
            remedy = "Saves the strokes before them as a mask version."
            damage = Damage(path, message, remedy, partial(settle_case, project, case_id))
            return [damage] if found[0].has_unreadable_strokes() else []
    remedy = "Sets them aside; the case keeps its last saved mask."
    return [
        Damage(path, "A case's unsaved strokes cannot be read.", remedy, partial(set_aside, project, path))
    ]


def _mask_damage(project: Project, case: Case) -> Iterator[Damage]:
    kept = [version for version in case.versions if not version.lost]
    sound = [version for version in kept if mask_is_sound(project, case, version)]
    for version in kept:
        if version in sound:
            continue
        path = project.mask_path(case.id, version.number)
        damage = partial(
            Damage, path, f"{case.id}: version {version.number} of its mask is missing or damaged."
        )
        give_up = partial(_give_up, project, case.id, version, sound[-1] if sound else None)
        if twin := next((each for each in sound if each.digest == version.digest), None):
            yield damage(
                f"Copies version {twin.number}, which is the same.", partial(_copy, project, case, twin)
            )
        elif version is not case.mask:
            yield damage("Gives this old version up; the current mask stays.", give_up)
        elif sound:
            yield damage(f"Falls back to version {sound[-1].number}, and flags the case for review.", give_up)
        elif version.origin == "imported":
            yield damage("Import the same mask again, or copy the file back from a backup.")
        else:
            yield damage("No version is left: empties the mask and excludes the case.", give_up)


def _copy(project: Project, case: Case, twin: MaskVersion) -> None:
    mend_masks(project, case, project.load_mask(case, twin.number).voxels, twin.digest)


def _give_up(project: Project, case_id: str, lost: MaskVersion, fallback: MaskVersion | None) -> None:
    """The state changes first, so that an approval never passes to an older mask."""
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
