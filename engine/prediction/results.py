"""Reads a model's written masks back, and imports them into a project."""

from collections.abc import Sequence
from dataclasses import replace

from engine.core import Progress, no_progress
from engine.imaging import Mask, Volume, one_source, read_mask, resample_scan
from engine.importing import (
    Entry,
    ImportProposal,
    ImportResult,
    Provenance,
    import_cohort,
    read_channels,
    read_provenance,
    settle_channels,
)
from engine.prediction.segment import Segmented
from engine.project import Project, usual_channels


def load_result(result: Segmented, proposal: ImportProposal) -> tuple[dict[str, Volume], Mask]:
    """The channels and the written mask, all on one grid."""
    scans = read_channels(result.case, proposal)
    grid = scans.volumes[0].grid
    pairs = zip(scans.channels, scans.volumes, strict=True)
    channels = {channel.name: resample_scan(volume, grid) for channel, volume in pairs}
    return channels, read_mask(one_source(result.path), grid)


def add_predictions(
    project: Project, results: Sequence[Segmented], proposal: ImportProposal, progress: Progress = no_progress
) -> ImportResult:
    """Imports segmented scans with their masks, as drafts: no study uses those until they are approved."""
    entries = [replace(entry) for result in results for entry in result.case.scans]
    sources = {result.case.id: one_source(result.path) for result in results}
    recorded = read_provenance({source.path: source.name for source in sources.values()})
    entries += [
        Entry(source, "mask", case_id, provenance=recorded.get(source.path, Provenance(by_model=True)))
        for case_id, source in sources.items()
    ]
    own = ImportProposal(
        entries, channels_by_number=proposal.channels_by_number, modalities=proposal.modalities
    )
    settle_channels(own, usual_channels(project.cases()))
    return import_cohort(project, own, progress=progress)
