"""Proposes how the files that a user drops pair up, from their names and headers alone."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.core import Notice, Progress, UserError, no_progress
from engine.imaging import find_sources
from engine.importing.channels import settle_channels
from engine.importing.file_names import folder_role, key_of
from engine.importing.layouts.bids import bids_entries, is_bids
from engine.importing.layouts.descriptions import read_descriptions
from engine.importing.layouts.dicom import dicom_cases, dicom_mask_entries, is_dicom
from engine.importing.layouts.files import Found, Group, scans_and_masks
from engine.importing.layouts.manifest import TABLE_SUFFIXES, read_manifest
from engine.importing.layouts.named_masks import pair_masks
from engine.importing.layouts.named_scans import group_scans
from engine.importing.proposal import Entry, ImportProposal, id_key
from engine.importing.provenance import read_provenance
from engine.project import PROJECT_FILE, Project, usual_channels


def propose(
    paths: Sequence[Path],
    project: Project | None = None,
    channels: Sequence[str] = (),
    progress: Progress = no_progress,
) -> ImportProposal:
    """Finds the scans and masks at `paths`, and proposes the cases that they form.

    Channels are named as the project's are, or as `channels` (a model's), wherever they can be.
    """
    known = project.cases() if project else []
    proposal = ImportProposal(known_ids={id_key(case.id): case.id for case in known})
    expected = tuple(channels) or usual_channels(known)
    paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    manifests = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES and path.is_file()]
    found = _find([path for path in paths if path not in manifests], proposal, progress)
    read_descriptions(proposal, _described_folders(found))
    own_masks = read_provenance({f.source.path: f.source.name for f in found if f.source.role != "scan"})
    found = [
        replace(f, source=replace(f.source, role="mask")) if f.source.path in own_masks else f for f in found
    ]
    dicom = [each for each in found if is_dicom(each)]
    volumes = [each for each in found if not is_dicom(each)]

    groups = dicom_cases(dicom, known)
    scans, masks = scans_and_masks(each for each in volumes if not is_bids(each))
    groups += group_scans(scans, masks, proposal.channels_by_number or expected)
    for manifest in manifests:
        listed, problems = read_manifest(manifest, progress)
        groups += listed
        proposal.problems += problems
    _make_ids_unique(groups)
    proposal.entries += [
        *_entries(groups),
        *bids_entries([each for each in volumes if is_bids(each)]),
        *pair_masks(masks, groups, [Group(case.id, keys={key_of(case.id)}) for case in known]),
        *dicom_mask_entries([each.source for each in dicom if each.source.role == "mask"], groups, known),
    ]
    for entry in proposal.entries:
        entry.provenance = own_masks.get(entry.source.path, entry.provenance)
    settle_channels(proposal, expected)
    proposal.entries.sort(key=lambda entry: (not entry.case_id, entry.case_id, entry.role != "scan"))
    return proposal


def _find(paths: Sequence[Path], proposal: ImportProposal, progress: Progress) -> list[Found]:
    found: dict[tuple[Path, str | None, str], Found] = {}
    for path in paths:
        if not path.exists():
            raise UserError("does not exist. Check the name.", path=path)
        sources, problems = find_sources(path, progress)
        proposal.problems += problems
        if not sources and not problems:
            proposal.problems.append(
                Notice("nothing-found", "It holds no scans or masks in a known format.", str(path))
            )
        for source in sources:
            if not _inside_project(source.path):
                found.setdefault((source.path, source.series_uid, source.name), Found(source, path))
    return list(found.values())


def _inside_project(path: Path) -> bool:
    """Whether a file is one of a project's own.

    A project may be kept inside the folder that it was imported from.
    """
    return path.parent.parent.name == "cases" and (path.parents[2] / PROJECT_FILE).exists()


def _described_folders(found: Sequence[Found]) -> list[Path]:
    """The chosen folders, and those that hold `imagesTr`, `labels` and the like."""
    folders = {each.root for each in found if each.root != each.source.path}
    for folder in {each.source.path.parent for each in found}:
        if folder_role(folder.name)[0]:
            folders |= {folder, folder.parent}
    return sorted(folders)


def _make_ids_unique(groups: Sequence[Group]) -> None:
    """Makes the case ids unique: namesakes get the nearest folder that tells them apart."""
    by_id: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        by_id[group.id.casefold()].append(group)
    taken = set(by_id)
    for namesakes in (same for same in by_id.values() if len(same) > 1):
        paths = [group.scans[0].source.path.parent.parts[::-1] for group in namesakes]
        folders = next((parts for parts in zip(*paths, strict=False) if len(set(parts)) > 1), None)
        for index, group in enumerate(namesakes):
            base = f"{folders[index]}_{group.id}" if folders and not group.scans[0].source.files else group.id
            group.id, number = base, 1
            while group.id.casefold() in taken and (index or number > 1 or folders):
                number += 1
                group.id = f"{base}_{number}"
            taken.add(group.id.casefold())


def _entries(groups: Sequence[Group]) -> list[Entry]:
    for group in groups:
        for entry in group.scans:
            entry.case_id, entry.patient = group.id, group.patient
    return [entry for group in groups for entry in group.scans]
