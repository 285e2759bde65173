"""NRRD, MetaImage and GIPL files, read by SimpleITK once they are known to be whole."""

import gzip
import io
import re
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import SimpleITK as sitk

from engine.core import UserError
from engine.imaging.io.files import (
    COPY_AGAIN,
    blaming,
    cut_short,
    enclosing_archive,
    file_exists,
    file_size,
    inflate,
    open_file,
)
from engine.imaging.io.sources import split_name
from engine.imaging.io.stored import RAS_FROM_LPS, Stored, checked_grid, not_grey, unknown_sides
from engine.imaging.io.units import NO_VOXEL_SIZE, in_millimetres, mm_per, with_caveats
from engine.imaging.limits import MAX_DEFLATE_RATIO, checked_bytes
from engine.storage import IS_WINDOWS, scratch_folder

sitk.ProcessObject.SetGlobalWarningDisplay(False)

_MAX_TEXT_HEADER_BYTES = 4_000_000
_GIPL_HEADER_BYTES = 256
_CHUNK_BYTES = 1 << 20
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


class _Layout(NamedTuple):
    """Which ITK reader a file needs, and where and how its voxels are stored."""

    reader: str
    voxel_file: Path
    offset: int  # where the voxels start in that file
    encoding: str
    oriented: bool
    units: tuple[str, ...] | None  # of each world axis, empty if not stated; None if there is no voxel size
    caveats: str = ""


def load_itk(path: Path) -> Stored:
    with blaming(path):
        layout = _layout(path)
        with openable(path, layout.voxel_file) as name:
            image = _read_whole(name, path, layout)
        shape = (*image.GetSize(), image.GetNumberOfComponentsPerPixel())
        voxels = sitk.GetArrayFromImage(image).reshape(*shape[-2::-1], shape[-1]).T
        voxels = np.moveaxis(voxels, 0, -1).reshape(*(*shape[:-1], 1)[:3], -1, order="F")
        grid = checked_grid(path, voxels.shape, _affine(image), layout.oriented)
        fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith("Segment")}
    if layout.units:
        grid, warnings = in_millimetres(path, grid, layout.units)
    else:
        grid, warnings = replace(grid, calibrated=False), (NO_VOXEL_SIZE,)
    if not layout.oriented:
        warnings = (unknown_sides("The file holds no orientation"), *warnings)
    return Stored(voxels, with_caveats(grid, layout.caveats), warnings, slicer_fields=fields)


def _read_whole(name: str, path: Path, layout: _Layout) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(layout.reader)
    reader.SetFileName(name)
    reader.ReadImageInformation()
    sample = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID(), 1))
    if sample.dtype.kind == "c":
        raise not_grey(path)
    shape = (*reader.GetSize(), reader.GetNumberOfComponents())
    _require_whole(layout, checked_bytes(path, shape, sample.itemsize))
    return reader.Execute()


def _affine(image: sitk.Image) -> Any:
    dimension = image.GetDimension()
    used = min(dimension, 3)
    lps = np.eye(4)
    lps[:used, :used] = (np.reshape(image.GetDirection(), (dimension, -1)) * image.GetSpacing())[:used, :used]
    lps[:used, 3] = image.GetOrigin()[:used]
    return RAS_FROM_LPS @ lps


def _layout(path: Path) -> _Layout:
    suffix = split_name(path)[1]
    if suffix.startswith(".gipl"):
        return _Layout(
            "GiplImageIO", path, 0, "gipl.gz" if suffix.endswith(".gz") else "gipl", False, ("",) * 3
        )
    is_nrrd = suffix.endswith((".nrrd", ".nhdr"))
    fields, size_bytes = _text_header(path, ": " if is_nrrd else "=")
    if is_nrrd:
        reader, oriented = "NrrdImageIO", "space" in fields
        name, encoding = fields.get("datafile"), fields.get("encoding", "").lower()
    else:
        reader, oriented = "MetaImageIO", bool({"transformmatrix", "orientation", "rotation"} & set(fields))
        name = fields.get("elementdatafile")
        encoding = "zlib" if fields.get("compresseddata", "").lower() == "true" else "raw"
        if fields.get("binarydata", "").lower() == "false":
            encoding = "text"
    geometry = oriented, _units(fields), fields.get("content", "")
    if name is None or name.upper() == "LOCAL":
        return _Layout(reader, path, size_bytes, encoding, *geometry)
    relative = PureWindowsPath(name)
    if relative.anchor or ".." in relative.parts or not file_exists(path.parent.joinpath(*relative.parts)):
        raise UserError(
            f"its voxels are in {name[:200]!r}, which is not a file in its folder. "
            "Put that file beside it, or save the image as one file (.nrrd or .mha).",
            path=path,
        )
    return _Layout(reader, path.parent.joinpath(*relative.parts), 0, encoding, *geometry)


def _units(fields: dict[str, str]) -> tuple[str, ...] | None:
    """The unit of each world axis. SimpleITK ignores it, and takes 1 for a missing voxel size."""
    if not {"spacedirections", "spacings", "axismaxs", "elementspacing", "elementsize"} & set(fields):
        return None
    stated = fields.get("spaceunits") or fields.get("units") or fields.get("distanceunits", "")
    units = [unit for unit in re.findall(r'[^"\s]+', stated) if unit.strip("?")]
    if "spaceunits" not in fields:  # one for each array axis, of which some count time or channels
        units = [unit for unit in units if mm_per(unit)] or units
    return tuple((units + units[-1:] * 2 or [""] * 3)[:3])


def _text_header(path: Path, separator: str) -> tuple[dict[str, str], int]:
    with open_file(path) as stream:
        start = io.BytesIO(stream.read(_MAX_TEXT_HEADER_BYTES))
    fields = {}
    for line in start:
        # The micro sign is often in Latin-1.
        key, _, value = line.decode(errors="replace").replace("\ufffdm", "µm").partition(separator)
        key = re.sub(r"\s", "", key).lower()
        fields[key] = value.strip()
        if key == ("elementdatafile" if separator == "=" else ""):
            break
    if start.tell() == _MAX_TEXT_HEADER_BYTES or not {"sizes", "dimsize"} & set(fields):
        raise UserError(f"has no whole NRRD or MetaImage header. {COPY_AGAIN}", path=path)
    return fields, start.tell()


def _require_whole(layout: _Layout, size_bytes: int) -> None:
    """Raises if the file holds fewer voxels than its header says.

    SimpleITK fills in what a MetaImage or GIPL file lacks, and allocates before it looks.
    """
    held = file_size(layout.voxel_file) - layout.offset
    if layout.encoding.startswith("gipl"):
        size_bytes += _GIPL_HEADER_BYTES
    if layout.encoding in ("zlib", "gipl.gz"):
        with open_file(layout.voxel_file) as stream:
            stream.seek(layout.offset)
            held = inflate(stream, size_bytes + 1, _ZLIB_OR_GZIP)
    elif layout.encoding not in ("raw", "gipl"):
        held *= MAX_DEFLATE_RATIO
    if held < size_bytes:
        raise cut_short(layout.voxel_file)


@contextmanager
def openable(path: Path, voxel_file: Path) -> Iterator[str]:
    """A name that SimpleITK can open. It cannot see into archives, nor open non-ASCII paths on Windows."""
    if split_name(path)[1] == ".gipl.gz":  # it never closes one, so Windows could not delete a copy
        with scratch_folder() as folder:
            yield str(_unpacked_gipl(path, folder / "image.gipl"))
        return
    if not (enclosing_archive(path) or path.name.endswith(".GIPL") or not _is_plain(str(path))):
        yield str(path)
        return
    with scratch_folder() as folder:
        header = folder / f"image{split_name(path)[1]}"
        copies = {voxel_file: folder / voxel_file.relative_to(path.parent), path: header}
        for original, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with open_file(original) as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
        yield str(header)


def _unpacked_gipl(path: Path, copy: Path) -> Path:
    with open_file(path) as stream, gzip.open(stream) as source, copy.open("wb") as target:
        target.write(header := source.read(_GIPL_HEADER_BYTES))
        shape = [side or 1 for side in struct.unpack_from(">4H", header)]
        # No more than its header can account for, at eight bytes a voxel.
        for _ in range(8 * checked_bytes(path, shape, 1) // _CHUNK_BYTES + 1):
            target.write(source.read(_CHUNK_BYTES))
    return copy


def _is_plain(name: str) -> bool:
    return name.isascii() if IS_WINDOWS else name.isprintable()
