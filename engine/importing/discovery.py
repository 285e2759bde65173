"""Proposes how the files that a user drops pair up, from their names, headers and a few samples."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.core import Notice, Progress, UserError, no_progress
from engine.imaging import COLOUR_CHANNELS, Source, find_sources
from engine.importing.channel_order import ask_of_ct_beside_mr, check_channel_order
from engine.importing.channels import is_numbered, settle_channels
from engine.importing.deidentification import personal_ids
from engine.importing.file_names import folder_role, key_of
from engine.importing.layouts.bids import bids_entries, is_bids, is_derived
from engine.importing.layouts.descriptions import read_descriptions
from engine.importing.layouts.dicom import dicom_cases, dicom_mask_entries, is_dicom, patient_in_header
from engine.importing.layouts.files import Found, Group, scans_and_masks
from engine.importing.layouts.manifest import Manifest, read_manifest
from engine.importing.layouts.named_masks import pair_masks, settle_numbered_masks
from engine.importing.layouts.named_scans import false_channel_words, group_scans
from engine.importing.layouts.organ_names import ask_of_organs_in_ids
from engine.importing.layouts.pictures import settle_colour, volumes_or_pictures
from engine.importing.layouts.published import as_published
from engine.importing.layouts.side_files import TABLE_SUFFIXES, list_side_files, tables_around, unread_files
from engine.importing.layouts.spaces import leave_out_masks_in_other_spaces
from engine.importing.layouts.unmarked_masks import (
    ask_of_numbered_channels,
    ask_of_unmarked_masks,
    find_unmarked_masks,
    named_for_a_model,
)
from engine.importing.patient_names import join_renamed_visits, read_patients
from engine.importing.patient_tables import (
    ask_of_column,
    read_patient_table,
    use_found_tables,
    use_patient_table,
)
from engine.importing.proposal import LONE_CHANNEL, ImportProposal, id_key
from engine.importing.provenance import read_provenance
from engine.importing.reader_questions import ask_of_readers
from engine.importing.readers import find_readers
from engine.project import PROJECT_FILE, Case, Project, usual_channels

_LISTS_NO_FILES = (
    "lists no files. A manifest needs a column 'image', or one a channel, and may have 'case', 'mask' and "
    "'patient'. A table of cases and patients goes with a folder of scans, or under --patients."
)


def propose(
    paths: Sequence[Path],
    project: Project | None = None,
    channels: Sequence[str] = (),
    progress: Progress = no_progress,
) -> ImportProposal:
    """Finds the scans and masks at `paths`, and proposes the cases that they form.

    Channels are named as the project's are, or as `channels` (a model's), wherever they can be. For a model,
    patients do not matter and no question is left open.
    """
    known = project.cases() if project else []
    proposal = ImportProposal(known_ids={id_key(case.id): case.id for case in known})
    expected = tuple(channels) or usual_channels(known)
    paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    tables = {
        path: read_manifest(path, progress)
        for path in paths
        if path.suffix.lower() in TABLE_SUFFIXES and path.is_file()
    }
    roots = [path for path in paths if path not in tables]
    if tables and not (roots or any(tables.values()) or known):
        raise UserError(_LISTS_NO_FILES, path=next(iter(tables)))
    found = _find(roots, proposal, progress)
    side_files = list_side_files(roots, found, proposal.problems)
    manifests = [each for each in tables.values() if each and not _only_names_patients(each, found)]
    listed = {entry.source for manifest in manifests for entry in manifest.entries}
    found = [each for each in found if each.source not in listed]
    read_descriptions(proposal, _described_folders([*found, *_listed_files(manifests)]))
    is_described = bool(proposal.channels_by_number)
    labels = [label.name for label in project.info.labels] if project else []
    groups, unmarked = _pair(proposal, found, manifests, known, labels, expected)

    settle_colour(proposal, expected)
    numbered = [entry for entry in proposal.entries if entry.role == "scan" and is_numbered(entry.name)]
    settle_channels(proposal, expected)
    if not is_described:
        check_channel_order(proposal, numbered, project)
    proposal.cautions += unread_files(side_files, any(entry.role == "mask" for entry in proposal.entries))
    if not channels:
        ask_of_unmarked_masks(proposal, unmarked)
        in_manifests = [entry for manifest in manifests for entry in manifest.entries]
        ask_of_readers(proposal, in_manifests, labels)
        ask_of_organs_in_ids(proposal, in_manifests)
        if not expected:
            ask_of_numbered_channels(proposal, numbered if not manifests else [])
            ask_of_ct_beside_mr(proposal, in_manifests)
        _settle_patients(proposal, groups, manifests, known)
        if not any(manifest.has_patients for manifest in manifests):
            use_found_tables(proposal, tables_around(proposal, side_files, paths, tables))
        for path in (path for path, manifest in tables.items() if manifest not in manifests):
            use_patient_table(proposal, read_patient_table(path, proposal))
        proposal.cautions += personal_ids([g.id for g in groups if id_key(g.id) not in proposal.known_ids])
    else:
        proposal.questions.clear()
    proposal.entries.sort(key=lambda entry: (not entry.case_id, entry.case_id, entry.role != "scan"))
    return proposal


def _pair(
    proposal: ImportProposal,
    found: Sequence[Found],
    manifests: Sequence[Manifest],
    known: Sequence[Case],
    labels: Sequence[str],
    expected: Sequence[str],
) -> tuple[list[Group], dict[Source, str]]:
    """Fills in the entries. Gives the cases' groups, and the masks that may not be a case's own."""
    files = [each.source for each in (*found, *_listed_files(manifests)) if each.source.role != "scan"]
    own_masks = read_provenance({source.path: source.name for source in files})
    found = [
        replace(f, source=replace(f.source, role="mask")) if f.source.path in own_masks else f for f in found
    ]
    found, skipped = as_published(found)
    found, strays = volumes_or_pictures(found)
    proposal.cautions += strays
    dicom = [each for each in found if is_dicom(each)]
    bids = [each for each in found if not is_dicom(each) and is_bids(each)]
    others = [each for each in found if not is_dicom(each) and not is_bids(each)]

    channels = proposal.channels_by_number or expected
    if tuple(channels) == COLOUR_CHANNELS:  # one file holds all three
        channels = (LONE_CHANNEL,)
    scans, masks = scans_and_masks(others)
    if false_channels := false_channel_words(scans, masks, channels):
        scans, masks = scans_and_masks(others, false_channels)
    unmarked = find_unmarked_masks(scans, channels, has_other_scans=bool(dicom or known))
    masks += [scan for scan in scans if scan in unmarked]
    scans = [scan for scan in scans if scan not in unmarked]
    raw_bids = scans_and_masks(each for each in bids if not is_derived(each))[0]
    unmarked |= find_unmarked_masks(raw_bids, channels, has_other_scans=False)
    doubtful = {file.source: word for file, word in unmarked.items()}
    listed = [group for manifest in manifests for group in manifest.groups]
    groups = [*dicom_cases(dicom, known), *group_scans(scans, masks, channels), *listed]
    _make_ids_unique(groups)
    for group in groups:
        group.id = proposal.spelled(group.id)
        for entry in group.scans:
            entry.case_id, entry.patient = group.id, group.patient
    in_project = [Group(case.id, keys={key_of(case.id)}) for case in known]
    proposal.entries += [
        *(entry for group in groups[: len(groups) - len(listed)] for entry in group.scans),
        *bids_entries(bids, doubtful),
        *pair_masks(masks, groups, in_project, labels),
        *dicom_mask_entries([each.source for each in dicom if each.source.role == "mask"], groups, known),
        *skipped,
    ]
    leave_out_masks_in_other_spaces(proposal.cases()[0])
    find_readers(proposal.entries)
    settle_numbered_masks(proposal)
    doubtful |= named_for_a_model(proposal.entries)
    for manifest in manifests:  # what one lists is taken as it stands
        proposal.entries += manifest.entries
        proposal.problems += manifest.problems
    for entry in proposal.entries:
        entry.case_id = proposal.spelled(entry.case_id)
        entry.provenance = own_masks.get(entry.source.path, entry.provenance)
    return groups, doubtful


def _settle_patients(
    proposal: ImportProposal, groups: Sequence[Group], manifests: Sequence[Manifest], known: Sequence[Case]
) -> None:
    """Gives each case the patient that its manifest, else its DICOM header, else its name says."""
    listed = {group for manifest in manifests if manifest.has_patients for group in manifest.groups}
    proposal.listed_patients |= {group.id: group.patient for group in listed if group.patient}
    unlisted = [group for group in groups if group not in listed]
    read_patients(proposal, [group for group in unlisted if not group.scans[0].source.patient_key], known)
    join_renamed_visits([group for group in unlisted if group.scans[0].source.patient_key])
    for group in groups:
        for entry in group.scans:
            entry.patient = entry.patient or patient_in_header(entry.source)
    for manifest in (manifest for manifest in manifests if manifest.doubtful_cells):
        cells = {group.id: cell for group, cell in manifest.doubtful_cells.items()}
        ask_of_column(proposal, manifest.path, manifest.doubtful_title, cells)


def _only_names_patients(table: Manifest, found: Sequence[Found]) -> bool:
    """Whether a table that names files merely gives the patients of scans that were chosen with it."""
    sources = {each.source for each in found}
    adds_files = any(
        entry.role != "scan" or entry.name or entry.source not in sources for entry in table.entries
    )
    return bool(found) and table.has_patients and not adds_files


def _listed_files(manifests: Sequence[Manifest]) -> list[Found]:
    """The manifests' files, as if the folder that holds them all had been chosen."""
    sources = [entry.source for manifest in manifests for entry in manifest.entries]
    folders = {source.path.parent for source in sources}
    on_one_drive = len({folder.anchor for folder in folders}) == 1
    root = Path(os.path.commonpath(folders)) if on_one_drive else None
    return [Found(source, root or source.path.parent) for source in sources]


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
    for each in filter(is_bids, found):  # a dseg.tsv holds for every file below it
        folders |= set(each.source.path.parents[: len(each.source.path.parts) - len(each.root.parts)])
    return sorted(folders)


def _make_ids_unique(groups: Sequence[Group]) -> None:
    """Makes the case ids unique: namesakes get the nearest folder that tells them apart."""
    by_id: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        by_id[id_key(group.id)].append(group)
    taken = set(by_id)
    for namesakes in (same for same in by_id.values() if len(same) > 1):
        paths = [group.scans[0].source.path.parent.parts[::-1] for group in namesakes]
        folders = next((parts for parts in zip(*paths, strict=False) if len(set(parts)) > 1), None)
        for index, group in enumerate(namesakes):
            base = f"{folders[index]}_{group.id}" if folders and not group.scans[0].source.files else group.id
            group.id, number = base, 1
            while id_key(group.id) in taken and (index or number > 1 or folders):
                number += 1
                group.id = f"{base}_{number}"
            taken.add(id_key(group.id))
