"""The rules that turn a plan for training from scratch into one that starts from pretrained features."""

import math

import numpy as np
from numpy.typing import NDArray

from engine.inference import Sizes, TestTimeAugmentation
from engine.studies.network_layouts import CAPACITIES, as_sizes, patches_per_scan, resolved_axes
from engine.studies.plan import Plan
from engine.studies.training_settings import Encoder, NetworkShape, TrainingSettings
from engine.weights import FEATURE_WEIGHTS

_TOKENS_PER_PICTURE = 256
_TOKENS_PER_SLICE = 196
_LEAST_VOXELS_PER_TOKEN = 4
_LEAST_SLICE_EDGE = 16
# The encoder supplies the wide view. Deeper levels would only learn a few cases by heart.
_MOST_VOLUME_LEVELS = 3
# A lesion is known by its look and not by its place, so it gains from smaller patches of more cases.
_LESION_BATCH_SIZE = 4
_LESION_BATCH_SHARE = 2 / 3  # of the cells in a batch
_LESION_CUTMIX_SHARE = 0.7
_STEPS_SHARE = 1 / 3
_LEAST_STEPS = 400
# With quarter turns, which have views of their own.
_ROTATION_RAD = 0.5


def suits_encoder(shape_zyx: NDArray[np.float64], plan: Plan) -> bool:
    """Whether a plan's network takes pretrained features, and its scans' axial slices are worth encoding."""
    in_plane = resolved_axes(shape_zyx, np.array(plan.preprocessing.spacing_zyx_mm))[1:]
    return plan.architecture.takes_features and bool(
        in_plane.all() and min(shape_zyx[1:]) >= _LEAST_SLICE_EDGE
    )


def pretrained_plan(plan: Plan, shape_zyx: NDArray[np.float64], has_only_lesions: bool) -> Plan:
    """The plan with a frozen encoder, for prepared scans of this typical shape. Its preprocessing stays."""
    network, is_volume = plan.network, plan.tiling.patch_zyx[0] > 1
    levels = _MOST_VOLUME_LEVELS if is_volume else len(network.widths)
    network = network.model_copy(
        update={name: getattr(network, name)[:levels] for name in ("widths", "strides_zyx", "kernels_zyx")}
    )
    multiple = np.prod(network.strides_zyx, axis=0)
    patch, training = np.array(plan.tiling.patch_zyx), _training(plan.training, has_only_lesions)
    if is_volume and has_only_lesions and training.batch_size < _LESION_BATCH_SIZE:
        share = _LESION_BATCH_SHARE * training.batch_size / _LESION_BATCH_SIZE
        patch = np.minimum(patch, np.maximum(4, np.round(patch * share ** (1 / 3) / multiple)) * multiple)
        training = training.model_copy(update={"batch_size": _LESION_BATCH_SIZE})
    encoder = _encoder(plan, network, shape_zyx, np.maximum(patch, np.ceil(shape_zyx / multiple) * multiple))
    # A shifted or mirrored window must be encoded again, which only a lone slice can afford.
    mirrors = plan.mirror_left_right and not is_volume
    tiling = {
        "patch_zyx": as_sizes(patch),
        "multiple_zyx": as_sizes(multiple),
        "test_time_augmentation": TestTimeAugmentation(shift_zyx=(0, 0, 0), mirrored=True)
        if mirrors
        else None,
        "coarse_to_fine": False,
        "encoder_slice_step": encoder.stride_zyx[0],
    }
    return plan.model_copy(
        update={
            "network": network.model_copy(update={"encoder": encoder}),
            "tiling": plan.tiling.model_copy(update=tiling),
            "training": training,
            "steps": max(_LEAST_STEPS, int(round(plan.steps * _STEPS_SHARE, -2))),
            "patches_per_scan": patches_per_scan(shape_zyx, as_sizes(patch)),
        }
    )


def _training(training: TrainingSettings, has_only_lesions: bool) -> TrainingSettings:
    if (augmentation := training.augmentation) is None:
        return training
    changes: dict[str, object] = {"cutmix_share": _LESION_CUTMIX_SHARE if has_only_lesions else 0}
    if augmentation.rotation_rad >= math.pi:
        changes |= {"quarter_turns": True, "rotation_rad": _ROTATION_RAD}
    return training.model_copy(update={"augmentation": augmentation.model_copy(update=changes)})


def _encoder(
    plan: Plan, network: NetworkShape, shape_zyx: NDArray[np.float64], window_zyx: NDArray[np.float64]
) -> Encoder:
    """The encoder's settings. `window_zyx` is the typical scan with the padding that the network needs."""
    slice_step = network.strides_zyx[0][0]
    slices = math.ceil(shape_zyx[0] / slice_step)
    tokens = _TOKENS_PER_SLICE if slices > 1 else _TOKENS_PER_PICTURE
    token_voxels = max(_LEAST_VOXELS_PER_TOKEN, math.sqrt(shape_zyx[1:].prod() / tokens))
    rows, columns = (int(np.clip(round(length / token_voxels), 2, 128)) for length in window_zyx[1:])
    return Encoder(
        name=FEATURE_WEIGHTS,
        layers=(6, 9, 12),
        tokens_yx=(rows, columns),
        stride_zyx=_stride_near(token_voxels, network),
        components=128,
        width=network.widths[0],
        dropout=0.3,
        noise_sd=0.5,
        view_budget=round(CAPACITIES[plan.sized_for].extra_encoded_slices / slices),
    )


def _stride_near(token_voxels: float, network: NetworkShape) -> Sizes:
    """The first level's stride along z, and in the plane that of the level nearest to a token's size."""
    strides = np.cumprod(network.strides_zyx, axis=0)
    y, x = (
        int(min(strides[:, axis], key=lambda each: abs(math.log(each / token_voxels)))) for axis in (1, 2)
    )
    return int(strides[0, 0]), y, x
