"""Sorts a series' frames into acquisitions, and those at each position into volumes."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError
from engine.imaging.grid import rounding_mm
from engine.imaging.io.dicom.headers import DicomFrame
from engine.imaging.io.dicom.planes import distinct_planes

_SAME_PLACE_MM = 0.01
_EVEN_WITHIN_STEPS = 0.2  # positions are often rounded to a tenth of a millimetre
_FEWEST_SLICES = 3
_PAUSE_S = 3
_OWN_FOLDERS = "put each acquisition in a folder of its own."


class _Sweep(NamedTuple):
    """Frames that may be one acquisition: their indices, the lowest one's, and their ascending depths."""

    members: list[int]
    lowest: int
    depths_mm: NDArray[np.float64]


def is_even(depths_mm: NDArray[np.float64]) -> bool:
    """Whether ascending depths are evenly spaced."""
    gaps = np.diff(depths_mm)
    drift = depths_mm - depths_mm[0] - gaps.mean() * np.arange(len(depths_mm))
    return bool(abs(drift).max() <= _EVEN_WITHIN_STEPS * gaps.min())


def acquisitions(
    images: Sequence[DicomFrame], normal: NDArray[np.float64]
) -> tuple[list[list[DicomFrame]], tuple[Notice, ...]]:
    """The frames as one group, or as several if the series goes over a region again at other positions."""
    images = sorted(images, key=lambda image: (image.header.instance_number, image.frame.number))
    depths = np.array([image.frame.position_mm for image in images]) @ normal
    places = _distinct(depths)
    for keys in _groupings(images, depths):
        members = defaultdict(list)
        for index, key in enumerate(keys):
            members[key].append(index)
        if not 1 < len(members) <= len(images) / _FEWEST_SLICES:
            continue
        sweeps = [
            _Sweep(each, each[depths[each].argmin()], _distinct(depths[each])) for each in members.values()
        ]
        if _are_separate(sweeps, places, images):
            groups = [[images[index] for index in sweep.members] for sweep in sweeps]
            warning = Notice(
                "several-acquisitions",
                f"The series holds {len(groups)} acquisitions, such as contrast phases, at different "
                f"positions. Each was read as a volume of its own. For separate cases, {_OWN_FOLDERS}",
            )
            return sorted(groups, key=lambda group: _order(group[0])), (warning,)
    return [images], ()


def _groupings(images: list[DicomFrame], depths: NDArray[np.float64]) -> Iterator[Sequence[Hashable]]:
    """Each way in which the headers may mark acquisitions, as a key for each frame."""
    moments = [image.frame.moment for image in images]
    yield [(moment.temporal_position, moment.phase_percent) for moment in moments]
    yield [moment.acquisition_number for moment in moments]
    yield [image.frame.contrast for image in images]
    yield [moment.frame_time_ms for moment in moments]
    times = np.unique([moment.acquired_s for moment in moments])
    after_pauses = times[np.diff(times, prepend=-np.inf) > _PAUSE_S]
    yield np.searchsorted(after_pauses, [moment.acquired_s for moment in moments], side="right").tolist()
    # With nothing else to go by: where the instance numbers jump back to go through the slices again.
    steps = np.diff(depths)
    yield [0, *np.cumsum(steps * np.sign(steps).sum() < 0).tolist()]


def _are_separate(sweeps: list[_Sweep], places_mm: NDArray[np.float64], images: list[DicomFrame]) -> bool:
    """Whether these are whole stacks over one region, and neither one stack's parts nor a plain 4D series."""
    if any(len(sweep.depths_mm) < _FEWEST_SLICES for sweep in sweeps):
        return False
    ranges = sorted((sweep.depths_mm[0], sweep.depths_mm[-1]) for sweep in sweeps)
    if not any(
        min(end, next_end) - next_start >= min(end - start, next_end - next_start) / 4
        for (start, end), (next_start, next_end) in itertools.pairwise(ranges)
    ):
        return False
    header, frame = images[0]
    counts = [len(sweep.depths_mm) for sweep in sweeps]
    if max(counts) == len(places_mm):
        corners = [images[sweep.lowest].frame.position_mm for sweep in sweeps]
        if min(counts) == max(counts):  # a plain 4D series, unless the field of view has moved
            return bool(np.ptp(corners, axis=0).max() > rounding_mm(min(frame.row_column_spacing_mm)))
        # The positions are shared. CT's phases may differ in length; in MR that means lost files.
        is_shorter = min(counts) < max(counts) - 1
        return is_shorter and header.modality != "MR" and all(is_even(each.depths_mm) for each in sweeps)
    # Allowing for a lost slice, a stack has a steady step. Frames grouped by chance have none.
    gaps = [np.diff(sweep.depths_mm) for sweep in sweeps]
    if any(np.mean(abs(each / np.median(each) - 1) < _EVEN_WITHIN_STEPS) < 0.75 for each in gaps):
        return False
    slice_mm = abs(frame.step_mm) or frame.thickness_mm
    slices_overlap = bool(np.diff(places_mm).min() < 0.75 * slice_mm)
    visits = np.bincount(
        np.searchsorted(places_mm, np.concatenate([each.depths_mm for each in sweeps]), "right") - 1
    )
    if visits.min() == visits.max() > 1 and not slices_overlap:  # a 4D series, each volume taken in parts
        return False
    if len({images[sweep.members[0]].frame.contrast for sweep in sweeps}) > 1:
        return True
    # MR takes every other slice in one pass and the rest in the next. Those fill each other's gaps.
    if not slice_mm:
        return header.modality != "MR" or not is_even(places_mm)
    return slices_overlap or bool(np.median(np.concatenate(gaps)) < 1.5 * slice_mm)


def _distinct(depths_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    return distinct_planes(depths_mm, _SAME_PLACE_MM)[0]


def _order(image: DicomFrame) -> tuple[object, ...]:
    """What orders the frames of one image type at one position."""
    frame = image.frame
    return frame.contrast[1:], frame.moment, image.header.instance_number, frame.number


def by_position(
    path: Path, images: Sequence[DicomFrame], normal: NDArray[np.float64]
) -> tuple[list[list[DicomFrame]], tuple[Notice, ...]]:
    """The frames by position along `normal`, and at each by volume: image type, echo, b-value, then time."""
    first_numbers: dict[str, tuple[float, int]] = {}
    for header, frame in images:
        own = header.instance_number, frame.number
        first_numbers[frame.contrast.image_type] = min(own, first_numbers.get(frame.contrast.image_type, own))

    def volume_order(image: DicomFrame) -> tuple[object, ...]:
        image_type = image.frame.contrast.image_type
        return first_numbers[image_type], image_type, _order(image)

    depths = np.array([image.frame.position_mm for image in images]) @ normal
    order = np.argsort(depths)
    slices = [
        sorted((images[n] for n in sorted(here)), key=volume_order)
        for here in np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE_MM) + 1)
    ]
    counts = Counter(map(len, slices))
    if len(counts) == 1:
        if len(slices) > 1 and any(len(set(map(volume_order, here))) < len(here) for here in slices):
            raise UserError(
                f"has {len(slices[0])} images at each position, and no time or instance number gives their "
                f"order, so volumes would be mixed. Export it again with these kept, or {_OWN_FOLDERS}",
                path=path,
            )
        return slices, ()
    repeats = len(images) - len(slices)
    if repeats <= max(1, len(slices) // 10) and len(slices) > 2:
        warning = Notice(
            "repeated-slices",
            f"{repeats} of the series' slices repeat a position. The first at each position was used.",
        )
        return [here[:1] for here in slices], (warning,)
    raise UserError(
        f"has {min(counts)} to {max(counts)} images at each position, so some are missing, or it mixes "
        f"several acquisitions. Export the whole series again, or {_OWN_FOLDERS}",
        path=path,
    )
