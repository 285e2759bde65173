"""A study's ladder as an nnU-Net dataset: one of its folds for each of the ladder's runs."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from engine.core import Notice, Progress, no_progress
from engine.exporting import ExportResult, NnunetDataset, NnunetLabels, export_stems, write_nnunet_dataset
from engine.project import Project
from engine.storage import Record
from engine.studies import Study, StudyRecord, StudyRequest, Subset, design_study, ladder_subsets

LADDER_MARK = re.compile(r"segladder ladder ([0-9a-f]{16})")


class ExportedLadder(Record):
    """What the project keeps of an export. nnU-Net may train for weeks, while the study moves on."""

    study: StudyRecord
    stems: dict[str, str]  # by case id
    label_numbers: tuple[tuple[int, ...], ...]  # nnU-Net's, for each of the study's labels


@dataclass(frozen=True, slots=True)
class LadderExport:
    """A written ladder."""

    result: ExportResult
    folds: list[Subset]  # by nnU-Net's fold number
    folder: Path

    @property
    def instructions(self) -> str:
        number = match[1] if (match := re.match(r"Dataset(\d{3})_", self.folder.name)) else "501"
        place = "Put the folder in nnUNet_raw" + ("" if match else ", named like Dataset501_Name")
        return (
            f"{place}. Then plan once, and train each FOLD from 0 to {len(self.folds) - 1}:\n"
            f"  nnUNetv2_plan_and_preprocess -d {number}\n"
            f"  nnUNetv2_train {number} CONFIGURATION FOLD"
        )


def export_nnunet_ladder(
    project: Project,
    name: str | None,
    folder: Path,
    progress: Progress = no_progress,
    overwrite: bool = False,
) -> LadderExport:
    """Writes a study's cases, with the masks that it pinned. Each fold validates on its run's test cases.

    A project without a study gives the ladder that a default one would have.
    """
    has_study = name is not None or Study.all(project)
    study = (
        Study.open(project, name)
        if has_study
        else design_study(project, StudyRequest(start="scratch"), progress)
    )
    record, snapshot, result = study.record, project.snapshot(), ExportResult()
    replace(study.validity(snapshot), has_older_training=False).require_trainable(study.name)
    case_ids = (*record.split.pool, *record.split.test)
    cases = [snapshot.cases[case].as_of_version(record.cases[case].mask_version) for case in case_ids]
    known = {label.value: label for label in (*project.info.retired_labels, *snapshot.labels, *record.labels)}
    values = sorted({value for label in record.labels for value in label.values})
    labels = NnunetLabels.of(snapshot, cases, tuple(known[value] for value in values))
    stems = export_stems(snapshot.cases, cases, result.problems)
    exported = ExportedLadder(
        study=record,
        stems={case: stems[case] for case in case_ids},
        label_numbers=tuple(tuple(labels.members(label)) for label in record.labels),
    )
    if any(record.cases[case].undrawn_labels for case in record.split.scored):
        text = (
            "nnU-Net ignores the whole background of a case with an undrawn structure, and so misses false "
            "positives there. Its scores for those cases will be too high."
        )
        result.problems.append(Notice("undrawn-structures", text))
    folds = nnunet_folds(study)
    splits = [
        {"train": [stems[case] for case in each.train], "val": [stems[case] for case in each.test]}
        for each in folds
    ]
    pins = {case: record.cases[case].mask_digest for case in case_ids}
    key = hashlib.sha256(
        repr((splits, pins, values, exported.label_numbers, record.channels)).encode()
    ).hexdigest()[:16]
    dataset = NnunetDataset(cases, stems, record.channels, labels, splits, mark=f"segladder ladder {key}")
    write_nnunet_dataset(project, snapshot, dataset, folder, result, progress, overwrite)
    exported.write(exported_ladders_folder(project) / f"{key}.json")
    return LadderExport(result, folds, folder)


def nnunet_folds(study: Study) -> list[Subset]:
    """The ladder's subsets in the order of nnU-Net's folds: by repeat, then size."""
    subsets = ladder_subsets(study.record, study.groups)
    return sorted(subsets, key=lambda each: (each.repeat, len(each.train), each.fold))


def exported_ladders_folder(project: Project) -> Path:
    return project.root / "nnunet"
