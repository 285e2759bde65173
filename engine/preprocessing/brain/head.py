"""One case's channels on their way through the steps. Studies, `segment` and the viewer all use this."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core import Progress, UserError, no_progress
from engine.imaging import Grid, Volume, resample_mask, resample_scan
from engine.preprocessing.brain import intensities
from engine.preprocessing.brain.anatomy import MAX_BRAIN_ML, head_region, stripped_brain
from engine.preprocessing.brain.geometry import Transform, moved, region_on
from engine.preprocessing.brain.registration import MIN_EDGE_AGREEMENT, Registration, register
from engine.preprocessing.brain.settings import (
    STEP_TITLES,
    Arrays,
    BrainSettings,
    BrainStep,
    Cache,
    PreprocessingFailed,
    no_cache,
)
from engine.preprocessing.brain.stripping import deepbet_missing, find_brain, has_deepbet

# A head at 0.4 mm has two thirds of this.
MAX_VOXELS = 300_000_000
_MIN_BRAIN_SHARE_OF_HEAD = 0.1


class Stage(NamedTuple):
    """The channels as they are after one preprocessing step."""

    step: BrainStep | None  # the last one applied; None for the scans as they were acquired
    channels: list[Volume]


@dataclass(frozen=True)
class Head:
    """One case's channels, and their brain preprocessing.

    Each transform, mask and bias field is found when it is first needed, on the scans' own grids.
    """

    channels: Sequence[Volume]
    settings: BrainSettings
    progress: Progress = no_progress
    cache: Cache = no_cache

    def __post_init__(self) -> None:
        for name, scan in zip(self.settings.channels, self.channels, strict=True):
            if scan.voxels.size > MAX_VOXELS:
                raise UserError(f"{name} has {scan.voxels.size:,} voxels, too many for a head. Crop it.")

    def require_deepbet_if_needed(self) -> None:
        """Raises if a skull must be stripped and deepbet is missing.

        Quick where deepbet is installed. A brain that was found earlier does not need it again.
        """

        def refuse(index: int) -> Volume:
            raise deepbet_missing()

        if "skull-stripping" in self.settings.steps and not has_deepbet():
            self._find_brain(refuse)

    def check(self) -> None:
        """Raises `PreprocessingFailed` if the channels cannot be aligned, or hold no brain."""
        self.require_deepbet_if_needed()
        for index, registration in self.registrations.items():
            self._require_aligned(self.settings.channels[index], registration)
        if self._brain:
            source, brain = self._brain
            brain_ml = brain.grid.volume_ml(brain.voxels.sum())
            head_ml = brain.grid.volume_ml(head_region(self.channels[source].to_ras().voxels).sum())
            if not _MIN_BRAIN_SHARE_OF_HEAD * head_ml < brain_ml < MAX_BRAIN_ML:
                raise PreprocessingFailed(
                    f"Skull stripping failed: it found {brain_ml:.0f} ml of brain in {head_ml:.0f} ml of "
                    f"{self.settings.channels[source]}. Check that the scan shows a head and that its voxel "
                    "size is right."
                )

    def finished(self, space: int) -> list[Volume]:
        """Every channel after the last step, on the grid of the channel numbered `space`."""
        self.check()
        for stage in self.stages(space, as_acquired=False):
            channels = stage.channels
        return channels

    def stages(self, space: int, as_acquired: bool = True) -> Iterator[Stage]:
        """The channels after each step in turn. They are not checked, so that a failure can be looked at."""
        steps, grid = self.settings.steps, self.channels[space].grid
        if as_acquired or "registration" not in steps:
            volumes = [_floats_on(scan, grid) for scan in self.channels]
            yield Stage(None, volumes)
        for step in steps:
            apply = self._step_on(step, space)
            changed = []
            for index, scan in enumerate(self.channels if step == "registration" else volumes):
                self._report(step)
                changed.append(Volume(apply(index, scan), grid))
            volumes = changed
            yield Stage(step, volumes)

    def brain_mask(self, space: int) -> Volume | None:
        """The brain on the grid of the channel numbered `space`; None without skull stripping."""
        return self._region(space) if self._brain else None

    def mask_from(self, name: str, scan: Volume, mask: Volume, space: int) -> Volume:
        """Brings over a mask that was drawn on another scan of this head, which need not be a channel."""
        space_from_scan = np.eye(4)
        if "registration" in self.settings.steps and name != self.settings.channels[space]:
            registration = self._register(name, scan)
            self._require_aligned(name, registration)
            space_from_scan = np.linalg.inv(self._to_reference(space)) @ registration.reference_from_scan
        return resample_mask(moved(mask, space_from_scan), self.channels[space].grid)

    @cached_property
    def registrations(self) -> dict[int, Registration]:
        """Each channel's registration to the reference, by index. The reference itself has none."""
        return {
            index: self._register(name, self.channels[index])
            for index, name in enumerate(self.settings.channels)
            if "registration" in self.settings.steps and index != self.settings.reference
        }

    def _step_on(self, step: BrainStep, space: int) -> Callable[[int, Volume], NDArray[np.float32]]:
        grid = self.channels[space].grid
        match step:
            case "registration":
                return lambda index, scan: _floats_on(self._moved(scan, index, space), grid).voxels
            case "skull-stripping":
                return lambda _, scan: np.where(self._region(space).voxels, scan.voxels, 0)
            case "bias-correction":
                return lambda index, scan: intensities.without_bias(
                    scan, self._moved(self._log_bias_field(index), index, space)
                )
            case "normalisation":
                return lambda _, scan: intensities.normalised(scan.voxels, self._region(space).voxels)
            case "diffusion":
                return lambda _, scan: intensities.diffused(scan)

    def _register(self, name: str, scan: Volume) -> Registration:
        reference = self.settings.reference
        if name == self.settings.channels[reference]:
            return Registration(np.eye(4), 0, 1)

        def compute() -> Arrays:
            self._report("registration")
            found = register(scan, self.channels[reference])
            return {field: np.asarray(value) for field, value in found._asdict().items()}

        known = self.cache(("registration", name, self.settings.channels[reference]), compute)
        return Registration(
            known["reference_from_scan"], float(known["shift_mm"]), float(known["edge_agreement"])
        )

    def _require_aligned(self, name: str, registration: Registration) -> None:
        if not registration.succeeded:
            raise PreprocessingFailed(
                f"Registration of {name} to {self.settings.channels[self.settings.reference]} failed: their "
                f"edges agree to {registration.edge_agreement:.2f}, and {MIN_EDGE_AGREEMENT} is needed. "
                "Check that both show the same patient's head, the right way round."
            )

    def _to_reference(self, index: int) -> Transform:
        return self.registrations[index].reference_from_scan if index in self.registrations else np.eye(4)

    def _moved(self, volume: Volume, own_space: int, space: int) -> Volume:
        return moved(volume, np.linalg.inv(self._to_reference(space)) @ self._to_reference(own_space))

    @cached_property
    def _brain(self) -> tuple[int, Volume] | None:
        """The channel that the brain was found in, and its mask there; None without skull stripping."""
        if "skull-stripping" not in self.settings.steps:
            return None
        return self._find_brain(
            lambda index: find_brain(self.channels[index], lambda: self._report("skull-stripping"))
        )

    def _find_brain(self, strip: Callable[[int], Volume]) -> tuple[int, Volume]:
        order = self.settings.stripping_order

        def compute() -> Arrays:
            self._report("skull-stripping")
            for index in order:
                if (brain := stripped_brain(self.channels[index])) and brain.voxels.any():
                    return {"rank": np.array(order.index(index)), "mask": brain.voxels}
            return {"rank": np.array(0), "mask": strip(order[0]).voxels}

        known = self.cache(("brain", *(self.settings.channels[index] for index in order)), compute)
        source = order[int(known["rank"])]
        return source, Volume(known["mask"], self.channels[source].grid.to_ras())

    @cached_property
    def _regions(self) -> dict[int, Volume]:
        return {}

    def _region(self, space: int) -> Volume:
        """Where intensities are measured: the brain, or without skull stripping the whole head."""
        if space not in self._regions:
            scan = self.channels[space]
            if self._brain:
                region = self._moved(self._brain[1], self._brain[0], space)
            else:
                region = Volume(head_region(scan.to_ras().voxels), scan.grid.to_ras())
            self._regions[space] = region_on(region, scan.grid)
        return self._regions[space]

    def _log_bias_field(self, index: int) -> Volume:
        def compute() -> Arrays:
            field = intensities.log_bias_field(self.channels[index], self._region(index))
            return {"field": field.voxels, "affine": field.grid.affine}

        earlier_steps = self.settings.steps[: self.settings.steps.index("bias-correction")]
        names = self.settings.channels
        known = self.cache(("bias", names[index], *earlier_steps, *names), compute)
        return Volume(known["field"], Grid.from_affine(known["field"].shape, known["affine"]))

    def _report(self, step: BrainStep) -> None:
        self.progress(self.settings.steps.index(step), len(self.settings.steps), STEP_TITLES[step])


def _floats_on(scan: Volume, grid: Grid) -> Volume:
    return Volume(resample_scan(scan, grid).voxels.astype(np.float32), grid)
