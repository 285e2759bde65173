"""A volume file with what its name and folders say about it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.exchange.proposal import Entry
from engine.exchange.words import FolderRole, Key, Name, folder_channel, folder_role, parse_name
from engine.imaging.sources import Source

# A file's folders without those named for scans, masks or a channel, which partners do not share.
Place = tuple[str, ...]
_SPLIT_MARK = "/"  # no folder's name has it


@dataclass(frozen=True, slots=True)
class Found:
    source: Source
    root: Path  # what the user chose: this file, or a folder above it


@dataclass(slots=True, eq=False)
class File:
    source: Source
    root: Path
    name: Name
    place: Place
    folder_role: FolderRole | None
    channel: str

    @property
    def folder(self) -> str:
        return folder_of(self.place)


@dataclass(slots=True, eq=False)
class Group:
    """The scans of one case, and the places and names by which its masks may point to it."""

    id: str
    scans: list[Entry] = field(default_factory=list)
    places: set[Place] = field(default_factory=set)
    keys: set[Key] = field(default_factory=set)
    patient: str = ""
    in_collection: bool = False  # a numbered file in a folder of scans: its mask must bear its name


def folder_of(place: Place) -> str:
    return next((part for part in reversed(place) if not part.startswith(_SPLIT_MARK)), "")


def locate(folder: Path, root: Path) -> tuple[Place, FolderRole | None, str]:
    """The place, role and channel that the folders from `root` down to `folder` give."""
    first = min(len(root.parts), len(folder.parts)) - 1
    place, role, channel = list(folder.parts[:first]), None, ""
    for part in folder.parts[first:]:
        part_role, split = folder_role(part)
        if part_role:
            role = part_role
            place += [_SPLIT_MARK + split] if split else []
        elif folder_channel(part):
            channel = folder_channel(part)
        else:
            place.append(part)
    return tuple(place), role, channel


def scans_and_masks(found: Iterable[Found]) -> tuple[list[File], list[File]]:
    by_folder: dict[tuple[Path, Path], list[Found]] = defaultdict(list)
    for each in found:
        folder = each.source.path.parent
        by_folder[folder, folder if each.root == each.source.path else each.root].append(each)
    scans: list[File] = []
    masks: list[File] = []
    for (folder, root), members in by_folder.items():
        place, role, channel = locate(folder, root)
        names = [parse_name(each.source.name) for each in members]
        if role == "mask" and _holds_scans_too(names) and not _below_mask_folder(folder, root):
            role = None
        beside_a_scan = any(not (name.says_mask or name.ends_in_structure) for name in names)
        for each, name in zip(members, names, strict=True):
            if each.source.role != "unknown":
                is_mask = each.source.role == "mask"
            elif role:
                is_mask = role == "mask" or (name.ends_in_mask and beside_a_scan)
            else:
                is_mask = name.says_mask or (name.ends_in_structure and beside_a_scan)
            file = File(each.source, each.root, name, place, role, name.channel or channel)
            (masks if is_mask else scans).append(file)
    return scans, masks


def _holds_scans_too(names: Sequence[Name]) -> bool:
    """A whole cohort may lie in a folder called `segmentation`."""
    return any(name.says_mask for name in names) and not all(name.says_mask for name in names)


def _below_mask_folder(folder: Path, root: Path) -> bool:
    return any(folder_role(part)[0] == "mask" for part in folder.parts[len(root.parts) :])
