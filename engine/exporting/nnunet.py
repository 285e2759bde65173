"""Writes a project's labelled cases as an nnU-Net dataset."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from engine.core import Notice, Progress, UserError, no_progress, parallel_map
from engine.exporting.masks import ExportResult
from engine.imaging import Volume, resample_scan, write_nifti
from engine.importing import usual_channels
from engine.project import Case, Project, cases_by_group
from engine.storage import file_stem, write_csv, write_text

_FOLDS = 5


def export_nnunet(
    project: Project, folder: Path, test_ids: Collection[str] = (), progress: Progress = no_progress
) -> ExportResult:
    """`test_ids` go to imagesTs and labelsTs, and no case of their patients goes to training."""
    if folder.is_file() or any(folder.glob("*")):
        raise UserError(
            "already holds files. Choose a new or empty folder, such as Dataset501_Name.", path=folder
        )
    everyone = project.cases()
    channels = usual_channels(case for case in everyone if case.has_ground_truth)
    if not channels:
        raise UserError("has no labelled cases. Import masks, or approve some.", path=project.root)
    result = ExportResult()
    training: list[list[Case]] = []
    test: list[Case] = []
    for group in cases_by_group(everyone):
        is_test_group = any(case.id in test_ids for case in group)
        usable = []
        for case in (case for case in group if case.has_ground_truth or case.id in test_ids):
            if cause := _unfit(case, channels, is_test_group and case.id not in test_ids):
                result.problems.append(Notice("left-out", f"Left out: {cause}.", case=case.id))
            else:
                usable.append(case)
        if is_test_group:
            test += usable
        elif usable:
            training.append(usable)
    jobs = [*((case, "Tr") for group in training for case in group), *((case, "Ts") for case in test)]
    values = sorted({value for case, _ in jobs if case.mask for value in case.mask.voxels_by_label})
    # nnU-Net takes only consecutive label values.
    consecutive = np.zeros(max(values, default=0) + 1, np.min_scalar_type(len(values)))
    consecutive[values] = range(1, len(values) + 1)

    def write_case(job: tuple[Case, str]) -> str:
        case, split = job
        stem, own = file_stem(case.id), [channel.name for channel in case.channels]
        for number, name in enumerate(channels):
            scan = resample_scan(project.load_channel(case, own.index(name)), case.grid)
            write_nifti(scan, folder / f"images{split}" / f"{stem}_{number:04}.nii.gz")
        mask = Volume(consecutive[project.load_mask(case).voxels], case.grid)
        write_nifti(mask, folder / f"labels{split}" / f"{stem}.nii.gz")
        return case.id

    for case_id in parallel_map(write_case, jobs):
        result.written.append(case_id)
        progress(len(result.written), len(jobs), f"Exporting {case_id}")
    write_csv(folder / "patients.csv", ("case", "patient"), [(file_stem(c.id), c.patient) for c, _ in jobs])
    write_text(folder / "splits_final.json", json.dumps(_folds(training), indent=1))
    names = {label.value: label.name for label in project.info.labels}
    labels = {"background": 0}
    for number, value in enumerate(values, start=1):
        labels[names[value] if names[value] not in labels else f"{names[value]} {value}"] = number
    # nnU-Net picks its CT normalisation by the channel's name.
    ct = {channel.name for case, _ in jobs for channel in case.channels if channel.modality == "CT"}
    description = {
        "channel_names": {str(i): "CT" if name in ct else name for i, name in enumerate(channels)},
        "labels": labels,
        "numTraining": len(jobs) - len(test),
        "file_ending": ".nii.gz",
    }
    write_text(folder / "dataset.json", json.dumps(description, indent=1))
    return result


def _unfit(case: Case, channels: Sequence[str], is_related_to_test: bool) -> str:
    if not case.has_ground_truth:
        return "it is a test case, but is now excluded or awaits approval"
    if is_related_to_test:
        return "it shares its patient or its image with a test case"
    missing = set(channels) - {channel.name for channel in case.channels}
    return f"it lacks {' and '.join(sorted(missing))}" if missing else ""


def _folds(groups: Sequence[Sequence[Case]]) -> list[dict[str, list[str]]]:
    """Cross-validation by patient; nnU-Net's own folds would split a patient's cases."""
    folds: list[list[str]] = [[] for _ in range(min(_FOLDS, len(groups)))]
    for group in sorted(groups, key=len, reverse=True):
        min(folds, key=len).extend(file_stem(case.id) for case in group)
    everyone = {stem for fold in folds for stem in fold}
    return [{"train": sorted(everyone.difference(fold)), "val": sorted(fold)} for fold in folds]
