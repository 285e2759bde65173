"""What a model says about one case, kept beside the case so that it is worked out once."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from engine.core import Progress, UserError, no_progress
from engine.editing import Opinion
from engine.imaging import Box, Labels, renumbered, resample_scan
from engine.inference import Model
from engine.preprocessing import classes_from_labels, finish_classes, labels_from_classes, native_shape_zyx
from engine.project import Case, Project, ProjectInfo
from engine.storage import replacing

Purpose = Literal["draft", "review"]

_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's labels and class probabilities for one case.

    Boxes and `labels` are on the case's grid, in the editor's order: right, anterior, superior.
    """

    labels: Labels
    values: Sequence[int]  # of classes 1, 2, ...
    # [class, right, anterior, superior] from 0 to 255, at the model's own spacing.
    probabilities: NDArray[np.uint8]

    def probability(self, value: int, box: Box) -> NDArray[np.float32]:
        """The probability, within a box, of one of `values`, or of the background for 0."""
        return self._sample(self.probabilities[[0, *self.values].index(value)], box)

    def opinion_of(self, value: int, parts: Sequence[int] = ()) -> Opinion | None:
        """The prediction of a label and its parts, for the editing tools; None if the model lacks it."""
        if value not in self.values:
            return None
        learned = [part for part in parts if part in self.values]

        def probability_in(box: Box) -> NDArray[np.float32]:
            return sum((self.probability(part, box) for part in learned), self.probability(value, box))

        return Opinion(renumbered(self.labels, dict.fromkeys(learned, value)), probability_in)

    def in_present_labels(self, info: ProjectInfo) -> "Prediction":
        """The prediction with the labels that were merged or deleted since its training treated alike."""
        present = {value: info.present_value(value) for value in self.values}
        if list(present) == list(present.values()):
            return self
        values = sorted(set(present.values()) - {0})
        levels = np.zeros((len(values) + 1, *self.probabilities.shape[1:]), np.uint8)
        for value, own in zip([0, *present.values()], self.probabilities, strict=True):
            total = levels[[0, *values].index(value)]
            total += np.minimum(own, 255 - total)
        return Prediction(renumbered(self.labels, present), values, levels)

    @cached_property
    def is_empty(self) -> bool:
        return not self.labels.any()

    @property
    def uncertainty(self) -> float:
        """The share of the structures that the model expects to have got wrong; 1 if it finds none."""
        wrong, found = ((255 - each).sum(dtype=np.int64) for each in (self.highest, self.probabilities[0]))
        return 1 if self.is_empty else float(wrong / found)

    def confidence(self, box: Box) -> NDArray[np.float32]:
        """The probability of the likeliest class."""
        return self._sample(self.highest, box)

    def probability_at(self, voxels: NDArray[np.intp], values: Labels) -> NDArray[np.float32]:
        """For voxels [n, 3], the probability of the value given for each.

        A value that the model lacks counts as background.
        """
        scale = np.divide(self.probabilities.shape[1:], self.labels.shape)
        classes = classes_from_labels(values.reshape(-1, 1, 1), self.values).ravel()
        levels = self.probabilities[(classes, *((voxels + 0.5) * scale).astype(int).T)]
        return np.divide(levels, 255, dtype=np.float32)

    @cached_property
    def highest(self) -> NDArray[np.uint8]:
        """The likeliest class's probability from 0 to 255, at the model's own spacing."""
        return self.probabilities.max(axis=0)

    def _sample(self, levels: NDArray[np.uint8], box: Box) -> NDArray[np.float32]:
        if levels.shape == self.labels.shape:
            return np.divide(levels[box], 255, dtype=np.float32)
        from scipy.ndimage import affine_transform

        scale, steps = np.divide(levels.shape, self.labels.shape), [side.step or 1 for side in box]
        offset = (np.array([side.start for side in box]) + 0.5) * scale - 0.5
        sampled = affine_transform(
            levels, scale * steps, offset, self.labels[box].shape, np.float32, order=1, mode="nearest"
        )
        return np.divide(sampled, 255, dtype=np.float32)


class Predictor:
    """A model file, applied to a project's cases."""

    def __init__(self, project: Project, path: Path) -> None:
        self.project = project
        self.model = Model.open(path)
        self._key = f"{_FORMAT}/{hashlib.sha256(path.read_bytes()).hexdigest()}"
        self.values = [label.value for label in self.model.card.labels]

    def predict(self, case: Case, purpose: Purpose, progress: Progress = no_progress) -> Prediction:
        """The prediction for a case: read from beside the case, or else computed and stored there."""
        path = _path(self.project, case.id, purpose)
        if stored := _read(path, self._key):
            return stored.in_present_labels(self.project.info)
        prediction = self._compute(case, progress)
        with replacing(path, durable=False) as temporary:
            np.savez_compressed(
                temporary,
                key=self._key,
                labels=prediction.labels,
                values=self.values,
                probabilities=prediction.probabilities,
            )
        return prediction.in_present_labels(self.project.info)

    def _compute(self, case: Case, progress: Progress) -> Prediction:
        card = self.model.card
        if missing := case.missing_channels(card.channels):
            raise UserError(
                f"lacks the channel {missing[0]}, which the model needs. Import it.", case=case.id
            )
        channels = self.project.load_channels(case, card.channels)
        # A model answers on its first channel's grid, which need not be the case's.
        channels[0] = resample_scan(channels[0], case.grid)
        try:
            probabilities = self.model.probabilities(channels, progress)
        except UserError as error:
            raise UserError(str(error), case=case.id) from error
        classes = finish_classes(probabilities, native_shape_zyx(case.grid), card.preprocessing)
        labels = labels_from_classes(classes, self.values).T
        return Prediction(labels, self.values, probabilities.transpose(0, 3, 2, 1))


def stored_prediction(project: Project, case_id: str, purpose: Purpose) -> Prediction | None:
    """The last prediction made for this case and purpose, by whichever model."""
    stored = _read(_path(project, case_id, purpose), f"{_FORMAT}/")
    return stored and stored.in_present_labels(project.info)


def _read(path: Path, key_prefix: str) -> Prediction | None:
    """A stored prediction whose key has this prefix. A damaged one gives None: the model makes it again."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            if not str(stored["key"]).startswith(key_prefix):
                return None
            return Prediction(stored["labels"], stored["values"].tolist(), stored["probabilities"])
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None


def _path(project: Project, case_id: str, purpose: Purpose) -> Path:
    return project.case_folder(case_id) / f"prediction-{purpose}.npz"
