"""Writes a project's labelled cases as an nnU-Net dataset."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from engine.core import Notice, Progress, UserError, no_progress, parallel_map
from engine.exporting.masks import ExportResult, export_stems
from engine.exporting.nnunet_labels import NnunetLabels, doubtful_values
from engine.exporting.png_scans import fits_png, write_png
from engine.imaging import Volume, resample_mask, resample_scan, write_nifti
from engine.project import Case, Project, Snapshot, usual_channels, why_unusable
from engine.storage import Ledger, OutputWriter

_FOLDS = 5
_CASE_FOLDERS = ("imagesTr", "labelsTr", "imagesTs", "labelsTs")


class NnunetDataset(NamedTuple):
    """What goes into a dataset's folder."""

    cases: Sequence[Case]
    stems: Mapping[str, str]  # the name of each case's files, by its id
    channels: Sequence[str]
    labels: NnunetLabels
    folds: list[dict[str, list[str]]]  # the stems under "train" and "val"
    test_ids: Collection[str] = ()  # these go to imagesTs and labelsTs
    mark: str = ""  # a text that nnU-Net copies into its results


def export_nnunet(
    project: Project,
    folder: Path,
    test_ids: Collection[str] = (),
    progress: Progress = no_progress,
    overwrite: bool = False,
) -> ExportResult:
    """Writes the dataset. `test_ids` go to imagesTs and labelsTs, and their patients stay out of training."""
    snapshot, result = project.snapshot(), ExportResult()
    channels = usual_channels(snapshot.labelled().values())
    if not channels:
        raise UserError("has no labelled cases. Import masks, or approve some.", path=project.root)
    training, test = _split(snapshot, channels, test_ids, result.problems)
    cases = [*(case for group in training for case in group), *test]
    stems = export_stems(snapshot.cases, cases, result.problems)
    dataset = NnunetDataset(
        cases,
        stems,
        channels,
        NnunetLabels.of(snapshot, cases, snapshot.labels_in(cases)),
        _folds([[stems[case.id] for case in group] for group in training]),
        test_ids,
    )
    return write_nnunet_dataset(project, snapshot, dataset, folder, result, progress, overwrite)


def write_nnunet_dataset(
    project: Project,
    snapshot: Snapshot,
    dataset: NnunetDataset,
    folder: Path,
    result: ExportResult,
    progress: Progress,
    overwrite: bool,
) -> ExportResult:
    """Writes the scans, masks, splits and description, and adds to `result` what was written."""
    cases, stems, channels, labels, folds, test_ids, mark = dataset
    # nnU-Net reads no pixel size from a PNG, so it suits only pictures that have none.
    is_png = all(
        case.grid.is_picture
        and not case.grid.calibrated
        and all(fits_png([channel]) for channel in project.load_channels(case, channels))
        for case in cases
    )
    ending = ".png" if is_png else ".nii.gz"
    paths = {
        case.id: _case_paths(folder, stems[case.id], "Ts" if case.id in test_ids else "Tr", channels, ending)
        for case in cases
    }
    patients, splits, description = (
        folder / name for name in ("patients.csv", "splits_final.json", "dataset.json")
    )
    wanted = [patients, splits, description, *(path for own in paths.values() for path in own)]
    stale = _stale_files(folder, set(wanted))
    writer = OutputWriter(folder, [*wanted, *stale], str(project.root), overwrite=overwrite)
    # The description goes first and comes last, so that half an export is no dataset.
    for path in (description, *stale):
        writer.remove(path)

    def write(path: Path, volume: Volume) -> None:
        writer.write(path, partial(write_png, [volume]) if is_png else partial(write_nifti, volume))

    def write_case(case: Case) -> Case:
        *scan_paths, mask_file = paths[case.id]
        grid = case.grid.unsheared()
        for channel, path in zip(project.load_channels(case, channels), scan_paths, strict=True):
            write(path, resample_scan(channel, grid))
        numbered = labels.numbered(case, resample_mask(project.load_mask(case), grid).voxels)
        write(mask_file, Volume(numbered, grid))
        return case

    for case in parallel_map(write_case, cases):
        result.written.append(case.id)
        if case.grid.is_sheared:
            text = "Its slices are tilted, which nnU-Net cannot hold. It was resampled to right angles."
            result.problems.append(Notice("resampled", text, case=case.id))
        progress(len(result.written), len(cases), f"Exporting {case.id}")
    writer.write_csv(patients, ("case", "patient"), [(stems[case.id], case.patient) for case in cases])
    writer.write_bytes(splits, json.dumps(folds, indent=1).encode())
    # nnU-Net picks its CT normalisation by the channel's name.
    names = ["CT" if cases and snapshot.channel_profile(name, cases).is_ct else name for name in channels]
    members = {
        "channel_names": dict(enumerate(names)),
        **labels.description(),
        "numTraining": sum(case.id not in test_ids for case in cases),
        "file_ending": ending,
        **({"description": mark} if mark else {}),
    }
    writer.write_bytes(description, json.dumps(members, indent=1).encode())
    return result


def _stale_files(folder: Path, wanted: Collection[Path]) -> list[Path]:
    """An earlier export's files that this one lacks. nnU-Net would train on them, or on anyone else's."""
    ledger = Ledger(folder)
    stale = [path for name in _CASE_FOLDERS for path in (folder / name).glob("[!.]*") if path not in wanted]
    if foreign := [path for path in stale if not ledger.history(path)]:
        raise UserError(
            "already lies there, and nnU-Net would take it for part of the dataset. Choose a new or empty "
            "folder, such as Dataset501_Name.",
            path=foreign[0],
        )
    return stale


def _split(
    snapshot: Snapshot, channels: Sequence[str], test_ids: Collection[str], problems: list[Notice]
) -> tuple[list[list[Case]], list[Case]]:
    """The training cases by patient group, and the test cases. What is left out goes to `problems`."""
    tested_groups = {snapshot.groups[case] for case in test_ids if case in snapshot.cases}
    training: dict[str, list[Case]] = defaultdict(list)
    test, labelled = [], snapshot.labelled()
    labels = snapshot.labels_in(list(labelled.values()))
    for case in (case for case in snapshot.cases.values() if case.id in labelled or case.id in test_ids):
        cause = why_unusable(case, channels)
        doubtful = doubtful_values(case, labels)
        if not cause and doubtful and doubtful.issuperset(case.versions[-1].voxels_by_label):
            cause = "would be ignored throughout, since nnU-Net cannot mark one structure as not drawn"
        if case.id not in test_ids and snapshot.groups[case.id] in tested_groups:
            cause = "shares its patient or its image with a test case"
        if cause:
            problems.append(Notice("left-out", f"Left out: it {cause}.", case=case.id))
        elif case.id in test_ids:
            test.append(case)
        else:
            training[snapshot.groups[case.id]].append(case)
    return list(training.values()), test


def _case_paths(folder: Path, stem: str, part: str, channels: Sequence[str], ending: str) -> list[Path]:
    """The file of each channel, and then the mask's."""
    scans = (folder / f"images{part}" / f"{stem}_{number:04}{ending}" for number in range(len(channels)))
    return [*scans, folder / f"labels{part}" / f"{stem}{ending}"]


def _folds(groups: Sequence[Sequence[str]]) -> list[dict[str, list[str]]]:
    """Cross-validation by patient; nnU-Net's own folds would split a patient's cases."""
    folds: list[list[str]] = [[] for _ in range(min(_FOLDS, len(groups)))]
    for group in sorted(groups, key=len, reverse=True):
        min(folds, key=len).extend(group)
    everyone = {stem for fold in folds for stem in fold}
    return [{"train": sorted(everyone.difference(fold)), "val": sorted(fold)} for fold in folds]
