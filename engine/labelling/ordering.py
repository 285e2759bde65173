"""Orders unlabelled cases so that the model is unsure of each, and no two are alike."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing.edits import bounds, padded, whole
from engine.imaging.volume import Volume
from engine.labelling.predictions import Prediction
from engine.preprocessing.scaling import resize

_THUMBNAIL_SHAPE = (6, 6, 6)
_MARGIN_VOXELS = (4, 4, 4)


class Impression(NamedTuple):
    uncertainty: float
    looks: NDArray[np.float32]  # a thumbnail of the scan around them, and of their shape


def impression_of(scan: Volume, prediction: Prediction) -> Impression:
    """`scan` is on the case's grid."""
    labels = prediction.labels
    box = bounds(labels)
    around = padded(box, _MARGIN_VOXELS, labels.shape) if box else whole(labels.shape)
    image = resize(scan.to_ras().voxels[around], _THUMBNAIL_SHAPE).ravel()
    shape = resize(labels[around] > 0, _THUMBNAIL_SHAPE).ravel()
    looks = np.concatenate([(image - image.mean()) / (image.std() or 1), 2 * shape])
    return Impression(prediction.uncertainty, looks)


def order_by_need(
    candidates: Mapping[str, Impression],
    labelled: Sequence[Impression],
    groups: Mapping[str, str],
    count: int,
) -> list[str]:
    """Each pick has the largest product of its uncertainty and its distance from all cases before it.

    A patient's second case waits until every other patient has had one.
    """
    ids = list(candidates)
    uncertainty = np.array([each.uncertainty for each in candidates.values()]) + 1e-6
    looks = np.array([each.looks for each in candidates.values()])
    patients = np.array([groups[case] for case in ids])
    distance = np.full(len(ids), np.inf)
    for known in labelled:
        distance = np.minimum(distance, np.linalg.norm(looks - known.looks, axis=1))
    turns = np.zeros(len(ids))
    picks = []
    for _ in range(min(count, len(ids))):
        need = uncertainty * (distance if np.isfinite(distance).all() else 1)
        pick = int(np.lexsort((-need, turns))[0])
        picks.append(ids[pick])
        distance = np.minimum(distance, np.linalg.norm(looks - looks[pick], axis=1))
        turns[patients == patients[pick]] += 1
        turns[pick] = np.inf
    return picks
