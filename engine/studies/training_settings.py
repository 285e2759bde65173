"""How a network is built and trained. A study's plan stores all of it, so the code holds no such number."""

from typing import Annotated, Literal

from pydantic import Field

from engine.inference import Sizes
from engine.storage import Frozen, stored_as

# Raise it with any change that gives a run other weights or scores from the same plan, cases and seed. A
# study then keeps its curve and models, and trains its runs again before it gets more. Studies that are
# older than this number have 0. tests/engine/training/test_revision.py notices such a change.
TRAINING_REVISION = 3

MAX_STEPS = 10_000_000
_VIEWS = 8  # four quarter turns, mirrored or not

Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)]

DeviceKind = Literal["cpu", "gpu"]

Share = Annotated[float, Field(ge=0, le=1)]

_TokenCount = Annotated[int, Field(ge=2, le=128)]


class Encoder(Frozen):
    """A frozen, pretrained encoder of axial slices, and how its features reach the network."""

    name: str  # of its weights
    layers: tuple[Annotated[int, Field(ge=1, le=64)], ...] = Field(min_length=1, max_length=8)
    # Each whole slice is resized to this many of the encoder's tokens.
    tokens_yx: tuple[_TokenCount, _TokenCount]
    # The voxels to one feature vector in the network. Along z, only the middle slice is encoded.
    stride_zyx: Sizes
    components: int = Field(ge=1, le=1024)  # the principal components that a run keeps
    width: int = Field(ge=1, le=1024)
    dropout: float = Field(ge=0, le=0.9)  # of whole components
    noise_sd: float = Field(ge=0, le=10)
    # Besides each scan as it is, a run encodes mirrored and turned views of about this many scans in all.
    view_budget: int = Field(ge=0, le=10**7)

    def view_counts(self, case_count: int) -> list[int]:
        """How many views each of a run's cases gets. The first get the most, since larger runs share them."""
        rounds, rest = divmod(self.view_budget, case_count)
        return [min(_VIEWS, 1 + rounds + (case < rest)) for case in range(case_count)]


class NetworkShape(Frozen):
    """A network's width and stride at each level, its local normalisation and its pretrained encoder."""

    widths: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field(min_length=1, max_length=8)
    # The first leads into the first level; each later one from a level to the next.
    strides_zyx: tuple[Sizes, ...] = Field(min_length=1, max_length=8)
    # For each level, the kernels that its convolutions take in turn. If empty, the three planes throughout.
    kernels_zyx: tuple[Annotated[tuple[Sizes, ...], Field(min_length=1)], ...] = Field(
        default=(), max_length=8
    )
    batch_norm: bool = False  # for a network that may have it or not
    # For a network that can: whether it labels only the box around a stripped brain.
    decodes_brain_only: bool = False
    # The reach of the network's local normalisation, as a standard deviation; 0 for none.
    local_normalisation_cells: float = stored_as("levelling_cells", default=0, ge=0, le=1000)
    encoder: Encoder | None = None


class Augmentation(Frozen):
    """The spatial and intensity augmentation of training patches. A share is of the patches that get it."""

    # A shorter run hardly overfits and is only slowed down, so it gets less of everything in proportion.
    full_strength_steps: Steps = 1200
    # So does a run that sees each case fewer times than this, down to `final_strength`, but for mirroring.
    full_strength_epochs: int = Field(default=100, ge=1)
    # Over this last share of a run, the strength falls toward `final_strength`, to end on realistic scans.
    easing_share: Share = 0.2
    final_strength: Share = 0.3

    foreground_share: Share = 0.6  # placed on a structure
    smallest_structure_only: bool = False  # and then always on its case's smallest, such as a lesion
    overhang: Share = 0.08  # how far a patch may reach past the scan's edge, as a share of its size

    spatial_share: Share = 0.9
    rotation_rad: float = 0.26
    quarter_turns: bool = False  # in the axial plane, and with flips, whatever the anatomy
    log_stretch: float = 0.08
    # These zooms reach twice as far as the plan's: the worst failures are organs of an unusual size.
    far_zoom_share: Share = 0.4
    through_plane_zoom_share: Share = 0.6
    elastic_sd: float = 0.03  # as a share of the patch's size

    contrast_share: Share = 0.4
    log_gamma: float = 0.5
    inverted_gamma_share: Share = 0.3
    ripple: float = 0.5  # a sine of the intensity, added to it
    ripple_frequencies: tuple[float, float] = (0.7, 2.5)
    blur_share: Share = 0.3
    blurs: tuple[float, float] = (-0.4, 0.7)  # below zero it sharpens
    noise_share: Share = 0.2
    noise_sd: float = 0.25
    cutout_share: Share = 0.3
    cutout_boxes: int = Field(default=2, ge=0, le=100)
    cutout_edges: tuple[Share, Share] = (0.15, 0.4)  # as shares of the patch's
    cutmix_share: Share = 0  # get a box of another patch, with its labels (Yun et al. 2019)
    cutmix_edges: tuple[Share, Share] = (0.4, 0.8)
    log_gain: float = 0.2
    offset: float = 0.2
    bias_field_sd: float = 0.2
    colour_amplitude: Share = 0.3  # of the changes that a colour picture's channels do not share
    ct_amplitude: Share = 0.3  # CT is calibrated, so its values change less


class SelfTraining(Frozen):
    """Self-training: a teacher labels unlabelled scans, and the next network learns from its surest masks."""

    most_scans: int = Field(ge=1, le=100_000)
    teacher_share: float = Field(default=0.5, gt=0, le=1)  # of the run's steps, for all teachers together
    # For each teacher in turn, the share of its masks that is kept.
    kept_shares: tuple[Share, ...] = Field(default=(0.4, 0.6), min_length=1, max_length=8)
    # The labelled cases are drawn often enough to give about this share of the patches, or more.
    labelled_share: float = Field(default=1 / 3, gt=0, lt=1)

    def scans_for(self, size: int, available: int) -> int:
        """How many unlabelled scans a run takes: none if they are fewer than its labelled cases."""
        count = min(available, self.most_scans)
        return count if count >= size else 0


class TrainingSettings(Frozen):
    """A recipe's network, optimiser, loss and augmentation."""

    network: str  # a key of `ARCHITECTURES`
    optimiser: Literal["muon", "adam", "nesterov"]
    learning_rate: float
    momentum: Share = 0.9  # Muon's or Nesterov's
    weight_decay: float = 0  # on the weights that Muon trains
    adam_betas: tuple[Share, Share] = (0.9, 0.999)
    schedule: Literal["linear", "plateau", "constant"]
    warm_up_steps: Steps = 5
    decaying_share: Share = 0.8  # of a run under the linear schedule
    plateau_epochs: int = 0
    plateau_factor: float = 1
    loss: Literal["cross_entropy_and_dice", "balanced_dice"]
    batch_size: int = Field(ge=1, le=1024)
    augmentation: Augmentation | None = None
    # Keep the weights that did best on the validation cases, if the protocol sets any aside.
    keep_best: bool = False
    # A recipe may prescribe its length in one of these ways; otherwise the study finds it.
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    steps_smallest_to_largest: tuple[Steps, Steps] | None = None

    @property
    def prescribes_length(self) -> bool:
        return bool(self.epochs or self.steps_smallest_to_largest)
