"""Active learning: which cases to label next, at random or by the model's uncertainty and embedding."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.assist.batch import Batch, BatchOrder
from engine.assist.goal import labelling_goal
from engine.assist.leakage_guard import reserved_for_testing
from engine.assist.model_choice import drafting_model
from engine.assist.predictions import Prediction
from engine.core import Progress, UserError, no_progress
from engine.editing import bounds, padded, whole
from engine.imaging import Volume
from engine.preprocessing import resize
from engine.project import Case, Project, Snapshot
from engine.studies import take_patients

_FIRST_BATCH = 10
# Beyond this many, more labelled cases hardly change which unlabelled ones are unlike them.
_MOST_COMPARED = 200
_THUMBNAIL_SHAPE = (6, 6, 6)
_MARGIN_VOXELS = (4, 4, 4)


def choose_batch(
    project: Project, order: BatchOrder = "random", count: int | None = None, progress: Progress = no_progress
) -> Batch:
    """Chooses and stores the cases to label next, replacing the last batch.

    By default their number follows the forecast.
    """
    if count is not None and count < 1:
        raise UserError(f"The batch is to hold {count} cases; it must hold at least 1.")
    snapshot = project.snapshot()
    groups, reserved, waiting = snapshot.groups, reserved_for_testing(project, snapshot), snapshot.unlabelled
    goal = labelling_goal(project, snapshot)
    count = count or (goal.batch_size if goal else _FIRST_BATCH)
    if goal:  # more cases of its test patients would add nothing to its pool
        tested = {groups.get(case) for case in goal.study.record.split.test}
        waiting = [case for case in waiting if groups[case.id] not in tested]
    if not waiting:
        raise UserError(
            "no case that a study could learn from lacks a mask. Import more scans.", path=project.root
        )
    drawn = take_patients((case.id for case in waiting), groups, len(waiting), "next")
    if goal:  # those that can have a draft come first; which they are is itself a random draw
        drawn.sort(key=lambda case: case in reserved)
    picks = []
    if order == "model":
        free = [case for case in waiting if case.id not in reserved]
        picks = _model_picks(project, snapshot, free, count, progress)
    for case in waiting:
        if case.chosen_by_model != (chosen := case.id in picks):
            mark = {"chosen_by_model": chosen}
            project.update_case(case.id, lambda now, mark=mark: now.model_copy(update=mark))  # type: ignore[misc]
    batch = Batch(order=order, cases=tuple(dict.fromkeys([*picks, *drawn]))[:count])
    batch.save(project)
    return batch


def _model_picks(
    project: Project, snapshot: Snapshot, free: Sequence[Case], count: int, progress: Progress
) -> list[str]:
    predictor = drafting_model(project, progress=progress)
    channels = predictor.model.card.channels
    free = [case for case in free if not case.missing_channels(channels)]
    labelled = list(snapshot.labelled(channels).values())
    labelled = labelled[:: len(labelled) // _MOST_COMPARED + 1]
    embeddings: dict[str, CaseEmbedding] = {}
    for case in (*free, *labelled):
        progress(len(embeddings), len(free) + len(labelled), "Asking the model about each case")
        embeddings[case.id] = embed_case(project.load_channel(case, 0), predictor.predict(case, "draft"))
    candidates = {case.id: embeddings.pop(case.id) for case in free}
    return order_by_need(candidates, list(embeddings.values()), snapshot.groups, count) if free else []


class CaseEmbedding(NamedTuple):
    """What active learning knows of one case: the model's uncertainty, and the case's embedding."""

    uncertainty: float
    embedding: NDArray[np.float32]  # thumbnails of the scan around the predicted labels, and of their shape


def embed_case(scan: Volume, prediction: Prediction) -> CaseEmbedding:
    """A case's uncertainty and embedding, from a prediction. `scan` is on the case's grid."""
    labels = prediction.labels
    box = bounds(labels)
    around = padded(box, _MARGIN_VOXELS, labels.shape) if box else whole(labels.shape)
    image = resize(scan.to_ras().voxels[around], _THUMBNAIL_SHAPE).ravel()
    shape = resize(labels[around] > 0, _THUMBNAIL_SHAPE).ravel()
    embedding = np.concatenate([(image - image.mean()) / (image.std() or 1), 2 * shape])
    return CaseEmbedding(prediction.uncertainty, embedding)


def order_by_need(
    candidates: Mapping[str, CaseEmbedding],
    labelled: Sequence[CaseEmbedding],
    groups: Mapping[str, str],
    count: int,
) -> list[str]:
    """Picks `count` candidates, each with the largest product of uncertainty and distance.

    The distance is in the embedding, to the nearest case that is labelled or already picked. A patient's
    second case waits until every other patient has had one.
    """
    ids = list(candidates)
    uncertainty = np.array([each.uncertainty for each in candidates.values()]) + 1e-6
    embedding = np.array([each.embedding for each in candidates.values()])
    patients = np.array([groups[case] for case in ids])
    distance = np.full(len(ids), np.inf)
    for known in labelled:
        distance = np.minimum(distance, np.linalg.norm(embedding - known.embedding, axis=1))
    turns = np.zeros(len(ids))
    picks = []
    for _ in range(min(count, len(ids))):
        need = uncertainty * (distance if np.isfinite(distance).all() else 1)
        pick = int(np.lexsort((-need, turns))[0])
        picks.append(ids[pick])
        distance = np.minimum(distance, np.linalg.norm(embedding - embedding[pick], axis=1))
        turns[patients == patients[pick]] += 1
        turns[pick] = np.inf
    return picks
