"""A mask that was drawn on some frames of a cine or dynamic scan: each drawn frame is a case."""

import re
from dataclasses import dataclass, replace

import numpy as np

from engine.core import UserError
from engine.imaging import Grid, Mask, Volume, holds_labels, label_values, read_scan, resample_to_reference
from engine.importing.channels import CaseScans
from engine.importing.proposal import LONE_CHANNEL, Entry, ProposedCase

# Fewer volumes than this may as well be channels, whose mask has as many structures.
_SURELY_FRAMES = 5


@dataclass(frozen=True, slots=True)
class FrameCase(ProposedCase):
    """One time frame of a proposed case's files."""

    frame: int  # from 0
    sequence_id: str  # of the case that was proposed


def proposed_id(case: ProposedCase) -> str:
    """The id under which the proposal lists this case's files."""
    return case.sequence_id if isinstance(case, FrameCase) else case.id


def drawn_frames(case: ProposedCase, scans: CaseScans) -> list[FrameCase] | None:
    """The frames that have a mask, where scan and masks have the same number along a fourth axis.

    None if they do not, and none if that axis seems to hold the mask's structures.
    """
    count = len(scans.volumes)
    are_numbered = all(re.search(r" \d+$", channel.name) for channel in scans.channels)
    if (
        count < 2
        or len(case.scans) > 1
        or not case.masks
        or not are_numbered
        or case.scans[0].source.is_picture
    ):
        return None
    drawn: set[int] = set()
    is_one_hot = True
    for entry in case.masks:
        try:
            layers = [volume.voxels for volume in read_scan(entry.source).volumes]
        except UserError:  # reading it as a mask says why
            return None
        has_background = layers[0][0, 0, 0] and layers[0][-1, -1, -1]
        if (
            len(layers) != count
            or has_background
            or all(np.array_equal(each, layers[0]) for each in layers[1:])
        ):
            return None
        drawn |= {frame for frame, layer in enumerate(layers) if layer.any()}
        is_one_hot &= all(len(label_values(layer)) <= 1 for layer in layers)
    if is_one_hot and count < _SURELY_FRAMES and (count == 2 or 2 * len(drawn) > count):
        return []
    return [
        FrameCase(f"{case.id}_frame{frame + 1:02}", case.scans, case.masks, frame, case.id)
        for frame in sorted(drawn)
    ]


def scan_of_frame(case: FrameCase, scans: CaseScans) -> CaseScans:
    index = next(i for i, channel in enumerate(scans.channels) if channel.name.endswith(f" {case.frame}"))
    channel = scans.channels[index].model_copy(update={"name": case.scans[0].name or LONE_CHANNEL})
    return replace(scans, channels=[channel], volumes=[scans.volumes[index]])


def mask_of_frame(entry: Entry, frame: int, grid: Grid) -> Mask:
    """One frame of a mask file, on `grid`."""
    layer = read_scan(entry.source).volumes[frame]
    if not holds_labels(layer.voxels):
        raise UserError(
            f"its frame {frame + 1} looks like a scan, not a mask. Choose the mask's file.",
            path=entry.source.path,
        )
    voxels = np.rint(layer.voxels).astype(np.min_scalar_type(round(layer.voxels.max())))
    return resample_to_reference(Mask(Volume(voxels, layer.grid)), grid, entry.source.path)
