"""What a study stores about itself."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from engine.project.records import Label
from engine.storage.records import Frozen, Record
from engine.studies.plan import Plan
from engine.studies.recipes import Recipe


class StudyRequest(Frozen):
    """What the user asked for. None leaves the choice to the study."""

    name: str | None = None
    sizes: tuple[int, ...] | None = None
    repeats: int | None = None
    target: float | None = None
    recipe: str = "fast"
    protocol: str | None = None
    preprocessing: str | None = None
    network: str | None = None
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


class Split(Frozen):
    test: tuple[str, ...]
    validation: tuple[str, ...] = ()
    pool: tuple[str, ...]


class Probe(Frozen):
    steps: int
    dice: float


class Budget(Frozen):
    """The number of updates that every size gets."""

    steps: PositiveInt
    source: Literal["probe", "user", "time_limit", "plan", "recipe"]
    converged: bool = False
    # The training size that `converged` speaks for.
    checked_size: int = 0
    probes: tuple[Probe, ...] = ()


class StudyRecord(Record):
    name: str
    created: datetime
    segladder_version: str
    request: StudyRequest
    recipe: Recipe
    labels: tuple[Label, ...] = Field(min_length=1)
    channels: tuple[str, ...] = Field(min_length=1)
    cases: dict[str, PinnedCase]
    split: Split
    # For each repeat, the pool in a random order. A run trains on the first `size` cases.
    orders: tuple[tuple[str, ...], ...] = Field(min_length=1)
    sizes: tuple[PositiveInt, ...] = Field(min_length=1)
    seed: NonNegativeInt
    target: float | None
    minutes_per_case: float | None
    plan: Plan
    # The most updates that the time limit leaves room for.
    max_steps: int | None = None
    # None until the probe has found it.
    budget: Budget | None
    # Sums come out differently with another number of threads, so it is fixed for the study.
    threads_per_run: PositiveInt

    @model_validator(mode="after")
    def _names_only_pinned_cases(self) -> Self:
        named = {*self.split.test, *self.split.validation, *self.split.pool}.union(*self.orders)
        if not named <= self.cases.keys():
            raise ValueError("its split names cases that it does not hold")
        return self

    @property
    def label_values(self) -> list[int]:
        return [label.value for label in self.labels]

    @property
    def scored_on_remaining(self) -> bool:
        return self.recipe.protocol.scored_on_remaining and self.request.test_cases is None


class StudyProgress(Frozen):
    """One line of a study's progress file."""

    state: Literal["running", "finished", "paused", "failed"]
    activity: str
    done_share: float = 0
    seconds_left: float | None = None
    devices: str = ""
