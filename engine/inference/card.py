"""What a model file says about itself. It names no case, patient or folder."""

from typing import Self

from pydantic import Field, model_validator

from engine.core import UserError
from engine.inference.mean_image import MeanImage, reversals
from engine.inference.out_of_distribution import TrainingRange
from engine.inference.plausibility import UsualMasks
from engine.inference.tiling import Tiling
from engine.preprocessing import Preprocessing
from engine.storage import Frozen, Record

METADATA_KEY = "segladder"
INPUT_NAME = "image"
OUTPUT_NAME = "probabilities"
UNMEASURED = "its accuracy is not measured, since no test case holds its structures"
MODEL_REMEDY = "Choose a file made by `segladder export`."


class ModelLabel(Frozen):
    """One structure that a model segments, with its test Dice."""

    value: int = Field(ge=1, le=65535)
    name: str
    colour: str = Field(pattern=r"^#[0-9a-fA-F]{6}$")
    dice: float | None  # mean over the test cases; None if none held this label
    includes: tuple[int, ...] = Field(default=(), max_length=255)  # for a region: the labels inside it
    is_union: bool = False  # it is only those, so no voxel holds its value

    @property
    def values(self) -> tuple[int, ...]:
        return (self.value, *self.includes)


class ModelCard(Record):
    """A model's description, kept in its ONNX metadata: what it takes and gives, and how well it scored."""

    format: int = 2
    segladder_version: str
    recipe: str
    channels: tuple[str, ...] = Field(min_length=1, max_length=1000)
    labels: tuple[ModelLabel, ...] = Field(min_length=1, max_length=255)
    # The mean over test cases of the mean over labels; None if no test case gave a score.
    dice: float | None = Field(ge=0, le=1)
    training_case_count: int
    test_case_count: int
    preprocessing: Preprocessing
    tiling: Tiling
    training_range: TrainingRange
    calibrated: bool = True  # whether every training scan had a voxel size
    # For the quality flag. None where the training pool had too few cases to tell.
    usual_masks: UsualMasks | None = None
    mean_image: MeanImage | None = None

    @property
    def regions(self) -> dict[str, tuple[int, ...]]:
        """By name, the mask values of each label that includes others."""
        nested = (label for label in self.labels if label.includes)
        return {label.name: label.includes if label.is_union else label.values for label in nested}

    @property
    def label_classes(self) -> list[tuple[int, ...]]:
        """For each label, the network's classes that make it up."""
        class_of = {label.value: index for index, label in enumerate(self.labels, start=1)}
        return [tuple(class_of[value] for value in label.values) for label in self.labels]

    @classmethod
    def unreadable(cls, cause: str, origin: object) -> UserError:
        return UserError(f"{cause}. {MODEL_REMEDY}", path=origin)

    @model_validator(mode="after")
    def _describes_every_channel(self) -> Self:
        if not len(self.channels) == len(self.preprocessing.windows_hu) == len(self.training_range.channels):
            raise ValueError("its channels and their preprocessing differ in number")
        if not {value for label in self.labels for value in label.includes} <= {
            each.value for each in self.labels
        }:
            raise ValueError("a region includes a label that it lacks")
        if self.preprocessing.brain and self.preprocessing.brain.channels != self.channels:
            raise ValueError("its brain preprocessing is for other channels")
        return self

    @model_validator(mode="after")
    def _describes_its_own_training(self) -> Self:
        masks, image, label_count = self.usual_masks, self.mean_image, len(self.labels)
        if masks and (
            len(masks.structures) != label_count
            or any(max(order[:2]) >= label_count for order in masks.orders)
        ):
            raise ValueError("its usual masks are of other labels")
        if image and (
            len(image.cells) != len(self.channels) or len(image.bounds) != len(reversals(len(self.channels)))
        ):
            raise ValueError("its mean image is of other channels")
        return self
