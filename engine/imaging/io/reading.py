"""The two doors through which every scan and mask comes in. Both raise `UserError` on a bad file.

Each format's library is imported only when a file needs it.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.core import Notice, UserError
from engine.imaging.grid import Grid
from engine.imaging.io.files import blaming
from engine.imaging.io.label_maps import holds_labels, to_mask
from engine.imaging.io.slicer import segment_numbers, slicer_structures
from engine.imaging.io.sources import ITK_SUFFIXES, NIFTI_SUFFIXES, Source, find_sources, split_name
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
    candidates = [source for source in sources if source.role != "mask"] or sources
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
    raise UserError(
        "holds no scan or mask. Choose a DICOM, NIfTI, NRRD, MetaImage, Analyze or GIPL file.", path=path
    )


def read_scan(source: Source) -> Scan:
    source = _described(source)
    with blaming(source.path):
        if _is_volume_file(source):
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
        if source.modality == "RTSTRUCT":
            from engine.imaging.io.dicom.rtstruct_reading import read_rtstruct

            mask = read_rtstruct(source.path, like, priority)
        elif source.modality == "SEG":
            from engine.imaging.io.dicom.seg_reading import read_seg

            mask = read_seg(source.path, like, priority)
        else:
            mask = _as_mask(_load(source), source.path, priority)
        if like is None:
            return mask
        placed = resample_to_reference(mask, like, source.path)
        return fill_between_acquired_slices(placed) if source.modality in ("SEG", "RTSTRUCT") else placed


def read_scan_or_mask(source: Source, priority: Sequence[str] = ()) -> Scan | Mask:
    """For a file that may be either. A guess never changes a voxel's value."""
    if source.role != "unknown":
        return read_scan(source) if source.role == "scan" else read_mask(source, priority=priority)
    with blaming(source.path):
        stored = _load(source)
        is_named = bool(stored.names or segment_numbers(stored))
        finite = stored.made_finite(fill=0).voxels
        if is_named or (finite.shape[3] == 1 and finite.max() < 255 and holds_labels(finite[..., 0])):
            return _as_mask(stored, source.path, priority)
        return stored.to_scan()


def _described(source: Source) -> Source:
    """A `Source` made from a path alone does not yet say what its DICOM files are."""
    return source if _is_volume_file(source) or source.files else one_source(source.path)


def _is_volume_file(source: Source) -> bool:
    return not source.files and split_name(source.path)[1] in NIFTI_SUFFIXES + ITK_SUFFIXES


def _load(source: Source) -> Stored:
    if not _is_volume_file(source):
        from engine.imaging.io.dicom.series import load_series

        return load_series(source)[0]
    if split_name(source.path)[1] in ITK_SUFFIXES:
        from engine.imaging.io.itk_files import load_itk

        return load_itk(source.path)

    from engine.imaging.io.nifti import load_nifti

    return load_nifti(source.path)


def _as_mask(stored: Stored, path: Path, priority: Sequence[str]) -> Mask:
    if not segment_numbers(stored):
        return to_mask(stored, path, priority)
    mask = merge_structures(slicer_structures(stored), stored.grid, priority)
    return replace(mask, warnings=(*stored.warnings, *mask.warnings))
