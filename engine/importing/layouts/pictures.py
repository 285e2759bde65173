"""Whether a cohort is one of volumes or of pictures, and whether its pictures are grey or in colour."""

import random
from collections.abc import Sequence
from contextlib import suppress

from engine.core import Notice, UserError, counted
from engine.imaging import COLOUR_CHANNELS, read_scan
from engine.importing.file_names import key_of
from engine.importing.layouts.files import Found, scans_and_masks
from engine.importing.proposal import Entry, ImportProposal

_STRAY_SHARE = 0.05
_PICTURES_SAMPLED = 40
_LEAST_IN_COLOUR = 0.1


def volumes_or_pictures(found: Sequence[Found]) -> tuple[list[Found], list[Notice]]:
    """The files of the kind that the cohort is made of, and notices that name the others.

    Pictures beside volumes are previews, screenshots or exported slices, unless only they have masks.
    """
    pictures = [each for each in found if each.source.is_picture]
    volumes = [each for each in found if not each.source.is_picture]
    if not pictures or not volumes:
        return list(found), []
    picture_scans, picture_masks = scans_and_masks(pictures)
    volume_scans, volume_masks = scans_and_masks(volumes)
    if not volume_scans:
        return list(found), []
    scan_keys = {key_of(scan.name.plain) for scan in volume_scans}
    with_masks = {key_of(mask.name.plain) for mask in picture_masks} - scan_keys
    labelled = sum(key_of(scan.name.plain) in with_masks for scan in picture_scans)
    is_lone_stray = len(volume_scans) == 1 and not volume_scans[0].source.files
    are_strays = is_lone_stray and len(picture_scans) * _STRAY_SHARE > 1
    if not volume_masks and (labelled > len(volume_scans) or are_strays):
        strays = [each for each in volumes if each.root != each.source.path]
        text = "left out, since the cohort is made of pictures. Import volumes into a project of their own."
        return _without(found, strays), _named(strays, "volume", text)
    # A single slice stored as a volume may have a picture for its mask.
    unlabelled = scan_keys - {key_of(mask.name.plain) for mask in volume_masks}
    partners = {mask.source for mask in picture_masks if key_of(mask.name.plain) in unlabelled - {()}}
    strays = [each for each in pictures if each.root != each.source.path and each.source not in partners]
    masks = {mask.source for mask in picture_masks}
    slices = [each for each in strays if each.source in masks]
    previews = [each for each in strays if each.source not in masks]
    return _without(found, strays), [
        *_named(
            slices,
            "picture",
            "left out: they seem to be the slices of masks, but hold no position to place them on a volume "
            "by. Stack them on their scans, in 3D Slicer for instance, and save each mask as NIfTI.",
        ),
        *_named(previews, "picture", "left out as previews, since the cohort is made of volumes."),
    ]


def settle_colour(proposal: ImportProposal, expected: Sequence[str]) -> None:
    """Gives a cohort of pictures the colour channels: if the project or model has them, or a sample does."""
    scans = [entry for entry in proposal.entries if entry.role == "scan"]
    are_lone = len({entry.case_id for entry in scans}) == len(scans)
    if not scans or not are_lone or not all(entry.source.is_picture for entry in scans):
        return
    if tuple(expected) == COLOUR_CHANNELS or (not expected and _are_in_colour(scans)):
        proposal.channels_by_number = COLOUR_CHANNELS
        for entry in scans:
            entry.name = ""
    elif len(proposal.channels_by_number) > 1:  # grey pictures that a dataset.json calls R, G and B
        proposal.channels_by_number = ()


def _are_in_colour(scans: Sequence[Entry]) -> bool:
    sample = random.Random(0).sample(scans, min(len(scans), _PICTURES_SAMPLED))
    in_colour = 0
    for entry in sample:
        with suppress(UserError):  # it is reported when its turn comes
            in_colour += read_scan(entry.source).is_colour
        if in_colour >= _LEAST_IN_COLOUR * len(sample):
            return True
    return False


def _without(found: Sequence[Found], strays: Sequence[Found]) -> list[Found]:
    dropped = set(strays)
    return [each for each in found if each not in dropped]


def _named(strays: Sequence[Found], noun: str, text: str) -> list[Notice]:
    if not strays:
        return []
    subject = (
        f"This and {counted(len(strays) - 1, f'more {noun}')} were" if strays[1:] else f"This {noun} was"
    )
    return [Notice("other-kind", f"{subject} {text}", str(strays[0].source.path))]
