"""Writes a project's labelled cases as an nnU-Net dataset."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from engine.core import Notice, Progress, UserError, no_progress, parallel_map
from engine.exporting.masks import ExportResult
from engine.imaging import MAX_LABEL, Volume, resample_scan, write_nifti
from engine.project import Case, Project, Snapshot, usual_channels, why_unusable
from engine.storage import OutputWriter, file_stem

_FOLDS = 5


def export_nnunet(
    project: Project, folder: Path, test_ids: Collection[str] = (), progress: Progress = no_progress
) -> ExportResult:
    """Writes the dataset. `test_ids` go to imagesTs and labelsTs, and their patients stay out of training."""
    # nnU-Net would train on whatever else lay there.
    if folder.is_file() or any(folder.glob("*")):
        raise UserError(
            "already holds files. Choose a new or empty folder, such as Dataset501_Name.", path=folder
        )
    snapshot, result = project.snapshot(), ExportResult()
    channels = usual_channels(snapshot.labelled().values())
    if not channels:
        raise UserError("has no labelled cases. Import masks, or approve some.", path=project.root)
    training, test = _split(snapshot, channels, test_ids, result.problems)
    cases = [*(case for group in training for case in group), *test]
    labels = snapshot.labels_in(cases)
    # nnU-Net takes only consecutive label values.
    consecutive = np.zeros(MAX_LABEL + 1, np.min_scalar_type(len(labels)))
    consecutive[[label.value for label in labels]] = range(1, len(labels) + 1)
    paths = {
        case.id: _case_paths(folder, case, "Ts" if case.id in test_ids else "Tr", channels) for case in cases
    }
    patients, splits, description = (
        folder / name for name in ("patients.csv", "splits_final.json", "dataset.json")
    )
    writer = OutputWriter([patients, splits, description, *(path for own in paths.values() for path in own)])

    def write_case(case: Case) -> str:
        *scan_paths, mask_file = paths[case.id]
        for channel, path in zip(project.load_channels(case, channels), scan_paths, strict=True):
            writer.write(path, partial(write_nifti, resample_scan(channel, case.grid)))
        writer.write(
            mask_file, partial(write_nifti, Volume(consecutive[project.load_mask(case).voxels], case.grid))
        )
        return case.id

    for case_id in parallel_map(write_case, cases):
        result.written.append(case_id)
        progress(len(result.written), len(cases), f"Exporting {case_id}")
    writer.write_csv(patients, ("case", "patient"), [(file_stem(case.id), case.patient) for case in cases])
    writer.write_bytes(splits, json.dumps(_folds(training), indent=1).encode())
    numbers = {"background": 0}
    for number, label in enumerate(labels, start=1):
        numbers[label.name if label.name not in numbers else f"{label.name} {label.value}"] = number
    # nnU-Net picks its CT normalisation by the channel's name.
    names = ["CT" if cases and snapshot.channel_profile(name, cases).is_ct else name for name in channels]
    dataset = {
        "channel_names": dict(enumerate(names)),
        "labels": numbers,
        "numTraining": len(cases) - len(test),
        "file_ending": ".nii.gz",
    }
    writer.write_bytes(description, json.dumps(dataset, indent=1).encode())
    return result


def _split(
    snapshot: Snapshot, channels: Sequence[str], test_ids: Collection[str], problems: list[Notice]
) -> tuple[list[list[Case]], list[Case]]:
    """The training cases by patient group, and the test cases. What is left out goes to `problems`."""
    tested_groups = {snapshot.groups[case] for case in test_ids if case in snapshot.cases}
    training: dict[str, list[Case]] = defaultdict(list)
    test, labelled = [], snapshot.labelled()
    for case in (case for case in snapshot.cases.values() if case.id in labelled or case.id in test_ids):
        cause = why_unusable(case, channels)
        if case.id not in test_ids and snapshot.groups[case.id] in tested_groups:
            cause = "shares its patient or its image with a test case"
        if cause:
            problems.append(Notice("left-out", f"Left out: it {cause}.", case=case.id))
        elif case.id in test_ids:
            test.append(case)
        else:
            training[snapshot.groups[case.id]].append(case)
    return list(training.values()), test


def _case_paths(folder: Path, case: Case, part: str, channels: Sequence[str]) -> list[Path]:
    """The file of each channel, and then the mask's."""
    stem = file_stem(case.id)
    scans = (folder / f"images{part}" / f"{stem}_{number:04}.nii.gz" for number in range(len(channels)))
    return [*scans, folder / f"labels{part}" / f"{stem}.nii.gz"]


def _folds(groups: Sequence[Sequence[Case]]) -> list[dict[str, list[str]]]:
    """Cross-validation by patient; nnU-Net's own folds would split a patient's cases."""
    folds: list[list[str]] = [[] for _ in range(min(_FOLDS, len(groups)))]
    for group in sorted(groups, key=len, reverse=True):
        min(folds, key=len).extend(file_stem(case.id) for case in group)
    everyone = {stem for fold in folds for stem in fold}
    return [{"train": sorted(everyone.difference(fold)), "val": sorted(fold)} for fold in folds]
