"""Writes preprocessed brains as NIfTI files, in each one's reference channel's space."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engine.core import Progress, UserError, no_progress
from engine.imaging import write_nifti
from engine.preprocessing import BrainSettings, BrainStep, Head
from engine.project import Case, Project, for_each_head
from engine.storage import Frozen, Record, file_stem

BRAIN_MASK_FILE = "brain_mask.nii.gz"
RECORD_FILE = "preprocessing.json"


class _Alignment(Frozen):
    reference_from_scan_ras_mm: list[list[float]]
    shift_mm: float
    edge_agreement: float


class _Preprocessed(Record):
    """Lies among the results, and marks their folder as one that may be written again."""

    steps: tuple[BrainStep, ...]
    reference: str
    registrations: dict[str, _Alignment]


def case_settings(case: Case, steps: tuple[BrainStep, ...]) -> BrainSettings:
    return BrainSettings(channels=tuple(channel.name for channel in case.channels), steps=steps)


def export_preprocessed(
    project: Project,
    cases: Sequence[Case],
    steps: tuple[BrainStep, ...],
    out: Path,
    progress: Progress = no_progress,
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """What was done to each written case, and why each of the others failed."""
    _require_safe_targets(cases, out)
    written: dict[str, dict[str, Any]] = {}

    def write(case: Case, head: Head) -> None:
        folder, names, space = out / file_stem(case.id), head.settings.channels, head.settings.reference
        channels = head.finished(space)
        record = _Preprocessed(
            steps=steps,
            reference=names[space],
            registrations={
                names[index]: _Alignment(
                    reference_from_scan_ras_mm=found.reference_from_scan.tolist(),
                    shift_mm=found.shift_mm,
                    edge_agreement=found.edge_agreement,
                )
                for index, found in head.registrations.items()
            },
        )
        record.write(folder / RECORD_FILE)
        if mask := head.brain_mask(space):
            write_nifti(mask, folder / BRAIN_MASK_FILE)
        else:
            (folder / BRAIN_MASK_FILE).unlink(missing_ok=True)
        for name, volume in zip(names, channels, strict=True):
            write_nifti(volume, folder / _channel_file(name))
        written[case.id] = {"id": case.id, "folder": str(folder)} | record.model_dump(
            exclude={"format", "steps"}
        )

    failures = for_each_head(project, cases, lambda case: case_settings(case, steps), write, progress)
    return [written[case.id] for case in cases if case.id in written], failures


def _channel_file(name: str) -> str:
    file = f"{file_stem(name)}.nii.gz"
    return f"channel_{file}" if file.casefold() == BRAIN_MASK_FILE else file


def _require_safe_targets(cases: Sequence[Case], out: Path) -> None:
    """Only earlier results may be replaced. Source scans are often laid out in just this way."""
    if out.exists() and not out.is_dir():
        raise UserError("is a file. Name a folder for the results.", path=out)
    for case in cases:
        folder = out / file_stem(case.id)
        for name in (BRAIN_MASK_FILE, *(_channel_file(channel.name) for channel in case.channels)):
            if (folder / name).exists() and not (folder / RECORD_FILE).exists():
                raise UserError(
                    "would be overwritten. Choose another folder for the results.", path=folder / name
                )
