"""One case's channels on their way through the steps. Studies, `segment` and the viewer all use this."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core import Cancelled, Progress, UserError, no_progress, parallel_map
from engine.imaging import Box, Grid, Volume, bounding_box, resample_mask
from engine.preprocessing.brain import intensities
from engine.preprocessing.brain.anatomy import MAX_BRAIN_ML, head_region, stripped_brain
from engine.preprocessing.brain.geometry import Transform, grid_in, moved, region_on, resampled_in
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
    # Not `cached_property`: before Python 3.12 it has one lock for all heads, so cases would take turns.
    _found: dict[tuple[str, ...], Arrays] = field(default_factory=dict, init=False, repr=False)
    _regions: dict[int, Volume] = field(default_factory=dict, init=False, repr=False)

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
        self._register_and_strip()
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
        grid = self.channels[space].grid
        # Skull stripping leaves zeros around the brain, and the later steps keep them.
        brain = self.brain_mask(space)
        box = bounding_box(brain.voxels) if brain and brain.voxels.any() else _whole(grid)
        for stage in self._stages(space, box, as_acquired=False):
            parts = stage.channels
        margins = [(side.start, size - side.stop) for side, size in zip(box, grid.shape_ijk, strict=True)]
        return [Volume(np.pad(part.voxels, margins), grid) for part in parts]

    def stages(self, space: int) -> Iterator[Stage]:
        """The channels after each step in turn. They are not checked, so that a failure can be looked at."""
        self._register_and_strip()
        return self._stages(space, _whole(self.channels[space].grid), as_acquired=True)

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

    @property
    def registrations(self) -> dict[int, Registration]:
        """Each channel's registration to the reference, by index. The reference itself has none."""
        return {
            index: self._register(self.settings.channels[index], self.channels[index])
            for index in self._moving
        }

    @property
    def _moving(self) -> list[int]:
        """The channels that are registered."""
        others = [index for index in range(len(self.channels)) if index != self.settings.reference]
        return others if "registration" in self.settings.steps else []

    def _register_and_strip(self) -> None:
        """Finds the brain and the transforms side by side, since none of them needs another."""
        stopped = threading.Event()

        def waiting() -> None:
            if stopped.is_set():
                raise Cancelled
            self._report("skull-stripping")

        jobs: list[Callable[[], object]] = [
            partial(self._register, self.settings.channels[index], self.channels[index])
            for index in self._moving
        ]
        if "skull-stripping" in self.settings.steps:
            jobs.insert(0, partial(self._find_brain, lambda index: find_brain(self.channels[index], waiting)))
        list(parallel_map(lambda job: job(), jobs, on_stop=stopped.set))

    def _stages(self, space: int, box: Box, as_acquired: bool) -> Iterator[Stage]:
        grid = self.channels[space].grid
        volumes = list(self.channels)
        if as_acquired or "registration" not in self.settings.steps:
            volumes = [resampled_in(scan, grid, box) for scan in volumes]
            yield Stage(None, volumes)
        for step in self.settings.steps:
            self._report(step)
            changed = parallel_map(
                partial(self._after, step, volumes, space, box),
                range(len(volumes)),
                while_waiting=partial(self._report, step),
            )
            volumes = [Volume(voxels, grid_in(grid, box)) for voxels in changed]
            yield Stage(step, volumes)

    def _after(
        self, step: BrainStep, before: list[Volume], space: int, box: Box, index: int
    ) -> NDArray[np.float32]:
        """One channel after the step, in a box of the grid of the channel numbered `space`."""
        scan = before[index]
        match step:
            case "registration":
                placed = self._moved(self.channels[index], index, space)
                return resampled_in(placed, self.channels[space].grid, box).voxels
            case "skull-stripping":
                return np.where(self._region(space).voxels[box], scan.voxels, 0)
            case "bias-correction":
                return intensities.without_bias(scan, self._moved(self._log_bias_field(index), index, space))
            case "normalisation":
                return intensities.normalised(scan.voxels, self._region(space).voxels[box])
            case "diffusion":
                return intensities.diffused(scan)

    def _recall(self, key: tuple[str, ...], compute: Callable[[], Arrays]) -> Arrays:
        if key not in self._found:
            self._found[key] = self.cache(key, compute)
        return self._found[key]

    def _register(self, name: str, scan: Volume) -> Registration:
        reference = self.settings.reference
        if name == self.settings.channels[reference]:
            return Registration(np.eye(4), 0, 1)

        def compute() -> Arrays:
            self._report("registration")
            found = register(scan, self.channels[reference])
            return {key: np.asarray(value) for key, value in found._asdict().items()}

        known = self._recall(("registration", name, self.settings.channels[reference]), compute)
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

    @property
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

        known = self._recall(("brain", *(self.settings.channels[index] for index in order)), compute)
        source = order[int(known["rank"])]
        return source, Volume(known["mask"], self.channels[source].grid.to_ras())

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
            bias = intensities.log_bias_field(self.channels[index], self._region(index))
            return {"field": bias.voxels, "affine": bias.grid.affine}

        earlier_steps = self.settings.steps[: self.settings.steps.index("bias-correction")]
        names = self.settings.channels
        known = self._recall(("bias", names[index], *earlier_steps, *names), compute)
        return Volume(known["field"], Grid.from_affine(known["field"].shape, known["affine"]))

    def _report(self, step: BrainStep) -> None:
        self.progress(self.settings.steps.index(step), len(self.settings.steps), STEP_TITLES[step])


def _whole(grid: Grid) -> Box:
    return tuple(slice(0, size) for size in grid.shape_ijk)
