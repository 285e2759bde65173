"""Writes preprocessed brains as NIfTI files, in each one's reference channel's space."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from engine.core import Progress, no_progress
from engine.imaging import write_nifti
from engine.preprocessing import BrainSettings, BrainStep, Head
from engine.project import Case, Project, for_each_head
from engine.storage import Frozen, OutputWriter, Record, distinct_stems, file_stem

BRAIN_MASK_FILE = "brain_mask.nii.gz"
RECORD_FILE = "preprocessing.json"


class _ChannelRegistration(Frozen):
    """One channel's registration to the reference channel."""

    reference_from_scan_ras_mm: list[list[float]]
    shift_mm: float
    edge_agreement: float


class _Preprocessed(Record):
    """What was done to one case."""

    steps: tuple[BrainStep, ...]
    reference: str
    registrations: dict[str, _ChannelRegistration]


def case_settings(case: Case, steps: tuple[BrainStep, ...]) -> BrainSettings:
    """The brain preprocessing of these steps on all of a case's channels."""
    return BrainSettings(channels=case.channel_names, steps=steps)


def export_preprocessed(
    project: Project,
    cases: Sequence[Case],
    steps: tuple[BrainStep, ...],
    out: Path,
    progress: Progress = no_progress,
    overwrite: bool = False,
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Writes a folder for each case. Gives what was done to each one written, and why the others failed."""
    folders = {case: out / stem for case, stem in distinct_stems(case.id for case in cases).items()}
    origins = {
        folders[case.id] / name: " ".join(case.channel_digests)
        for case in cases
        for name in (RECORD_FILE, BRAIN_MASK_FILE, *map(_channel_file, case.channel_names))
    }
    writer = OutputWriter(out, origins, lambda path: origins[path], overwrite=overwrite)
    written: dict[str, dict[str, Any]] = {}

    def write(case: Case, head: Head) -> None:
        folder, names, space = folders[case.id], head.settings.channels, head.settings.reference
        channels = head.finished(space)
        record = _Preprocessed(
            steps=steps,
            reference=names[space],
            registrations={
                names[index]: _ChannelRegistration(
                    reference_from_scan_ras_mm=found.reference_from_scan.tolist(),
                    shift_mm=found.shift_mm,
                    edge_agreement=found.edge_agreement,
                )
                for index, found in head.registrations.items()
            },
        )
        writer.write(folder / RECORD_FILE, record.write)
        if mask := head.brain_mask(space):
            writer.write(folder / BRAIN_MASK_FILE, partial(write_nifti, mask))
        else:
            writer.remove(folder / BRAIN_MASK_FILE)
        for name, volume in zip(names, channels, strict=True):
            writer.write(folder / _channel_file(name), partial(write_nifti, volume))
        written[case.id] = {"id": case.id, "folder": str(folder)} | record.model_dump(
            exclude={"format", "steps"}
        )

    failures = for_each_head(project, cases, lambda case: case_settings(case, steps), write, progress)
    return [written[case.id] for case in cases if case.id in written], failures


def _channel_file(name: str) -> str:
    file = f"{file_stem(name)}.nii.gz"
    return f"channel_{file}" if file.casefold() == BRAIN_MASK_FILE else file
