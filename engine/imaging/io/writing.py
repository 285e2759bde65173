"""The one way in which a mask is written."""

from pathlib import Path
from pkgutil import resolve_name

from engine.core import UserError
from engine.imaging.io.formats import mask_format
from engine.imaging.io.sources import Source
from engine.imaging.volume import Mask
from engine.storage import file_stem


def write_mask(
    mask: Mask, path: Path, format: str, series: Source | None = None, automatic: bool = False
) -> None:
    """Writes a mask in one of `mask_formats`.

    The DICOM formats take patient and study from `series`. `automatic` marks a model's unchecked work.
    """
    chosen = mask_format(format)
    if chosen.holds_one_slice and mask.volume.grid.shape_ijk[2] > 1:
        raise UserError(
            f"a {chosen.title} holds one slice, and this mask is a volume. Choose NIfTI or another format.",
            path=path,
        )
    if not chosen.needs_series:
        resolve_name(chosen.mask_writer)(mask, path)
    elif series and series.role == "scan" and series.files:
        resolve_name(chosen.mask_writer)(mask, path, series, automatic)
    else:
        raise UserError(
            f"a {chosen.title} refers to the DICOM series that the mask was drawn on, and there is none. "
            "Choose that series, or another format.",
            path=path,
        )


def mask_path(folder: Path, case_id: str, format: str) -> Path:
    """Where a case's mask in this format is written in `folder`."""
    return folder / f"{file_stem(case_id)}{mask_format(format).suffixes[0]}"
