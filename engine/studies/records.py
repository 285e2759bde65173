"""What a study stores about itself."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AwareDatetime,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from engine.core import UserError
from engine.metrics import target_metric
from engine.project import Case, Label, Snapshot
from engine.storage import Frozen, Record, stored_as
from engine.studies.plan import Plan
from engine.studies.recipes import Recipe
from engine.studies.request import Start, StudyRequest
from engine.studies.training_settings import Steps


class PinnedScan(Frozen):
    """A scan that had no mask to learn from when the study took it in."""

    group: str
    site: str
    scan_digest: str

    @classmethod
    def of(cls, snapshot: Snapshot, case: Case) -> Self:
        return cls(group=snapshot.groups[case.id], site=case.site, scan_digest="".join(case.channel_digests))

    def is_held_by(self, case: Case) -> bool:
        return self.scan_digest == "".join(case.channel_digests)


class PinnedCase(Frozen):
    """A case's patient group and mask version, as they were when the study took it in."""

    # Shared by one patient's cases, and by copies of one scan.
    group: str
    mask_version: PositiveInt
    mask_digest: str
    assisted: bool = False  # its mask was made or changed with a model's help
    chosen_by_model: bool = False
    has_unknown_voxels: bool = False
    undrawn_labels: tuple[int, ...] = ()  # the values of the study's labels that were not looked for
    site: str = ""
    scan_digest: str = ""  # release 0.1.0 pinned none

    @classmethod
    def of(cls, snapshot: Snapshot, case_id: str, labels: Iterable[Label]) -> Self:
        case = snapshot.cases[case_id]
        mask = case.versions[-1]
        return cls(
            group=snapshot.groups[case_id],
            mask_version=mask.number,
            mask_digest=mask.digest,
            assisted=mask.model_help != "none",
            chosen_by_model=case.chosen_by_model,
            has_unknown_voxels=mask.unknown_voxels > 0,
            undrawn_labels=case.unknown_labels(labels),
            site=case.site,
            scan_digest="".join(case.channel_digests),
        )

    def is_held_by(self, case: Case) -> bool:
        """Whether a case is the pinned one, and not another that was imported under its id."""
        masks = [each.digest for each in case.versions if each.number == self.mask_version]
        return masks == [self.mask_digest] and self.scan_digest in ("", "".join(case.channel_digests))

    def is_current(self, case: Case, labels: Iterable[Label]) -> bool:
        """Whether the case still has this mask, and says the same of what was drawn in it."""
        digest = case.mask and case.mask.digest
        return (digest, case.unknown_labels(labels)) == (self.mask_digest, self.undrawn_labels)


class Split(Frozen):
    """The ids of a study's test set, validation set and training pool.

    Under cross-validation there is no test set: the pool is dealt into `folds`, each held out in turn.
    """

    test: tuple[str, ...]
    validation: tuple[str, ...] = ()
    pool: tuple[str, ...]
    # Test cases that a refresh found unusable. Their patients stay out of the pool, and they may come back.
    suspended_test: tuple[str, ...] = ()
    # Cases that a model picked for labelling are no fair test, and so in none of them.
    folds: tuple[tuple[str, ...], ...] = ()
    # The cases that each refresh added to the pool.
    additions: tuple[tuple[str, ...], ...] = ()

    @property
    def scored(self) -> tuple[str, ...]:
        """The cases that get a score at every size."""
        return self.test or tuple(sorted(case for fold in self.folds for case in fold))

    @property
    def every_test_case(self) -> tuple[str, ...]:
        return (*self.test, *self.suspended_test)

    @property
    def cases(self) -> tuple[str, ...]:
        return (*self.pool, *self.validation, *self.test)


class PilotRun(Frozen):
    """One training length that was tried, and its Dice on cases held out of the pool."""

    steps: int
    dice: float


class StartPilot(Frozen):
    """The Dice of both starts at one size, on cases held out of the pool."""

    size: int
    scratch: float
    pretrained: float


class TrainingLength(Frozen):
    """The number of steps that a study's runs get, and where that number comes from."""

    steps: Steps
    source: Literal["probe", "user", "time_limit", "plan", "recipe"]
    converged: bool = False
    # The training size that `converged` speaks for.
    checked_size: int = 0
    pilots: tuple[PilotRun, ...] = stored_as("probes", default=())
    # For a recipe whose length grows with the size: the first ladder's ends, which an extension keeps.
    scaled_between_sizes: tuple[PositiveInt, PositiveInt] | None = None


class StudyRecord(Record):
    """A study's stored design: its request, split, pinned masks, ladder, plan and training length."""

    keeps_backup = True

    format: int = 2
    name: str
    created: AwareDatetime
    segladder_version: str
    training_revision: NonNegativeInt  # of the code that trains its runs: see `TRAINING_REVISION`
    request: StudyRequest
    recipe: Recipe
    labels: tuple[Label, ...] = Field(min_length=1, max_length=255)
    channels: tuple[str, ...] = Field(min_length=1)
    cases: dict[str, PinnedCase]
    # For self-training, in order of use. One that is labelled later keeps its place, so runs stay valid.
    unlabelled: dict[str, PinnedScan] = Field(default_factory=dict)
    split: Split
    # For each repeat, the pool in a random order. A run trains on the first `size` cases.
    orders: tuple[tuple[str, ...], ...] = Field(min_length=1)
    sizes: tuple[PositiveInt, ...] = Field(min_length=1)
    # Under cross-validation, for sizes that hold out several folds at once: how many runs score everyone.
    runs_per_size: dict[int, Annotated[int, Field(ge=2)]] = Field(default_factory=dict)
    seed: NonNegativeInt
    metric: str = "dice"
    target: PositiveFloat | None
    label_targets: dict[int, PositiveFloat] = Field(default_factory=dict)  # by value; they override `target`
    at: tuple[PositiveInt, ...] = ()
    at_hours: tuple[NonNegativeFloat, ...] = ()
    minutes_per_case: float | None = Field(gt=0, le=1e6)
    plan: Plan
    # The pretrained plan, until pilot runs have chosen between it and `plan`, which starts from scratch.
    rival_plan: Plan | None = None
    rival_max_steps: int | None = None
    start_pilot: StartPilot | None = None
    # Why `auto` did not try a pretrained start, though the network could take one.
    pretrained_untried: Literal["no-weights", "too-large", "time-limit"] | None = None
    # Set when the user asks for longer training: pilot runs then begin at this length.
    min_steps: Steps | None = None
    # The most steps that the time limit leaves room for.
    max_steps: int | None = None
    # None until the pilot run has found it.
    training_length: TrainingLength | None = stored_as("budget")
    # Sums come out differently with another number of threads, so it is fixed for the study.
    threads_per_run: int = Field(ge=1, le=256)
    # The other program that trained its runs, if one did. It then has scores, but no models or predictions.
    trained_by: str | None = None

    @classmethod
    def migrated(cls, stored: dict[str, Any], format: int) -> dict[str, Any]:
        for training in (stored["recipe"]["training"], stored["plan"]["training"]):
            if training["optimiser"] == "muon":
                training |= {"momentum": 0.85, "weight_decay": 0.05, "adam_betas": (0.9, 0.99)}
            # Only this setting of the augmentation outlives training: it decides how a model predicts.
            training["augmentation"] = {"full_strength_steps": 1200} if training.pop("augment") else None
        if stored["budget"] and stored["budget"]["source"] == "recipe":
            stored["budget"]["scaled_between_sizes"] = stored["sizes"][0], stored["sizes"][-1]
        return stored | {"training_revision": 0}

    @model_validator(mode="after")
    def _names_only_pinned_cases(self) -> Self:
        named = set(self.split.cases).union(*self.orders, *self.split.folds)
        if not named <= self.cases.keys():
            raise ValueError("its split names cases that it does not hold")
        pool = sorted(self.split.pool)
        if (
            bool(self.split.test) == bool(self.split.folds)
            or len(self.split.folds) == 1
            or len(set(self.split.scored)) < len(self.split.scored)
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
            raise ValueError("its pilot runs are missing")
        if max(self.runs_per_size.values(), default=0) > len(self.split.folds):
            raise ValueError("its runs do not fit its folds")
        try:
            metric = target_metric(self.metric)
        except UserError:
            raise ValueError("this segladder has no such metric") from None
        if metric.higher_is_better and max(self.target or 0, 0, *self.label_targets.values()) >= 1:
            raise ValueError("its target is impossible")
        return self

    @property
    def label_values(self) -> list[int]:
        return [label.value for label in self.labels]

    @property
    def label_classes(self) -> tuple[tuple[int, ...], ...]:
        return label_classes(self.labels)

    @property
    def unknown_class(self) -> int:
        """The class of the voxels that were not drawn."""
        return len(self.labels) + 1

    @property
    def start(self) -> Start:
        return "pretrained" if self.plan.network.encoder else "scratch"

    @property
    def needs_pilots(self) -> bool:
        """Whether pilot runs must still choose the start or the training length."""
        return self.rival_plan is not None or self.training_length is None

    @property
    def scan_ids(self) -> set[str]:
        """Every case that the study reads, with or without its mask."""
        return self.cases.keys() | self.unlabelled.keys()

    def scan(self, case_id: str) -> PinnedCase | PinnedScan:
        return self.cases.get(case_id) or self.unlabelled[case_id]

    def target_of(self, label_index: int | None) -> float | None:
        """One label's target; for None, that of the mean over labels."""
        targets = [self.label_targets.get(value, self.target) for value in self.label_values]
        if label_index is not None:
            return targets[label_index]
        return self.target if None in targets else round(fmean(filter(None, targets)), 10)

    def admits(self, labelled: Case) -> bool:
        """Whether a case may join the pool. A pool that the user listed takes only cases labelled later."""
        if self.request.pool_cases is None or labelled.id in self.cases:
            return True
        earlier = [version for version in labelled.versions if version.time <= self.created]
        return labelled.mask not in earlier and all(version.model_help == "draft" for version in earlier)

    def patient_count(self, case_ids: Iterable[str]) -> int:
        return len({self.cases[case].group for case in case_ids})

    @property
    def assisted_test_cases(self) -> list[str]:
        """The scored cases whose masks were made or changed with a model's help."""
        return [case for case in self.split.scored if self.cases[case].assisted]

    @property
    def chosen_by_model(self) -> set[str]:
        """The cases that active learning picked for labelling."""
        return {case for case, pinned in self.cases.items() if pinned.chosen_by_model}

    @property
    def scored_on_remaining(self) -> bool:
        """Whether each run is also scored on the pool's patients that it did not train on."""
        return self.recipe.protocol.scored_on_remaining and not (self.request.test_cases or self.split.folds)


class StudyProgress(Record):
    """One line of a study's progress file."""

    state: Literal["running", "finished", "paused", "failed"]
    activity: str
    done_share: float = Field(default=0, ge=0, le=1)
    seconds_left: float | None = None
    devices: str = ""


def label_classes(labels: Sequence[Label]) -> tuple[tuple[int, ...], ...]:
    """For each label, the network's classes that make it up: its own, and those of the labels inside it."""
    return tuple(
        (own, *(index for index, other in enumerate(labels, start=1) if other.value in label.includes))
        for own, label in enumerate(labels, start=1)
    )
