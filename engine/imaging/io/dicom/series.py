"""Reads a DICOM series as a scan."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import parallel_map, usable_processors
from engine.imaging.grid import Grid
from engine.imaging.io.dicom.headers import DicomFrame, read_header
from engine.imaging.io.dicom.pictures import read_colours, with_high_as_white
from engine.imaging.io.dicom.pixels import is_compressed, looked_up, read_files, stored_dtype
from engine.imaging.io.dicom.stacking import Stack, stacks
from engine.imaging.io.sources import Source
from engine.imaging.io.stored import Stored
from engine.imaging.limits import checked_bytes
from engine.imaging.volume import Scan

_MOST_FILES_AT_ONCE = 16
_DECODING_THREADS = min(8, usable_processors())


def stacks_of(source: Source) -> list[Stack]:
    """Each acquisition's slices in order, with their grid, from the headers alone."""
    return stacks(source.path, [read_header(file) for file in source.files])


def read_series(source: Source) -> Scan:
    found = stacks_of(source)
    scans = [_load(source, stacked, interpolate=True).to_scan() for stacked in found]
    header, frame = found[0].slices[len(found[0].slices) // 2][0]
    scan = Scan(
        volumes=tuple(volume for scan in scans for volume in scan.volumes),
        modality=header.modality or None,
        window_width_level=frame.window_width_level if frame.window_width_level[0] > 0 else None,
        shown_inverted=header.photometric == "MONOCHROME1",
        warnings=tuple(dict.fromkeys(warning for scan in scans for warning in scan.warnings)),
        is_colour=scans[0].is_colour,
    )
    return with_high_as_white(scan, header) if header.is_picture and scan.shown_inverted else scan


def load_series(source: Source) -> Stored:
    """The first acquisition's values, none of them interpolated, as a mask needs them."""
    return _load(source, stacks_of(source)[0], interpolate=False)


def _load(source: Source, stacked: Stack, interpolate: bool) -> Stored:
    """A stack's values after slope and intercept, or after the modality look-up table."""
    warnings = tuple(dict.fromkeys((*source.warnings, *stacked.warnings)))
    if not (first := stacked.slices[0][0].header).is_grey:
        return Stored.of_colours(read_colours(first).swapaxes(0, 1)[:, :, np.newaxis], stacked.grid, warnings)
    dtype = _value_dtype([image for images in stacked.slices for image in images])
    checked_bytes(source.path, (*stacked.grid.shape_ijk, len(stacked.slices[0])), dtype.itemsize)
    try:
        values = _read_values(stacked.slices, dtype)
    except OverflowError:
        values = _read_values(stacked.slices, np.dtype(np.float32))
    if stacked.grid.acquired_k:
        values = _evenly_spaced(values, stacked.grid, interpolate)
    return Stored(values.T, stacked.grid, warnings)


def _value_dtype(images: list[DicomFrame]) -> np.dtype[Any]:
    """The stored type if nothing is rescaled, 16 bits for whole-number shifts as in CT, else float."""
    if any(header.has_modality_table for header, _ in images):
        return np.dtype(np.float32)
    scalings = {(header.pixels, frame.slope, frame.intercept) for header, frame in images}
    if all((slope, intercept) == (1, 0) for _, slope, intercept in scalings):
        return np.result_type(*(stored_dtype(pixels) for pixels, _, _ in scalings))
    for pixels, slope, intercept in scalings:
        if slope != 1 or intercept % 1 or pixels.kind == "f" or pixels.bits_allocated > 16:
            return np.dtype(np.float32)
    return np.dtype(np.int16)


def _read_values(slices: list[list[DicomFrame]], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The rescaled values, indexed [volume, slice, row, column]."""
    first = slices[0][0].header
    values = np.empty((len(slices[0]), len(slices), *first.columns_rows[::-1]), dtype)
    by_file: dict[Path, list[tuple[DicomFrame, NDArray[Any]]]] = defaultdict(list)
    for k, images in enumerate(slices):
        for volume, image in enumerate(images):
            by_file[image.header.path].append((image, values[volume, k]))

    def fill_from(files: list[Path]) -> None:
        headers = [by_file[file][0][0].header for file in files]
        for header, frames in zip(headers, read_files(headers), strict=True):
            frames = header.mosaic.slices_of(frames) if header.mosaic else frames
            for (_, frame), target in by_file[header.path]:
                if header.has_modality_table:
                    target[:] = looked_up(header, frames[frame.number])
                else:
                    _rescale(frames[frame.number], frame.slope, frame.intercept, target)

    files = list(by_file)
    at_once = min(_MOST_FILES_AT_ONCE, -(-len(files) // _DECODING_THREADS))
    batches = (files[start : start + at_once] for start in range(0, len(files), at_once))
    list(parallel_map(fill_from, batches, threads=_DECODING_THREADS if is_compressed(first) else 1))
    return values


def _rescale(stored: NDArray[Any], slope: float, intercept: float, target: NDArray[Any]) -> None:
    if target.dtype.kind == "f":
        np.multiply(stored, slope, out=target, dtype=target.dtype)
        target += intercept
        return
    room = np.iinfo(target.dtype)
    if (
        intercept
        and not room.min <= int(stored.min()) + intercept <= int(stored.max()) + intercept <= room.max
    ):
        raise OverflowError
    # Whole numbers wrap around, so the sum is right even where a stored value alone does not fit.
    np.add(
        stored,
        np.array(int(intercept)).astype(target.dtype),
        out=target,
        dtype=target.dtype,
        casting="unsafe",
    )


def _evenly_spaced(values: NDArray[Any], grid: Grid, interpolate: bool) -> NDArray[Any]:
    even = np.empty(
        (len(values), grid.shape_ijk[2], *values.shape[2:]), np.float32 if interpolate else values.dtype
    )
    for k, place in enumerate(grid.acquired_slice_at_k):
        below, share = divmod(float(place), 1)
        if interpolate and 1e-3 < share < 1 - 1e-3:
            even[:, k] = (1 - share) * values[:, int(below)] + share * values[:, int(below) + 1]
        else:
            even[:, k] = values[:, round(place)]
    return even
