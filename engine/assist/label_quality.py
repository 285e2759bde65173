"""Ranks a project's masks by how likely they are to be wrong."""

import statistics
from collections.abc import Iterable

from engine.assist.assistance import Assistance
from engine.assist.label_error_features import Feature, label_error_features_of
from engine.assist.label_error_ranking import SUSPECT_SCORE, Suspicion, rank_cohort
from engine.assist.out_of_fold import assign_out_of_fold_models
from engine.assist.predictions import Predictor
from engine.assist.review_queue import ReviewEntry, ReviewQueue, review_folder
from engine.core import Progress, UserError, no_progress, texts
from engine.project import Case, Project, label_volumes_ml
from engine.runner import Hardware
from engine.storage import locked
from engine.studies import (
    StudyRequest,
    check_numbers,
    choose_channels,
    choose_labels,
    missing_channel_notices,
)


def review_masks(
    project: Project, hardware: Hardware, steps: int | None = None, progress: Progress = no_progress
) -> ReviewQueue:
    """With `steps`, the quick models are trained afresh for that many steps."""
    check_numbers(StudyRequest(steps=steps))
    snapshot = project.snapshot()
    channels = choose_channels(snapshot, StudyRequest())
    cases = snapshot.labelled(channels)
    labels = choose_labels(snapshot, list(cases.values()), None)
    names = {label.value: label.name for label in labels}
    usual_ml = _usual_volumes_ml(cases.values(), names)
    features: dict[str, list[Feature]] = {}
    uncertainties: dict[str, float] = {}
    notes = texts(missing_channel_notices(snapshot, channels))
    busy = f"{project.root}: its masks are being reviewed elsewhere. Let that finish."
    with locked(review_folder(project) / ".lock", busy, wait_s=1):
        models = assign_out_of_fold_models(project, snapshot, channels, labels, hardware, steps, progress)
        for model, case_ids in models.items():
            predictor = Predictor(project, model)
            for case in (cases[case_id] for case_id in case_ids):
                progress(len(features), len(cases), "Comparing the masks")
                try:
                    mask, prediction = project.load_mask(case).to_ras(), predictor.predict(case, "review")
                except UserError as error:
                    notes.append(f"Not reviewed: {error}")
                else:
                    features[case.id] = label_error_features_of(
                        mask.voxels, prediction, mask.grid, names, usual_ml
                    )
                    uncertainties[case.id] = prediction.uncertainty
        suspicions = rank_cohort(features, uncertainties)
        entries = [_entry(cases[case], suspicion) for case, suspicion in suspicions.items()]
        entries.sort(key=lambda entry: (-entry.score, entry.id))
        queue = ReviewQueue(entries=tuple(entries), notes=tuple(notes))
        # A place at the head is a prompt to change the mask, even if the case is then opened another way.
        for entry in queue.head:
            Assistance(project).record_hint(entry.id)
        queue.save(project)
    return queue


def _usual_volumes_ml(cases: Iterable[Case], values: Iterable[int]) -> dict[int, float]:
    volumes = [label_volumes_ml(case) for case in cases]
    return {value: statistics.median(each[value] for each in volumes if value in each) for value in values}


def _entry(case: Case, suspicion: Suspicion) -> ReviewEntry:
    reason = "; ".join(feature.reason for feature in suspicion.features)
    is_suspect = suspicion.score >= SUSPECT_SCORE
    x, y, z = suspicion.features[0].voxel
    return ReviewEntry(
        id=case.id,
        score=round(suspicion.score, 2),
        is_suspect=is_suspect,
        reason=f"{reason[0].upper()}{reason[1:]}." if is_suspect else f"Nothing clear; at most, {reason}.",
        voxel=(x, y, z),
        mask_digest=case.versions[-1].digest,
    )
