"""The plan: the one preprocessing, network and training that every run of a study follows."""

from pydantic import Field, field_validator

from engine.inference import Tiling, TrainingRange
from engine.preprocessing import Preprocessing
from engine.storage import Frozen
from engine.studies.architectures import ARCHITECTURES, Architecture
from engine.studies.training_settings import DeviceKind, NetworkShape, SelfTraining, Steps, TrainingSettings


class Plan(Frozen):
    """All that a run needs to know besides its cases, seed and length. It is frozen with the study."""

    preprocessing: Preprocessing
    tiling: Tiling
    network: NetworkShape
    training: TrainingSettings
    # Axes about which a patch may be rotated: only the slice axis where slices are thick.
    rotation_axes_zyx: tuple[int, ...]
    # False where a structure belongs to one side of the body, or always slants one way.
    mirror_left_right: bool
    # The channels are one picture's red, green and blue, so their intensities change together.
    is_colour: bool = False
    # Patches are zoomed by up to this, as a logarithm: more where structures differ more in size.
    log_zoom: float
    # The number of steps that the plan expects the largest size to need.
    steps: Steps
    # How many patches cover a typical scan: one epoch is this many for each case.
    patches_per_scan: float = Field(ge=1, le=1e6)
    training_range: TrainingRange
    # What the network, batch and length were sized for. It trains on either.
    sized_for: DeviceKind = "cpu"
    self_training: SelfTraining | None = None

    @field_validator("training")
    @classmethod
    def _names_a_known_network(cls, training: TrainingSettings) -> TrainingSettings:
        if training.network not in ARCHITECTURES:
            raise ValueError("this segladder has no such network")
        return training

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.training.network]

    def tiling_after(self, steps: int) -> Tiling:
        """The tiling for a run of this length.

        A short run sees few mirrored patches and fails on one, so its test-time augmentation does not mirror.
        """
        test_time, augmentation = self.tiling.test_time_augmentation, self.training.augmentation
        if test_time is None or (augmentation and steps >= augmentation.full_strength_steps):
            return self.tiling
        if not any(test_time.shift_zyx):
            return self.tiling.model_copy(update={"test_time_augmentation": None})
        unmirrored = test_time.model_copy(update={"mirrored": False})
        return self.tiling.model_copy(update={"test_time_augmentation": unmirrored})
