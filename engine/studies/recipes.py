"""Recipes: presets that say how cases are split, prepared and trained on."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Annotated, Literal

from pydantic import Field

from engine.core import UserError
from engine.preprocessing import BrainSettings, BrainStep, without_steps
from engine.storage import Frozen

RECIPE_NAMES = ("fast", "ms-brain", "prostate")
NetworkKind = Literal["fast", "ms-brain", "prostate"]
MAX_STEPS = 10_000_000
Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)]


class SplitProtocol(Frozen):
    test_share: float
    validation_share: float = 0
    # Unless the user names a test set, each run is scored on every patient that it did not train on.
    scored_on_remaining: bool = False
    # Scaled so that the largest is the whole pool. Without any, the ladder is geometric.
    sizes: tuple[int, ...] = ()
    repeats: int


class Preparation(Frozen):
    slice_shape_yx: tuple[int, int] | None = None
    slice_distance_mm: float | None = None
    brain_steps: tuple[BrainStep, ...] | None = None

    def brain(self, channels: tuple[str, ...]) -> BrainSettings | None:
        return None if self.brain_steps is None else BrainSettings(channels=channels, steps=self.brain_steps)


class TrainingSettings(Frozen):
    network: NetworkKind
    optimiser: Literal["muon", "adam", "nesterov"]
    learning_rate: float
    schedule: Literal["linear", "plateau", "constant"]
    plateau_epochs: int = 0
    plateau_factor: float = 1
    loss: Literal["cross_entropy_and_dice", "balanced_dice"]
    batch_size: int = Field(ge=1, le=1024)
    augment: bool = False
    # Keep the weights that did best on the validation cases, if the protocol sets any aside.
    keep_best: bool = False
    # A recipe may prescribe its length in one of these ways; otherwise the study finds it.
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    steps_smallest_to_largest: tuple[Steps, Steps] | None = None

    @property
    def prescribes_length(self) -> bool:
        return bool(self.epochs or self.steps_smallest_to_largest)


class Recipe(Frozen):
    name: str
    protocol: SplitProtocol
    preprocessing: Preparation
    training: TrainingSettings


def load_recipe(
    name: str,
    *,
    protocol: str | None = None,
    preprocessing: str | None = None,
    network: str | None = None,
    skip_steps: Sequence[str] = (),
) -> Recipe:
    """A preset, with any of its three parts taken from another."""
    borrowed = {"protocol": protocol, "preprocessing": preprocessing, "network": network}
    swaps = [f"{other} {part}" for part, other in borrowed.items() if other not in (None, name)]
    preparation = _preset(preprocessing or name)["preprocessing"]
    if skip_steps:
        if "brain_steps" not in preparation:
            raise UserError("Only the ms-brain preprocessing has steps to skip. Choose it, or skip none.")
        preparation["brain_steps"] = without_steps(preparation["brain_steps"], skip_steps)
    return Recipe(
        name=f"{name} with the {' and '.join(swaps)}" if swaps else name,
        protocol=_preset(protocol or name)["protocol"],
        preprocessing=preparation,
        training=_preset(network or name)["training"],
    )


def _preset(name: str) -> dict:
    if name not in RECIPE_NAMES:
        raise UserError(f"There is no recipe {name!r}. Choose {', '.join(RECIPE_NAMES)}.")
    return tomllib.loads((files("resources") / "recipes" / f"{name}.toml").read_text(encoding="utf-8"))
