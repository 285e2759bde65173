"""Recipes: presets that say how cases are split, prepared and trained on."""

import tomllib
from importlib.resources import files
from typing import Literal

from pydantic import PositiveInt

from engine.errors import UserError
from engine.storage.records import Frozen

RECIPE_NAMES = ("fast", "ms-brain", "prostate")
NetworkKind = Literal["fast", "ms-brain", "prostate"]


class Protocol(Frozen):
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


class Training(Frozen):
    network: NetworkKind
    optimiser: Literal["muon", "adam", "nesterov"]
    learning_rate: float
    schedule: Literal["linear", "plateau", "constant"]
    plateau_epochs: int = 0
    plateau_factor: float = 1
    loss: Literal["cross_entropy_and_dice", "balanced_dice"]
    batch_size: PositiveInt
    augment: bool = False
    # Keep the weights that did best on the validation cases, if the protocol sets any aside.
    keep_best: bool = False
    # A recipe may prescribe its length in one of these ways; otherwise the study finds it.
    epochs: int | None = None
    steps_smallest_to_largest: tuple[int, int] | None = None

    @property
    def prescribes_length(self) -> bool:
        return bool(self.epochs or self.steps_smallest_to_largest)


class Recipe(Frozen):
    name: str
    protocol: Protocol
    preprocessing: Preparation
    training: Training


def load_recipe(
    name: str, *, protocol: str | None = None, preprocessing: str | None = None, network: str | None = None
) -> Recipe:
    """A preset, with any of its three parts taken from another."""
    borrowed = {"protocol": protocol, "preprocessing": preprocessing, "network": network}
    swaps = [f"{other} {part}" for part, other in borrowed.items() if other not in (None, name)]
    return Recipe(
        name=f"{name} with the {' and '.join(swaps)}" if swaps else name,
        protocol=_preset(protocol or name)["protocol"],
        preprocessing=_preset(preprocessing or name)["preprocessing"],
        training=_preset(network or name)["training"],
    )


def _preset(name: str) -> dict:
    if name not in RECIPE_NAMES:
        raise UserError(f"There is no recipe {name!r}. Choose {', '.join(RECIPE_NAMES)}.")
    return tomllib.loads((files("resources") / "recipes" / f"{name}.toml").read_text(encoding="utf-8"))
