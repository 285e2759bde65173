"""Channels that rest on an assumption: numbered files, and CT and MR files that share a number."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError, listed
from engine.imaging import Volume, read_scan
from engine.importing.channels import numbered_channel
from engine.importing.file_names import key_of, parse_name
from engine.importing.proposal import LONE_CHANNEL, Entry, ImportProposal, Interpretation
from engine.project import Project

_CASES_COMPARED = 3
_PERCENTILES = (1, 10, 25, 50, 75, 90, 99)
_CLEARLY_BETTER = 0.5


def check_channel_order(proposal: ImportProposal, numbered: Sequence[Entry], project: Project | None) -> None:
    """States the order in which files known only by number took the project's or the model's channels.

    Asks instead, if their intensities fit the project's channels much better in another order.
    """
    names = proposal.channels_by_number
    if len(names) < 2 or numbered_channel(0) in names:
        return
    numbered = [entry for entry in numbered if entry.name in names]
    cases = [case for case in proposal.cases()[0] if len(case.scans) == 1]
    stacked = [case.scans[0] for case in cases if case.scans[0].name in ("", LONE_CHANNEL)]
    stacked = [entry for entry in stacked if not entry.source.is_picture]
    better = _better_order(numbered, names, project) if project and numbered else None
    if better:
        proposal.ask(
            "channel-order",
            f"In which order are the numbered files, such as {numbered[0].source.path.name}? "
            "Their intensities do not fit the order of the project's channels.",
            "channel",
            *(
                Interpretation(
                    f"{_order_text(order)}.", {e: {"name": order[names.index(e.name)]} for e in numbered}
                )
                for order in (better, names)
            ),
        )
    elif numbered or stacked:
        what = _order_text(names) if numbered else f"a file's volumes are {listed(names)}"
        text = (
            f"Nothing names the channels, so this order was assumed: {what}. "
            "If it is another, name the files by channel, or list the channels in a dataset.json."
        )
        proposal.cautions.append(Notice("channel-order", text, str((numbered or stacked)[0].source.path)))


def ask_of_ct_beside_mr(proposal: ImportProposal, in_manifests: Sequence[Entry]) -> None:
    """Asks whether `ct_7` and `mr_7`, with no mask to say so, are one person's."""
    cases = [case for case in proposal.cases()[0] if {scan.name for scan in case.scans} == {"CT", "MR"}]
    scans = [scan for case in cases for scan in case.scans]
    # `7_ct` and `7/ct` are the case's; `ct_7` and `ct/7` may be the modality's.
    leads = all(
        parse_name(scan.source.name).rest
        and not {"ct", "mr", "mri"}.isdisjoint(
            (key_of(scan.source.name)[0], scan.source.path.parent.name.lower())
        )
        for scan in scans
    )
    if cases and leads and set(scans).isdisjoint(in_manifests) and not any(case.masks for case in cases):
        proposal.ask(
            "ct-beside-mr",
            f"Are the CT and the MR scan that are both called '{cases[0].id}' of one person?",
            "case",
            Interpretation(
                "No: each file is a case.",
                {scan: {"case_id": f"{scan.name}_{scan.case_id}"} for scan in scans},
            ),
            Interpretation(
                "Yes: they are two channels of one case.", {scan: {"case_id": scan.case_id} for scan in scans}
            ),
        )


def _order_text(names: Sequence[str]) -> str:
    return listed(f"_{number:04} is {name}" for number, name in enumerate(names))


def _better_order(numbered: Sequence[Entry], names: Sequence[str], project: Project) -> list[str] | None:
    from scipy.optimize import linear_sum_assignment

    try:
        theirs = [_typical(_known_volumes(project, name)) for name in names]
        files = [[entry for entry in numbered if entry.name == name][:_CASES_COMPARED] for name in names]
        ours = [_typical(read_scan(entry.source).volumes[0] for entry in entries) for entries in files]
    except UserError:  # it is reported when the case's turn comes
        return None
    costs = abs(np.array(ours)[:, None] - np.array(theirs)[None]).sum(axis=2)
    if not np.isfinite(costs).all():
        return None
    rows, columns = linear_sum_assignment(costs)
    moved = rows != columns
    is_clear = costs[rows, columns][moved].sum() < _CLEARLY_BETTER * costs.diagonal()[moved].sum()
    return [names[column] for column in columns] if is_clear else None


def _known_volumes(project: Project, name: str) -> list[Volume]:
    places = [(c, i) for c in project.cases() for i, channel in enumerate(c.channels) if channel.name == name]
    return [project.load_channel(case, index) for case, index in places[:_CASES_COMPARED]]


def _typical(volumes: Iterable[Volume]) -> NDArray[np.float64]:
    """The median profile of some volumes: the shape of their histogram, and the log of its width."""
    profiles = []
    for volume in volumes:
        levels = np.percentile(volume.voxels[::2, ::2], _PERCENTILES)
        width = max(levels[-1] - levels[0], 1e-6)
        profiles.append([*(levels - levels[0]) / width, np.log10(width)])
    return np.median(profiles, axis=0) if profiles else np.full(len(_PERCENTILES) + 1, np.nan)
