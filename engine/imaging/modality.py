"""The one test of whether a channel is CT, and the intensity statistics that it rests on."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from engine.imaging.volume import Volume
from engine.storage import Frozen

_SAMPLE_EDGE = 48


class Intensities(NamedTuple):
    """A scan's 0.5th and 99.5th percentiles, and the share of its voxels that are zero."""

    low: float
    high: float
    zero_share: float

    @property
    def could_be_hounsfield(self) -> bool:
        return self.low < -20 and 20 < self.high < 5000

    @property
    def shows_air_in_hounsfield(self) -> bool:
        return -3100 < self.low < -700 and self.could_be_hounsfield


class ChannelProfile(Frozen):
    """What the scans of one channel are like."""

    modality: str | None  # DICOM's code; "CT" also where only the values say so
    is_hounsfield: bool
    zero_share: tuple[float, float]  # the least and the most of a scan that is blank
    has_ct_values: bool = False  # at least one scan shows air in Hounsfield units

    @classmethod
    def of(cls, stated_modalities: Iterable[str | None], measured: Sequence[Intensities]) -> Self:
        """The profile of scans with these stated modalities and measured intensities."""
        stated = set(stated_modalities) - {None}
        modality = stated.pop() if len(stated) == 1 else None
        # NIfTI does not say its modality, and files called CT have sometimes been rescaled.
        has_ct_values = any(each.shows_air_in_hounsfield for each in measured)
        is_hounsfield = all(each.could_be_hounsfield for each in measured) and (
            modality == "CT" or (modality is None and has_ct_values)
        )
        zero_shares = [each.zero_share for each in measured]
        return cls(
            modality="CT" if is_hounsfield else modality,
            is_hounsfield=is_hounsfield,
            zero_share=(min(zero_shares), max(zero_shares)),
            has_ct_values=has_ct_values,
        )

    @property
    def is_ct(self) -> bool:
        return self.modality == "CT"


def measure_intensities(volume: Volume) -> Intensities:
    """The intensity statistics of an even sample of the voxels."""
    voxels = volume.to_ras().voxels.T
    sample = voxels[tuple(slice(None, None, max(1, length // _SAMPLE_EDGE)) for length in voxels.shape)]
    # NumPy sorts with vector instructions, several times as fast as `quantile` selects.
    ordered = np.sort(sample.astype(np.float32), axis=None)
    low, high = ordered[[len(ordered) // 200, -1 - len(ordered) // 200]]
    return Intensities(float(low), float(high), float((ordered == 0).mean()))
