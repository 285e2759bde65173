"""What a study stores about itself."""

from typing import Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from engine.project import Case, Label
from engine.storage import Frozen, Record, stored_as
from engine.studies.plan import Plan
from engine.studies.recipes import Recipe, Steps


class StudyRequest(Frozen):
    """What the user asked for. None leaves the choice to the study."""

    model_config = ConfigDict(allow_inf_nan=True)  # `check_numbers` refuses them in better words

    name: str | None = None
    sizes: tuple[int, ...] | None = None
    repeats: int | None = None
    target: float | None = None
    recipe: str = "fast"
    protocol: str | None = None
    preprocessing: str | None = None
    network: str | None = None
    skip_steps: tuple[str, ...] = ()  # of the ms-brain preprocessing
    steps: int | None = None
    time_limit_minutes: float | None = None
    pool_cases: tuple[str, ...] | None = None
    test_cases: tuple[str, ...] | None = None
    test_share: float | None = None
    approved_only: bool = False
    labels: tuple[int, ...] | None = None
    channels: tuple[str, ...] | None = None
    seed: int = 0
    minutes_per_case: float | None = None


class PinnedCase(Frozen):
    # Shared by one patient's cases, and by copies of one scan.
    group: str
    mask_version: PositiveInt
    mask_digest: str
    assisted: bool = False  # its mask was made or changed with a model's help
    chosen_by_model: bool = False


class Split(Frozen):
    test: tuple[str, ...]
    validation: tuple[str, ...] = ()
    pool: tuple[str, ...]


class PilotRun(Frozen):
    steps: int
    dice: float


class TrainingLength(Frozen):
    """The number of updates that every size gets."""

    steps: Steps
    source: Literal["probe", "user", "time_limit", "plan", "recipe"]
    converged: bool = False
    # The training size that `converged` speaks for.
    checked_size: int = 0
    pilots: tuple[PilotRun, ...] = stored_as("probes", default=())


class StudyRecord(Record):
    keeps_backup = True

    name: str
    created: AwareDatetime
    segladder_version: str
    request: StudyRequest
    recipe: Recipe
    labels: tuple[Label, ...] = Field(min_length=1, max_length=255)
    channels: tuple[str, ...] = Field(min_length=1)
    cases: dict[str, PinnedCase]
    split: Split
    # For each repeat, the pool in a random order. A run trains on the first `size` cases.
    orders: tuple[tuple[str, ...], ...] = Field(min_length=1)
    sizes: tuple[PositiveInt, ...] = Field(min_length=1)
    seed: NonNegativeInt
    target: float | None = Field(gt=0, lt=1)
    minutes_per_case: float | None = Field(gt=0, le=1e6)
    plan: Plan
    # The most updates that the time limit leaves room for.
    max_steps: int | None = None
    # None until the probe has found it.
    training_length: TrainingLength | None = stored_as("budget")
    # Sums come out differently with another number of threads, so it is fixed for the study.
    threads_per_run: int = Field(ge=1, le=256)

    @model_validator(mode="after")
    def _names_only_pinned_cases(self) -> Self:
        named = {*self.split.test, *self.split.validation, *self.split.pool}.union(*self.orders)
        if not named <= self.cases.keys():
            raise ValueError("its split names cases that it does not hold")
        pool = sorted(self.split.pool)
        if (
            not self.split.test
            or set(self.split.test) & set(pool)
            or any(sorted(o) != pool for o in self.orders)
        ):
            raise ValueError("its test set and its training pool do not fit together")
        if list(self.sizes) != sorted(set(self.sizes)) or self.sizes[-1] > len(pool):
            raise ValueError("its sizes do not fit its training pool")
        if len(self.channels) != len(self.plan.preprocessing.windows_hu):
            raise ValueError("its channels and their preprocessing differ in number")
        if (
            self.training_length
            and self.training_length.source == "probe"
            and len(self.training_length.pilots) < 2
        ):
            raise ValueError("its probes are missing")
        return self

    @property
    def label_values(self) -> list[int]:
        return [label.value for label in self.labels]

    def admits(self, labelled: Case) -> bool:
        """A pool that the user listed takes in only what was labelled after the study began."""
        is_later = labelled.versions[-1].time > self.created
        return self.request.pool_cases is None or labelled.id in self.cases or is_later

    @property
    def assisted_test_cases(self) -> list[str]:
        return [case for case in self.split.test if self.cases[case].assisted]

    @property
    def chosen_by_model(self) -> set[str]:
        return {case for case, pinned in self.cases.items() if pinned.chosen_by_model}

    @property
    def scored_on_remaining(self) -> bool:
        return self.recipe.protocol.scored_on_remaining and self.request.test_cases is None


class StudyProgress(Record):
    """One line of a study's progress file."""

    state: Literal["running", "finished", "paused", "failed"]
    activity: str
    done_share: float = Field(default=0, ge=0, le=1)
    seconds_left: float | None = None
    devices: str = ""
