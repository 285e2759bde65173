"""One training run: what it is given, and the files that it leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from engine.imaging import MAX_IMAGE_BYTES
from engine.metrics import Overlap, mean_of_defined
from engine.storage import Record
from engine.studies.plan import Plan
from engine.studies.prepared import PreparedCase

CLEARED_FILE = "cleared"
TEACHERS_FOLDER = "teachers"  # inside a run's own, until its self-training ends
_MOST_SCORED_TRAINING_CASES = 32


class RunResult(Record):
    """What a run ended with: its overlaps on the test cases, or why it failed."""

    # For each scored case, one entry for each of the study's labels, counted on the scan's own grid.
    # A label that was not drawn in a case has no voxels there, and so no score.
    overlaps: dict[str, tuple[Overlap, ...]]
    # The same for some of its own training cases. None are scored in a pilot run.
    training_overlaps: dict[str, tuple[Overlap, ...]] = Field(default_factory=dict)
    seconds: float = Field(ge=0, le=1e9)
    device: str
    # Why there are no scores. A run that diverged stays failed: trying again would pick the lucky seeds.
    failure: str | None = None
    training_revision: int = 0  # see `TRAINING_REVISION`

    @model_validator(mode="after")
    def _counts_are_possible(self) -> Self:
        for reference, predicted, shared in (each for row in self.overlaps.values() for each in row):
            if not 0 <= shared <= min(reference, predicted) or max(reference, predicted) > MAX_IMAGE_BYTES:
                raise ValueError("its voxel counts are impossible")
        return self

    @property
    def on_training_cases(self) -> Self:
        """This result as if its own training cases had been the test cases."""
        return self.model_copy(update={"overlaps": self.training_overlaps})

    def train_dice(self, label_index: int | None = None) -> float | None:
        return self.on_training_cases.dice(label_index)

    def case_dice(self, label_index: int | None = None) -> dict[str, float]:
        """Each case's Dice, for one label or as the mean over labels.

        Cases where the reference and the prediction are both empty are left out.
        """
        labels = slice(None) if label_index is None else slice(label_index, label_index + 1)
        means = {
            case: mean_of_defined(each.dice for each in row[labels]) for case, row in self.overlaps.items()
        }
        return {case: dice for case, dice in means.items() if dice is not None}

    def dice(self, label_index: int | None = None) -> float | None:
        """The mean of `case_dice`; None if no case has a score."""
        return mean_of_defined(self.case_dice(label_index).values())


@dataclass(frozen=True, slots=True)
class Run:
    """One network, trained on one subset of the pool and scored.

    Its files are named by what went into them, so a finished run is found only while it is valid.
    """

    size: int
    repeat: int  # from 1; 0 for a pilot run
    steps: int
    seed: int
    train_cases: tuple[str, ...]
    test_cases: tuple[str, ...]
    folder: Path
    scoring_key: str
    fold: int = 0  # from 1, under cross-validation
    left_out_site: str = ""
    unlabelled_cases: tuple[str, ...] = ()  # it learns from their scans, but never sees a mask of theirs

    @property
    def title(self) -> str:
        if self.left_out_site:
            return f"Size {self.size}, without site {self.left_out_site}"
        if not self.test_cases:
            return f"The model on all {self.size} cases"
        return f"Size {self.size}, repeat {self.repeat}" + (f", fold {self.fold}" if self.fold else "")

    @property
    def weights_path(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def history_path(self) -> Path:
        """The training history: an array [step, (loss, soft Dice)] of the training batches."""
        return self.folder / "history.npy"

    @property
    def checkpoint_path(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def progress_path(self) -> Path:
        return self.folder / "step.txt"

    @property
    def result_path(self) -> Path:
        return self.folder / f"result-{self.scoring_key}.json"

    @property
    def predictions_path(self) -> Path:
        return self.folder / f"predictions-{self.scoring_key}.npz"

    @property
    def cleared_path(self) -> Path:
        """A file that marks the weights as cleared by the user, and so not lost."""
        return self.folder / CLEARED_FILE

    def result(self) -> RunResult | None:
        return RunResult.read(self.result_path, verify=True) if self.result_path.exists() else None

    def steps_done(self) -> int:
        try:
            return max(0, min(self.steps, int(self.progress_path.read_bytes())))
        except (OSError, ValueError):  # not begun, or caught in the middle of being written
            return 0

    def steps_left(self) -> int:
        """How much training is still to do: none if it needs only scoring."""
        if self.weights_path.exists():
            return 0
        return self.steps - self.steps_done() if self.checkpoint_path.exists() else self.steps


@dataclass(frozen=True, slots=True)
class Job:
    """All that a worker needs for a run. It reads no project."""

    run: Run
    plan: Plan
    training_revision: int
    label_classes: tuple[tuple[int, ...], ...]  # as `StudyRecord.label_classes`
    threads: int
    train: tuple[PreparedCase, ...]
    validation: tuple[PreparedCase, ...]
    test: tuple[PreparedCase, ...]
    unlabelled: tuple[PreparedCase, ...] = ()  # for self-training, which never reads their masks

    @property
    def label_count(self) -> int:
        return len(self.label_classes)


@dataclass(frozen=True, slots=True)
class Timing:
    """What a short trial of a job measured."""

    step_s: float
    scoring_s_per_case: float
    weights_bytes: int
    device: str


def scored_training_count(size: int, test_count: int) -> int:
    """How many of its own cases a run is scored on. As many as its test cases give as precise a mean."""
    return min(_MOST_SCORED_TRAINING_CASES, size, test_count)
