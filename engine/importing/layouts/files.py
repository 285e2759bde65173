"""A volume file with what its name and folders say about it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.imaging import Source
from engine.importing.file_names import (
    IN_FOLDER,
    OWN_CASES,
    FalseChannels,
    FolderRole,
    Key,
    Name,
    folder_channel,
    folder_role,
    is_plainly_for_masks,
    parse_name,
)
from engine.importing.proposal import Entry

# A file's folders without those named for scans, masks or a channel, which partners do not share.
Place = tuple[str, ...]
_QUALIFIER = "/"  # marks what is left of such a name, as `tr` of `imagesTr`; no folder's name has it


@dataclass(frozen=True, slots=True)
class Found:
    """A scan or mask that was found, and the path that it was found under."""

    source: Source
    root: Path  # what the user chose: this file, or a folder above it
    alias: Path | None = None  # the folder and name that it is paired by, if not its own

    @property
    def folder(self) -> Path:
        return (self.alias or self.source.path).parent

    @property
    def name(self) -> str:
        return self.alias.name if self.alias else self.source.name


@dataclass(slots=True, eq=False)
class File:
    """A volume file, with its parsed name and what its folders say."""

    source: Source
    root: Path
    parent: Path
    name: Name
    place: Place
    folder_role: FolderRole | None
    channel: str

    @property
    def folder(self) -> str:
        return unqualified(self.place)[-1]

    @property
    def nearest_folder(self) -> str:
        """Like `folder`, but `liver` for a file in `liver_masks`."""
        return self.place[-1].removeprefix(_QUALIFIER)


@dataclass(slots=True, eq=False)
class Group:
    """The scans of one case, and the places and names by which its masks may point to it."""

    id: str
    scans: list[Entry] = field(default_factory=list)
    places: set[Place] = field(default_factory=set)
    keys: set[Key] = field(default_factory=set)
    patient: str = ""
    # From the chosen folder down to the case's files, without the folders named for a role or a channel.
    folders: tuple[str, ...] = ()


def unqualified(place: Place) -> Place:
    """The place without what is left of names such as `imagesTr`."""
    return tuple(part for part in place if not part.startswith(_QUALIFIER))


def locate(
    folder: Path, root: Path, false_channels: FalseChannels = frozenset()
) -> tuple[Place, FolderRole | None, str]:
    """The place, role and channel that the folders from `root` down to `folder` give."""
    first = min(len(root.parts), len(folder.parts)) - 1
    place, role, channel = list(folder.parts[:first]), None, ""
    for part in folder.parts[first:]:
        part_role, qualifier = folder_role(part)
        if part_role:
            role = part_role
            place += [_QUALIFIER + qualifier] if qualifier else []
        elif folder_channel(part) and (IN_FOLDER, part.casefold()) not in false_channels:
            channel = folder_channel(part)
            place += [part] if (OWN_CASES, part.casefold()) in false_channels else []
        else:
            place.append(part)
    return tuple(place), role, channel


def folders_from(root: Path, place: Place) -> tuple[str, ...]:
    """The chosen folder's name, and the folders of a place that lie below it."""
    above = len(root.parts) - 1
    below = unqualified(place[above:])
    return below if below[:1] == (root.name,) else (root.name, *below)


def left_out(source: Source, cause: str, case_id: str = "") -> Entry:
    """The entry for a file that is not used."""
    entry = Entry(source, "ignore", case_id)
    leave_out(entry, cause)
    return entry


def leave_out(entry: Entry, cause: str) -> None:
    entry.role = "ignore"
    entry.reason = f"Not used: {cause}. To use it, change its role in the import window or write a manifest."


def scans_and_masks(
    found: Iterable[Found], false_channels: FalseChannels = frozenset()
) -> tuple[list[File], list[File]]:
    """Sorts volume files into scans and masks, by their names and folders."""
    by_folder: dict[tuple[Path, Path], list[Found]] = defaultdict(list)
    for each in found:
        folder = each.folder
        by_folder[folder, folder if each.root == each.source.path else each.root].append(each)
    has_other_roots = len({root for _, root in by_folder}) > 1
    scans: list[File] = []
    masks: list[File] = []
    for (folder, root), members in by_folder.items():
        place, role, channel = locate(folder, root, false_channels)
        names = [parse_name(each.name, false_channels) for each in members]
        if role == "mask" and not _below_mask_folder(folder, root):
            # The chosen folder itself is named for masks, but a whole cohort may lie in it.
            is_credible = has_other_roots or is_plainly_for_masks(root.name)
            role = "mask" if is_credible and not _holds_scans_too(names) else None
        beside_a_scan = any(not (name.says_mask or name.ends_in_structure) for name in names)
        plain_names = {name.plain for name in names if not name.ends_in_mask}
        all_say_mask = all(name.says_mask for name in names)
        some_end_in_mask = any(name.ends_in_mask and name.plain in plain_names for name in names)
        for each, name in zip(members, names, strict=True):
            if each.source.role != "unknown":
                is_mask = each.source.role == "mask"
            elif role:
                is_mask = role == "mask" or (name.ends_in_mask and beside_a_scan)
            elif all_say_mask and some_end_in_mask:  # `roi_1` beside `roi_1_mask`
                is_mask = name.ends_in_mask
            else:
                is_mask = name.says_mask or (name.ends_in_structure and beside_a_scan)
            file = File(each.source, each.root, folder, name, place, role, name.channel or channel)
            (masks if is_mask else scans).append(file)
    return scans, masks


def _holds_scans_too(names: Sequence[Name]) -> bool:
    return any(name.says_mask for name in names) and not all(name.says_mask for name in names)


def _below_mask_folder(folder: Path, root: Path) -> bool:
    return any(folder_role(part)[0] == "mask" for part in folder.parts[len(root.parts) :])
