"""Reads every scan and mask: `read_scan` and `read_mask`. Both raise `UserError` on a bad file.

Each format's library is imported only when a file needs it.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from engine.core import Notice, UserError
from engine.imaging.grid import Grid
from engine.imaging.io.files import blaming
from engine.imaging.io.finding import find_sources, without_stray_pictures
from engine.imaging.io.formats import FORMATS, readable_formats_text
from engine.imaging.io.label_maps import holds_labels, to_mask
from engine.imaging.io.slicer import segment_numbers, slicer_structures
from engine.imaging.io.sources import Source, format_of
from engine.imaging.io.stored import Stored
from engine.imaging.reference_grid import fill_between_acquired_slices, resample_to_reference
from engine.imaging.structures import merge_structures
from engine.imaging.volume import Mask, Scan

_LISTED_SOURCES = 5


def one_source(path: Path) -> Source:
    """The one scan or mask at `path`. A series' folder may also hold the SEG or RTSTRUCT drawn on it."""
    return only_source(path, *find_sources(path))


def only_source(path: Path, sources: Sequence[Source], problems: Sequence[Notice]) -> Source:
    """`one_source`, for what `find_sources` has already found."""
    candidates = [source for source in without_stray_pictures(sources) if source.role != "mask"] or sources
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        names = [
            f"{source.name} ({source.description})" if source.description else source.name
            for source in candidates
        ]
        listed = ", ".join(names[:_LISTED_SOURCES]) + (", …" if len(names) > _LISTED_SOURCES else "")
        raise UserError(
            f"holds {len(names)} series or files: {listed}. Choose one file, or any file of one series.",
            path=path,
        )
    if problems:
        raise UserError(problems[0].text, path=problems[0].path, code=problems[0].code)
    raise UserError(f"holds no scan or mask. These formats are read: {readable_formats_text()}.", path=path)


def read_scan(source: Source) -> Scan:
    source = _described(source)
    with blaming(source.path):
        if _loader(source):
            return _load(source).to_scan()
        if source.role == "mask":
            raise UserError(
                f"is a mask ({source.modality}), not a scan. Choose the scan's series.", path=source.path
            )

        from engine.imaging.io.dicom.series import read_series

        return read_series(source)


def read_mask(source: Source, like: Grid | None = None, priority: Sequence[str] = ()) -> Mask:
    """The mask placed on `like` by world position, or on its own grid.

    Where structures overlap, those named in `priority` win, the earlier first; otherwise the smaller.
    """
    source = _described(source)
    with blaming(source.path):
        reader = next(
            (each.mask_reader for each in FORMATS.values() if each.dicom_modality == source.modality), None
        )
        if reader:
            mask = resolve_name(reader)(source.path, like, priority)
        else:
            mask = _as_mask(_load(source, as_mask=True), source.path, priority)
        if like is None:
            return mask
        placed = resample_to_reference(mask, like, source.path)
        return fill_between_acquired_slices(placed) if reader else placed


def read_scan_or_mask(source: Source, priority: Sequence[str] = ()) -> Scan | Mask:
    """Reads a file that may be either, guessing from its values. A guess never changes a voxel's value."""
    if source.role != "unknown":
        return read_scan(source) if source.role == "scan" else read_mask(source, priority=priority)
    with blaming(source.path):
        stored = _load(source)
        if stored.is_colour:
            return stored.to_scan()
        is_named = bool(stored.names or segment_numbers(stored))
        finite = stored.made_finite(fill=0).voxels
        if is_named or (finite.shape[3] == 1 and finite.max() < 255 and holds_labels(finite[..., 0])):
            return _as_mask(stored, source.path, priority)
        return stored.to_scan()


def _described(source: Source) -> Source:
    """The source with its DICOM files found: a `Source` made from a path alone does not yet list them."""
    return source if _loader(source) or source.files else one_source(source.path)


def _loader(source: Source, as_mask: bool = False) -> str:
    """The name of the function that loads a file; empty for DICOM."""
    if source.files or not (claimed := format_of(source.path)):
        return ""
    return claimed.mask_loader if as_mask and claimed.mask_loader else claimed.loader


def _load(source: Source, as_mask: bool = False) -> Stored:
    if loader := _loader(source, as_mask):
        return resolve_name(loader)(source.path)
    from engine.imaging.io.dicom.series import load_series

    return load_series(source)


def _as_mask(stored: Stored, path: Path, priority: Sequence[str]) -> Mask:
    if not segment_numbers(stored):
        return to_mask(stored, path, priority)
    mask = merge_structures(slicer_structures(stored), stored.grid, priority)
    return replace(mask, warnings=(*stored.warnings, *mask.warnings))
