"""Recipes: presets that say how cases are split, prepared and trained on."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from engine.core import UserError
from engine.preprocessing import BrainSettings, BrainStep, without_steps
from engine.storage import Frozen
from engine.studies.architectures import ARCHITECTURES
from engine.studies.training_settings import TrainingSettings

RECIPE_NAMES = ("fast", "ms-brain", "prostate")


class SplitProtocol(Frozen):
    """A recipe's split, ladder of sizes and number of repeats."""

    test_share: float
    validation_share: float = 0
    # Unless the user names a test set, each run is scored on every patient that it did not train on.
    scored_on_remaining: bool = False
    # Scaled so that the largest is the whole pool. Without any, the ladder is geometric.
    sizes: tuple[int, ...] = ()
    repeats: int


class Preparation(Frozen):
    """What a recipe fixes of the preprocessing. None leaves the geometry to the plan."""

    slice_shape_yx: tuple[int, int] | None = None
    slice_distance_mm: float | None = None
    z_score_of_whole_image: bool = False
    brain_steps: tuple[BrainStep, ...] | None = None

    def brain(self, channels: tuple[str, ...]) -> BrainSettings | None:
        """The ms-brain preprocessing's settings for these channels; None if the recipe has no such steps."""
        return None if self.brain_steps is None else BrainSettings(channels=channels, steps=self.brain_steps)


class Recipe(Frozen):
    """A split protocol, a preprocessing and training settings, under one name."""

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
        training=_training(network) if network else _preset(name)["training"],
    )


def _training(network: str) -> Any:
    """The training settings that go with a network."""
    if network not in ARCHITECTURES:
        raise UserError(f"There is no network {network!r}. Choose {', '.join(ARCHITECTURES)}.")
    return _preset(ARCHITECTURES[network].recipe)["training"] | {"network": network}


def _preset(name: str) -> dict:
    if name not in RECIPE_NAMES:
        raise UserError(f"There is no recipe {name!r}. Choose {', '.join(RECIPE_NAMES)}.")
    return tomllib.loads((files("resources") / "recipes" / f"{name}.toml").read_text(encoding="utf-8"))
