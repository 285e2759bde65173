"""The out-of-distribution check: whether a new scan resembles those that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from engine.core import Notice, number_text
from engine.imaging import ChannelProfile, Grid, Intensities, Triple, Volume, measure_intensities
from engine.preprocessing import extent_zyx_mm, native_shape_zyx, spacing_zyx_mm
from engine.storage import Frozen

_SPACING_TOLERANCE = 1.6
_EXTENT_TOLERANCE = 2.0


class TrainingRange(Frozen):
    """The geometry and intensities that a model was trained on.

    Each pair is the least and the most among the training scans.
    """

    spacing_zyx_mm: tuple[Triple, Triple]
    extent_zyx_mm: tuple[Triple, Triple]
    channels: tuple[ChannelProfile, ...]


def distribution_shifts(
    known: TrainingRange,
    channels: Sequence[Volume],
    modality: str | None,
    calibrated: bool = True,
    takes_pictures: bool = False,
) -> list[Notice]:
    """One warning for each way in which the scan is unlike the training scans.

    `calibrated` and `takes_pictures` describe those.
    """
    found = _geometry_differences(known, channels[0].grid, calibrated, takes_pictures)
    modalities = sorted({channel.modality for channel in known.channels if channel.modality})
    if modality and modalities and modality not in modalities:
        found.append(
            Notice(
                "other-modality", f"It is {modality}; the model was trained on {' and '.join(modalities)}."
            )
        )
    for volume, expected in zip(channels, known.channels, strict=True):
        found += _intensity_differences(measure_intensities(volume), expected)
    return list(dict.fromkeys(found))


def _intensity_differences(measured: Intensities, expected: ChannelProfile) -> list[Notice]:
    if expected.is_hounsfield and not measured.could_be_hounsfield:
        return [
            Notice(
                "not-hounsfield",
                f"Its values run from {number_text(measured.low)} to {number_text(measured.high)}, which "
                "are not Hounsfield units. The model needs CT that has not been rescaled.",
            )
        ]
    if not (expected.is_hounsfield or expected.has_ct_values) and ChannelProfile.of([None], [measured]).is_ct:
        return [Notice("looks-like-ct", "Its values look like CT; the training scans did not.")]
    least, most = expected.zero_share
    if not least - 0.35 <= measured.zero_share <= most + 0.35:
        return [
            Notice(
                "other-blank-share",
                f"{measured.zero_share:.0%} of it is blank, against {least:.0%} to {most:.0%} in training. "
                "It may have been masked or skull-stripped differently.",
            )
        ]
    return []


def _geometry_differences(
    known: TrainingRange, grid: Grid, calibrated: bool, takes_pictures: bool
) -> list[Notice]:
    is_flat = min(grid.shape_ijk) == 1
    if takes_pictures:  # which are resized to the model's scale
        return (
            []
            if is_flat
            else [Notice("other-geometry", "It is a volume; the model was trained on pictures.")]
        )
    if calibrated and not grid.calibrated:
        return [
            Notice("other-geometry", "It has no pixel size, so it may not be at the training scans' scale.")
        ]
    axes = np.array(native_shape_zyx(grid)) > 1  # a lone slice's thickness means nothing
    measures = (
        [
            ("voxel size", spacing_zyx_mm(grid), known.spacing_zyx_mm, _SPACING_TOLERANCE),
            ("field of view", extent_zyx_mm(grid), known.extent_zyx_mm, _EXTENT_TOLERANCE),
        ]
        if calibrated
        else [("size", np.array(native_shape_zyx(grid), float), known.extent_zyx_mm, _EXTENT_TOLERANCE)]
    )

    def text(zyx: Sequence[float] | np.ndarray) -> str:
        sides = map(number_text, np.array(zyx)[axes][::-1])
        return f"{' × '.join(sides)} {'mm' if calibrated else 'voxels'}"

    return [
        Notice(
            "other-geometry",
            f"Its {what} is {text(measured)}; the training scans had "
            f"{text(least)}{'' if np.allclose(least, most) else f' to {text(most)}'}.",
        )
        for what, measured, (least, most), tolerance in measures
        if ((measured * tolerance < least) | (measured / tolerance > most))[axes].any()
    ]
