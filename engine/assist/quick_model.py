"""The quick model: a short run on the first few masks, which drafts until a study has a model."""

import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from engine.assist.leakage_guard import reserved_for_testing
from engine.assist.out_of_fold import Fold, delete_fold
from engine.assist.unstored import trained, unstored_runs
from engine.core import Progress, UserError, counted, usable_cores
from engine.project import Case, Project, Snapshot, usual_channels
from engine.runner import Hardware, LocalPool, model_card
from engine.storage import checksum_matches, locked
from engine.studies import (
    CAPACITIES,
    Split,
    Study,
    StudyRequest,
    Subset,
    assemble_study,
    choose_labels,
    second_reader_folder,
)

_STEPS = 150
# A short run is usually augmented little, but one or two cases are learned by heart at once.
_FULL_AUGMENTATION_STEPS = 200
# More would take longer and add little to so short a run; by then a study is worth its time.
_MOST_CASES = 12
_MOST_FURTHER_SLICES = 40  # mirrored and turned views to encode, besides the scans as they are
_WAIT_S = 1800


class QuickModel(NamedTuple):
    """A stored quick model, and what it was trained on."""

    path: Path
    trained_on: Fold


def stored_quick_model(project: Project) -> QuickModel | None:
    """The latest quick model. It is only a cache, so a damaged record counts as none."""
    for path in _folder(project).glob("quick-*.onnx"):
        with suppress(UserError):
            return QuickModel(path, Fold.read(path.with_suffix(".json")))
    return None


def quick_training_cases(project: Project, snapshot: Snapshot) -> list[Case]:
    """The cases for a quick model to learn from: approved ones first, and none that is reserved for testing.

    A second reader's project has none, since that reader must draw unaided.
    """
    if second_reader_folder(Project(project.root.parent)) == project.root:
        return []
    channels, reserved = usual_channels(snapshot.labelled().values()), reserved_for_testing(project, snapshot)
    cases = [
        case
        for case in snapshot.labelled(channels).values()
        if case.id not in reserved and snapshot.labels_in([case])
    ]
    return sorted(cases, key=lambda case: case.state != "approved")[:_MOST_CASES]


def update_quick_model(project: Project, snapshot: Snapshot, progress: Progress) -> QuickModel | None:
    """The quick model of today's masks, trained unless it is stored; None without a mask to learn from."""
    if not (cases := quick_training_cases(project, snapshot)):
        return None
    labels = choose_labels(snapshot, cases, None)
    wanted = Fold(
        channels=usual_channels(cases),
        label_values=tuple(label.value for label in labels),
        mask_digests={case.id: case.versions[-1].digest for case in cases},
    )
    folder = _folder(project)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "training.lock", "Another window is training a quick model. Try again.", _WAIT_S):
        stored = stored_quick_model(project)
        if stored and stored.trained_on == wanted and checksum_matches(stored.path.read_bytes()):
            return stored
        path = folder / f"quick-{secrets.token_hex(4)}.onnx"
        with LocalPool(Hardware(workers=1)) as pool:
            request = StudyRequest(name="quick", sizes=(len(cases),), repeats=1, unlabelled="no")
            # A record needs a test set or folds, and these hold nobody out.
            split = Split(test=(), pool=tuple(wanted.mask_digests), folds=((), ()))
            study = assemble_study(project, snapshot, request, split, wanted.channels, labels, progress)
            _train(_made_quick(study, folder / "training"), path, pool, progress)
        wanted.write(path.with_suffix(".json"))
        for other in set(folder.glob("quick-*.onnx")) - {path}:
            delete_fold(other)
    return QuickModel(path, wanted)


def _made_quick(study: Study, folder: Path) -> Study:
    """The study under its pretrained plan, if it has one, with few views to encode."""
    plan = study.record.rival_plan or study.record.plan
    if encoder := plan.network.encoder:
        share = _MOST_FURTHER_SLICES / CAPACITIES[plan.sized_for].extra_encoded_slices
        encoder = encoder.model_copy(update={"view_budget": round(encoder.view_budget * share)})
        plan = plan.model_copy(update={"network": plan.network.model_copy(update={"encoder": encoder})})
    if augmentation := plan.training.augmentation:
        augmentation = augmentation.model_copy(update={"full_strength_steps": _FULL_AUGMENTATION_STEPS})
        plan = plan.model_copy(
            update={"training": plan.training.model_copy(update={"augmentation": augmentation})}
        )
    quick = study.changed(plan=plan, rival_plan=None, threads_per_run=max(1, min(8, usable_cores() - 1)))
    return replace(quick, scratch_folder=folder)


def _train(study: Study, path: Path, pool: LocalPool, progress: Progress) -> None:
    run = study.make_run(Subset(1, study.record.split.pool, ()), _STEPS)
    with unstored_runs(study, progress):
        ((_, result),) = trained(study, [run], pool, f"Learning from {counted(run.size, 'mask')}", progress)
        pool.submit(
            "export_onnx", study.record.plan, model_card(study, run, result), run.weights_path, path
        ).result()


def _folder(project: Project) -> Path:
    return project.root / "cache" / "quick-model"
