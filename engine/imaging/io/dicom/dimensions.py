"""What tells apart the frames that a series holds at one position: their contrast, and their time."""

import re
from collections.abc import Callable
from typing import NamedTuple

from pydicom.dataset import Dataset

from engine.imaging.io.dicom.tags import binary_numbers, code, first_item, hint, unsigned

_SIEMENS_B_VALUE, _GE_B_VALUE, _PHILIPS_B_VALUE = 0x0019100C, 0x00431039, 0x20011003
_UIH_B_VALUE = 0x0065100A
_GE_B_VALUE_OFFSET = 10**9


class Contrast(NamedTuple):
    """What a frame shows. It is equal for the slices of one volume."""

    image_type: str
    echo: tuple[float, ...]
    b_value: float


class Moment(NamedTuple):
    """When a frame was taken. The fields are in order of authority; one that a file lacks is 0 or empty."""

    temporal_position: float
    phase_percent: tuple[float, ...]  # of the heartbeat or the breath
    frame_time_ms: float
    image_index: int
    acquisition_number: float
    acquired_s: float
    trigger_ms: tuple[float, ...]
    gradient: tuple[float, ...]  # some scanners give every diffusion direction the same time
    dimension_indices: tuple[float, ...]


def classic_dimensions(dataset: Dataset) -> tuple[Contrast, Moment]:
    """The contrast and moment of a file with no functional groups."""
    echo = (hint(dataset, "EchoNumbers") or hint(dataset, "EchoTime"),)
    acquired = code(dataset, "AcquisitionDateTime")
    date, time = code(dataset, "AcquisitionDate"), code(dataset, "AcquisitionTime")
    return Contrast(code(dataset, "ImageType"), echo, _b_value(dataset)), Moment(
        temporal_position=hint(dataset, "TemporalPositionIdentifier"),
        phase_percent=_phase_percent(dataset, dataset),
        frame_time_ms=hint(dataset, "FrameReferenceTime"),
        image_index=unsigned(dataset, "ImageIndex"),
        acquisition_number=hint(dataset, "AcquisitionNumber"),
        acquired_s=_seconds(date, time) if time else _seconds(acquired[:8], acquired[8:]),
        trigger_ms=(hint(dataset, "TriggerTime"), hint(dataset, "InversionTime")),
        gradient=binary_numbers(dataset, "DiffusionGradientOrientation", "f8"),
        dimension_indices=(),
    )


def enhanced_dimensions(dataset: Dataset, group: Callable[[str], Dataset]) -> tuple[Contrast, Moment]:
    """The contrast and moment of one frame. `group` gives the values of a functional group, by its name."""
    content, diffusion = group("FrameContentSequence"), group("MRDiffusionSequence")
    heart, kind = group("CardiacSynchronizationSequence"), group("MRImageFrameTypeSequence")
    frame_type = code(kind, "FrameType") or code(group("CTImageFrameTypeSequence"), "FrameType")
    contrast = Contrast(
        f"{frame_type} {code(kind, 'ComplexImageComponent')}",
        binary_numbers(group("MREchoSequence"), "EffectiveEchoTime", "f8"),
        _b_value(diffusion),
    )
    acquired = code(content, "FrameAcquisitionDateTime")
    direction = first_item(diffusion, "DiffusionGradientDirectionSequence")
    return contrast, Moment(
        temporal_position=unsigned(content, "TemporalPositionIndex"),
        phase_percent=_phase_percent(heart, group("RespiratorySynchronizationSequence")),
        frame_time_ms=0,
        image_index=0,
        acquisition_number=unsigned(content, "FrameAcquisitionNumber") or hint(dataset, "AcquisitionNumber"),
        acquired_s=_seconds(acquired[:8], acquired[8:]),
        trigger_ms=binary_numbers(heart, "NominalCardiacTriggerDelayTime", "f8"),
        gradient=binary_numbers(direction, "DiffusionGradientOrientation", "f8"),
        dimension_indices=binary_numbers(content, "DimensionIndexValues", "u4"),
    )


def _phase_percent(heart: Dataset, breath: Dataset) -> tuple[float, ...]:
    return (
        *binary_numbers(heart, "NominalPercentageOfCardiacPhase", "f4"),
        *binary_numbers(breath, "NominalPercentageOfRespiratoryPhase", "f4"),
    )


def _b_value(dataset: Dataset) -> float:
    """The diffusion weighting in s/mm², from the standard's attribute or else the maker's own."""
    if values := binary_numbers(dataset, "DiffusionBValue", "f8"):
        return round(values[0])
    maker = code(dataset, "Manufacturer").upper()
    if maker.startswith("SIEMENS"):
        return hint(dataset, _SIEMENS_B_VALUE)
    if maker.startswith("GE"):
        return hint(dataset, _GE_B_VALUE) % _GE_B_VALUE_OFFSET
    if maker.startswith("PHILIPS"):
        values = binary_numbers(dataset, _PHILIPS_B_VALUE, "f4")
    elif maker.startswith("UIH"):
        values = binary_numbers(dataset, _UIH_B_VALUE, "f8")
    return round(values[0]) if values else 0


def _seconds(date: str, time: str) -> float:
    """A date and time as a number that orders them, and counts seconds within a month."""
    clock = re.match(r"(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)?", time)
    if not clock:
        return 0
    days = int(date) if date.isdecimal() else 0
    return ((days * 24 + int(clock[1])) * 60 + int(clock[2])) * 60 + float(clock[3] or 0)
