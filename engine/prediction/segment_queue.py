"""Decides, before any work starts, which scans a model can segment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import nibabel as nib

from engine.core import Notice
from engine.imaging import COLOUR_CHANNELS
from engine.importing import LONE_CHANNEL, Entry, ImportProposal, ProposedCase, numbered_channel, parse_name


@dataclass(frozen=True, slots=True)
class Queue:
    """The scans that a model will segment, and those that it cannot."""

    proposal: ImportProposal
    cases: list[ProposedCase]  # each with the model's channels only, in its order, and no masks
    refused: list[Notice]  # scans that cannot be segmented
    notes: list[Notice]  # files that were passed over
    mask_count: int

    @property
    def source_paths(self) -> set[Path]:
        """The input files, which no result may replace."""
        sources = (entry.source for entry in self.proposal.entries if not entry.provenance.by_model)
        return {path for source in sources for path in (source.path, *source.files)}

    def assumes_channel_order(self, case: ProposedCase) -> bool:
        """Whether only their numbers, or their places in one file, say which of its channels is which."""
        return any(each.code == "channel-order" for each in self.proposal.cautions) and not any(
            entry.source.is_picture or parse_name(entry.source.name).channel for entry in case.scans
        )


def plan_queue(proposal: ImportProposal, channels: Sequence[str]) -> Queue:
    """Sorts the proposed cases into those that have the model's channels and those that are refused."""
    cases, problems = proposal.cases()
    ready = []
    refused = list(proposal.problems)
    for case in (case for case in cases if case.scans):
        by_name = {(entry.name or LONE_CHANNEL).casefold(): entry for entry in case.scans}
        missing = [name for name in channels if name.casefold() not in by_name]
        # Channels known only by number must be all the model's, or nothing says that they are in its order.
        if not missing and numbered_channel(len(channels)) not in by_name:
            ready.append(replace(case, scans=tuple(by_name[name.casefold()] for name in channels), masks=()))
        elif len(case.scans) == 1 and (len(channels) == 1 or _may_hold_channels(case.scans[0], channels)):
            ready.append(replace(case, masks=()))
        else:
            own = [entry.name or LONE_CHANNEL for entry in case.scans]
            refused.append(
                Notice("channel-mismatch", channel_mismatch(own, channels), str(case.path), case.id)
            )
    mask_count = sum(len(case.masks) for case in cases)
    return Queue(proposal, ready, refused, problems[len(proposal.problems) :], mask_count)


def _may_hold_channels(entry: Entry, channels: Sequence[str]) -> bool:
    """Whether one file may hold all the channels, as a 4D file or a picture can.

    Only a NIfTI header is quick to ask; any other file is asked when its turn comes.
    """
    if entry.source.is_picture and tuple(channels) == COLOUR_CHANNELS:
        return True
    if entry.name not in ("", LONE_CHANNEL) and f"{entry.name} 0" not in channels:
        return False
    try:
        return math.prod(nib.Nifti1Image.from_filename(entry.source.path).shape[3:]) == len(channels)
    except Exception:  # another format, or damaged: reading it will say
        return True


def channel_mismatch(own: Sequence[str], needed: Sequence[str]) -> str:
    """The message for a scan whose channels are not the model's."""
    if list(needed) == [LONE_CHANNEL]:
        return (
            f"It has {len(own)} channels ({', '.join(own)}) but the model takes one. Give it only that one."
        )
    missing = [name for name in needed if name.casefold() not in map(str.casefold, own)]
    if not missing or numbered_channel(0) in own:
        return f"It has {len(own)} channels but the model takes {', '.join(needed)}. Give it exactly those."
    return (
        f"It lacks {' and '.join(missing)}: the model needs the channels {', '.join(needed)}, and it has "
        f"{', '.join(own)}. Add what is missing, or name the channels in the window or a manifest."
    )
