"""Ranks a project's masks by how likely they are to be wrong."""

import statistics
from collections.abc import Iterable

from engine.errors import UserError
from engine.labelling.honesty import record_help
from engine.labelling.judges import assign_judges
from engine.labelling.predictions import Predictor
from engine.labelling.ranking import SUSPECT_SCORE, Verdict, judge_cohort
from engine.labelling.review_queue import ReviewEntry, ReviewQueue, review_folder
from engine.labelling.signs import Sign, find_signs
from engine.progress import Progress, no_progress
from engine.project.journals import settle_journals
from engine.project.project import Project
from engine.project.records import Case
from engine.project.review_state import label_volumes_ml
from engine.runner.pool import Hardware
from engine.storage.locks import locked
from engine.studies.designing import check_numbers
from engine.studies.records import StudyRequest
from engine.studies.selection import select_cases, select_labels


def review_masks(
    project: Project, hardware: Hardware, steps: int | None = None, progress: Progress = no_progress
) -> ReviewQueue:
    """With `steps`, the quick models are trained afresh for that many updates."""
    check_numbers(StudyRequest(steps=steps))
    settle_journals(project)
    selection = select_cases(project, project.cases(), StudyRequest())
    cases = selection.cases
    labels = select_labels(project, list(cases.values()), None)
    names = {label.value: label.name for label in labels}
    usual_ml = _usual_volumes_ml(cases.values(), names)
    signs: dict[str, list[Sign]] = {}
    uncertainties: dict[str, float] = {}
    notes = list(selection.notes)
    busy = f"{project.root}: its masks are being reviewed elsewhere. Let that finish."
    with locked(review_folder(project) / ".lock", busy, wait_s=1):
        for model, judged in assign_judges(project, selection, labels, hardware, steps, progress).items():
            predictor = Predictor(project, model)
            for case in map(cases.__getitem__, judged):
                progress(len(signs), len(cases), "Comparing the masks")
                try:
                    mask, prediction = project.load_mask(case).to_ras(), predictor.predict(case, "review")
                except UserError as error:
                    notes.append(f"Not reviewed: {error}")
                else:
                    signs[case.id] = find_signs(mask.voxels, prediction, mask.grid, names, usual_ml)
                    uncertainties[case.id] = prediction.uncertainty
        verdicts = judge_cohort(signs, uncertainties)
        entries = [_entry(cases[case], verdict) for case, verdict in verdicts.items()]
        entries.sort(key=lambda entry: (-entry.score, entry.id))
        queue = ReviewQueue(entries=tuple(entries), notes=tuple(notes))
        # A place at the head is a prompt to change the mask, even if the case is then opened another way.
        for entry in queue.head:
            record_help(project, entry.id, "hint")
        queue.save(project)
    return queue


def _usual_volumes_ml(cases: Iterable[Case], values: Iterable[int]) -> dict[int, float]:
    volumes = [label_volumes_ml(case) for case in cases]
    return {value: statistics.median(each[value] for each in volumes if value in each) for value in values}


def _entry(case: Case, verdict: Verdict) -> ReviewEntry:
    reason = "; ".join(sign.reason for sign in verdict.signs)
    is_suspect = verdict.score >= SUSPECT_SCORE
    x, y, z = verdict.signs[0].voxel
    return ReviewEntry(
        id=case.id,
        score=round(verdict.score, 2),
        is_suspect=is_suspect,
        reason=f"{reason[0].upper()}{reason[1:]}." if is_suspect else f"Nothing clear; at most, {reason}.",
        voxel=(x, y, z),
        mask_digest=case.versions[-1].digest,
    )
