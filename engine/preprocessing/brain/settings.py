"""Which steps run, and on which channels. This travels in a study's plan and in its models."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import Field, field_validator

from engine.core import UserError
from engine.storage import Frozen

BrainStep = Literal["registration", "skull-stripping", "bias-correction", "normalisation", "diffusion"]

# In the order in which they run.
STEP_TITLES: dict[BrainStep, str] = {
    "registration": "Rigid registration",
    "skull-stripping": "Skull stripping",
    "bias-correction": "Bias field correction (N4)",
    "normalisation": "Intensity normalisation",
    "diffusion": "Anisotropic diffusion",
}
STEPS = tuple(STEP_TITLES)

_OTHER_SPELLINGS: dict[str, BrainStep] = {"n4": "bias-correction", "normalization": "normalisation"}

Arrays = dict[str, NDArray[Any]]
# Takes a key that names a result of these scans, and how to compute it if it is not known yet.
Cache = Callable[[tuple[str, ...], Callable[[], Arrays]], Arrays]


def no_cache(key: tuple[str, ...], compute: Callable[[], Arrays]) -> Arrays:
    """A `Cache` that keeps nothing."""
    return compute()


class PreprocessingFailed(UserError):
    """A step failed on these scans, which must then be neither trained on nor segmented."""


class BrainSettings(Frozen):
    """The channels of a head, and the preprocessing steps to run on them."""

    channels: tuple[str, ...] = Field(min_length=1)
    steps: tuple[BrainStep, ...] = STEPS

    @field_validator("steps")
    @classmethod
    def _in_running_order(cls, steps: tuple[BrainStep, ...]) -> tuple[BrainStep, ...]:
        return tuple(step for step in STEPS if step in steps)

    @property
    def reference(self) -> int:
        """The channel that the others are registered to: T2, or else the first."""
        return next(iter(self._named("t2", "t2w")), 0)

    @property
    def stripping_order(self) -> list[int]:
        """The channels, best first for finding the brain. deepbet was trained on T1."""
        preferred = self._named("t1", "t1w", "t1c", "flair", "pd")
        return list(dict.fromkeys([*preferred, *range(len(self.channels))]))

    @property
    def described_steps(self) -> list[str]:
        """The steps in words, for a report's methods."""
        words: dict[BrainStep, str] = {
            "registration": f"rigid registration to {self.channels[self.reference]} (mutual information)",
            "skull-stripping": "skull stripping (deepbet, unless already stripped)",
            "bias-correction": "N4 bias field correction",
            "normalisation": "intensity normalisation (median)",
            "diffusion": "anisotropic diffusion",
        }
        return [words[step] for step in self.steps if step != "registration" or len(self.channels) > 1]

    def _named(self, *names: str) -> list[int]:
        own = [channel.casefold() for channel in self.channels]
        return [own.index(name) for name in names if name in own]


def without_steps(steps: Iterable[BrainStep], skipped: Iterable[str]) -> tuple[BrainStep, ...]:
    """The steps without those named in `skipped`, spelt as `parse_steps` takes them."""
    left_out = set(parse_steps(",".join(skipped)))
    return tuple(step for step in steps if step not in left_out)


def parse_steps(text: str) -> tuple[BrainStep, ...]:
    """The steps that a user typed, with commas between, in any order or letter case.

    The start of a name is enough.
    """
    found = set()
    for typed in filter(None, map(str.strip, text.replace(";", ",").split(","))):
        name = typed.casefold().replace("_", "-").replace(" ", "-")
        matches = [step for step in STEPS if step.startswith(_OTHER_SPELLINGS.get(name, name))]
        if not matches:
            raise UserError(f"There is no preprocessing step {typed!r}. Choose from: {', '.join(STEPS)}.")
        found.add(matches[0])
    return tuple(step for step in STEPS if step in found)
