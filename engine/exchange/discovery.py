"""Proposes how the files that a user drops pair up, from their names and headers alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from engine.errors import Problem, UserError
from engine.exchange.channels import settle_channels
from engine.exchange.layouts.bids import bids_entries, is_bids
from engine.exchange.layouts.descriptions import read_descriptions
from engine.exchange.layouts.files import Found, Group, scans_and_masks
from engine.exchange.layouts.named_masks import pair_masks
from engine.exchange.layouts.named_scans import group_scans
from engine.exchange.proposal import Entry, Proposal
from engine.exchange.words import folder_role, key_of
from engine.imaging.sources import find_sources
from engine.progress import Progress, no_progress
from engine.project.project import PROJECT_FILE, Project
from engine.project.records import Case


def propose(
    paths: Sequence[Path],
    project: Project | None = None,
    channels: Sequence[str] = (),
    progress: Progress = no_progress,
) -> Proposal:
    """Channels are named as the project's are, or as `channels` (a model's), wherever they can be."""
    proposal = Proposal()
    known = project.cases() if project else []
    expected = tuple(channels) or usual_channels(known)
    found = _find([path.absolute() for path in paths], proposal, progress)
    read_descriptions(proposal, _described_folders(found))
    proposal.entries += bids_entries([each for each in found if is_bids(each)])
    scans, masks = scans_and_masks(each for each in found if not is_bids(each))
    groups = group_scans(scans, masks, proposal.channels or expected)
    _make_ids_unique(groups)
    proposal.entries += _scan_entries(groups)
    proposal.entries += pair_masks(masks, groups, [Group(case.id, keys={key_of(case.id)}) for case in known])
    settle_channels(proposal, expected)
    proposal.entries.sort(key=lambda entry: (entry.case_id, entry.role != "scan"))
    return proposal


def usual_channels(cases: Iterable[Case]) -> tuple[str, ...]:
    counts = Counter(tuple(channel.name for channel in case.channels) for case in cases)
    return counts.most_common(1)[0][0] if counts else ()


def _find(paths: Sequence[Path], proposal: Proposal, progress: Progress) -> list[Found]:
    found: dict[tuple[Path, str | None, str], Found] = {}
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: does not exist. Check the name.")
        sources, problems = find_sources(path, progress)
        proposal.problems += problems
        if not sources and not problems:
            proposal.problems.append(Problem(str(path), "It holds no scans or masks in a known format."))
        for source in sources:
            if not _inside_project(source.path):
                found.setdefault((source.path, source.series_uid, source.description), Found(source, path))
    return list(found.values())


def _inside_project(path: Path) -> bool:
    """A project may be kept inside the folder that it was imported from."""
    return path.parent.parent.name == "cases" and (path.parents[2] / PROJECT_FILE).exists()


def _described_folders(found: Sequence[Found]) -> list[Path]:
    """The chosen folders, and those that hold `imagesTr`, `labels` and the like."""
    folders = {each.root for each in found if each.root != each.source.path}
    for folder in {each.source.path.parent for each in found}:
        if folder_role(folder.name)[0]:
            folders |= {folder, folder.parent}
    return sorted(folders)


def _make_ids_unique(groups: Sequence[Group]) -> None:
    """Namesakes get the nearest folder that tells them apart."""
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


def _scan_entries(groups: Sequence[Group]) -> list[Entry]:
    for group in groups:
        for entry in group.scans:
            entry.case_id, entry.patient = group.id, group.patient
    return [entry for group in groups for entry in group.scans]
