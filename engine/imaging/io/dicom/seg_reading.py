"""Reads DICOM SEG by each frame's position. The UIDs that it refers to often no longer match the scan."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from engine.core import Notice, UserError
from engine.imaging.boxes import label_values
from engine.imaging.grid import Grid, rounding_mm
from engine.imaging.io.dicom.colours import colour_from_cielab
from engine.imaging.io.dicom.frames import Frame
from engine.imaging.io.dicom.headers import DicomFrame, Header, read_header
from engine.imaging.io.dicom.pixels import is_compressed, read_frames, read_pixel_bytes
from engine.imaging.io.dicom.planes import distinct_planes, filled_slices, fits_step, slice_step_mm
from engine.imaging.io.dicom.stacking import grid_of, plane_axes_mm, same_plane_shape
from engine.imaging.io.dicom.tags import binary_numbers, code, first_item, items, read_dataset, text, unsigned
from engine.imaging.io.stored import RAS_FROM_LPS
from engine.imaging.limits import checked_bytes
from engine.imaging.structures import Structure, joined, merge_structures
from engine.imaging.volume import Mask

FrameReader = Callable[[int], NDArray[Any]]

_BACKGROUND_CODE = "125040"
_BACKGROUND_NAMES = ("background", "unlabeled", "unlabelled", "clear label")


def read_seg(path: Path, like: Grid | None, priority: Sequence[str]) -> Mask:
    """The mask on its own grid. `like` only helps where the file leaves its slice spacing open."""
    header, dataset = read_header(path), read_dataset(path)
    grid, corners, slabs = _layout(header, like)

    kind, read = code(dataset, "SegmentationType"), _frame_reader(header)
    lowest_inside, warnings = _threshold(header, dataset, read) if kind == "FRACTIONAL" else (1, ())
    described = {unsigned(item, "SegmentNumber"): item for item in items(dataset, "SegmentSequence")}
    background = _background(dataset, described) if kind == "LABELMAP" else set()
    by_segment: dict[int, list[Structure]] = defaultdict(
        list, {n: [] for n in described if n not in background}
    )
    for frame, corner, slab in zip(header.frames, corners, slabs, strict=True):
        pixels = read(frame.number).T[:, :, np.newaxis]
        held = (
            {0, *label_values(pixels)} - background
            if kind == "LABELMAP"
            else {frame.segment or min(described)}
        )
        for number in sorted(held):
            inside = pixels == number if kind == "LABELMAP" else pixels >= lowest_inside
            by_segment[number].append(Structure.cropped("", inside).moved([*corner, 0]).across(slab))
    structures = (
        _named(joined(parts), number, described.get(number, Dataset()))
        for number, parts in by_segment.items()
    )
    mask = merge_structures(structures, grid, priority)
    return replace(mask, warnings=(*warnings, *mask.warnings))


def _background(dataset: Dataset, described: dict[int, Dataset]) -> set[int]:
    """The values of a label map that are no structure. Segment 0 may be one."""
    values = {
        number
        for number, item in described.items()
        if code(first_item(item, "SegmentedPropertyTypeCodeSequence"), "CodeValue") == _BACKGROUND_CODE
        or text(item, "SegmentLabel").casefold() in _BACKGROUND_NAMES
    }
    values.update(map(int, binary_numbers(dataset, "PixelPaddingValue", "u2")))
    return values if 0 in described else {0, *values}


def _named(structure: Structure, number: int, item: Dataset) -> Structure:
    meaning = text(first_item(item, "SegmentedPropertyTypeCodeSequence"), "CodeMeaning")
    name = text(item, "SegmentLabel") or text(item, "SegmentDescription") or meaning or f"Segment {number}"
    lab = item.get("RecommendedDisplayCIELabValue")
    colour = colour_from_cielab(lab) if np.shape(lab) == (3,) else None
    return replace(structure, name=name, colour=colour, value=number)


def _frame_reader(header: Header) -> FrameReader:
    pixels = header.pixels
    if pixels.bits_allocated > 1 or is_compressed(header):
        frames = read_frames(header)
        return lambda number: frames[number]
    packed, frame_bits = np.frombuffer(read_pixel_bytes(header), np.uint8), pixels.rows * pixels.columns
    # Frames follow each other bit by bit, but some writers start each on a new byte.
    padded_bytes, tight_bytes = -(-frame_bits // 8), -(-frame_bits * pixels.frame_count // 8)
    is_padded = (
        len(packed) >= padded_bytes * pixels.frame_count and len(packed) > tight_bytes + tight_bytes % 2
    )
    stride_bits = 8 * padded_bytes if is_padded else frame_bits

    def unpack(number: int) -> NDArray[Any]:
        start, skipped = divmod(number * stride_bits, 8)
        bits = np.unpackbits(packed[start : start + padded_bytes + 1], bitorder="little")
        return bits[skipped : skipped + frame_bits].reshape(pixels.rows, pixels.columns)

    return unpack


def _threshold(header: Header, dataset: Dataset, read: FrameReader) -> tuple[float, tuple[Notice, ...]]:
    full = unsigned(dataset, "MaximumFractionalValue", 255)
    values = {value for frame in header.frames for value in label_values(read(frame.number))}
    if values <= {1} or values == {full}:
        return 1, ()
    return max(full / 2, 1), (
        Notice("fractional-mask", "The segments hold fractions. Voxels of at least half were kept."),
    )


def _layout(header: Header, like: Grid | None) -> tuple[Grid, list[list[int]], list[slice]]:
    """A grid around all frames, and for each frame its first column and row there, and its slices."""
    first, count = DicomFrame(header, header.frames[0]), len(header.frames)
    if not first.frame.is_placed and len({frame.segment for frame in header.frames}) == count:
        return Grid.of_picture((*header.columns_rows, 1)), [[0, 0]] * count, [slice(0, 1)] * count
    if not all(
        frame.is_placed and same_plane_shape(first, DicomFrame(header, frame)) for frame in header.frames
    ):
        raise UserError(
            "its frames lack a position, or differ in orientation. Export the mask as NIfTI.",
            path=header.path,
        )
    axes = plane_axes_mm(header.frames[0])
    across, down, normal = axes
    positions = np.array([frame.position_mm for frame in header.frames])
    depths = positions @ normal
    start, end = positions[depths.argmin()], positions[depths.argmax()]
    planes, plane_of_frame = distinct_planes(depths - depths.min())

    # Frames from a tilted gantry lie on a leaning line. Frames cropped one by one do not.
    lean = (end - start) / np.ptp(depths) if len(planes) > 1 else normal
    is_rounding = np.linalg.norm(lean - normal) * np.ptp(depths) < rounding_mm(
        np.linalg.norm(axes[:2], axis=1).min()
    )
    if is_rounding or abs(positions - start - np.outer(depths - depths.min(), lean)).max() > 0.15:
        lean = normal
    corners = np.rint((positions - start) @ np.linalg.inv([across, down, lean]))[:, :2]
    origin = start + corners.min(axis=0) @ axes[:2]
    corners -= corners.min(axis=0)

    scan_step = slice_step_mm((RAS_FROM_LPS @ like.affine)[:3, :3], normal) if like else 0
    step = _step_mm(planes, header.frames[0], scan_step)
    count = round(planes[-1] / step) + 1
    columns, rows = corners.max(axis=0) + np.array([header.pixels.columns, header.pixels.rows])
    shape = (int(columns), int(rows), count)
    checked_bytes(header.path, shape, 1)
    grid_step = planes[-1] / (count - 1) if count > 1 else step
    slabs = filled_slices(planes, step, grid_step * np.arange(count))
    grid = grid_of(header.path, shape, (across, down, lean * grid_step), origin)
    return grid, corners.astype(int).tolist(), [slabs[plane] for plane in plane_of_frame]


def _step_mm(planes_mm: NDArray[np.float64], frame: Frame, scan_step_mm: float) -> float:
    gaps = np.diff(planes_mm)
    # The mean of the shortest gaps, since each alone carries its positions' rounding.
    shortest = float(gaps[gaps < 1.3 * gaps.min()].mean()) if gaps.size else 0
    touching = shortest if shortest <= 1.1 * frame.thickness_mm else 0
    candidates = (abs(frame.step_mm), touching, scan_step_mm, frame.thickness_mm, shortest)
    return next((step for step in candidates if fits_step(planes_mm, step)), shortest or 1)
