"""NIfTI-1, NIfTI-2 and Analyze files."""

import io
import itertools
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from numpy.typing import ArrayLike, NDArray

from engine.core import Notice, UserError
from engine.imaging.grid import Grid
from engine.imaging.io.files import COPY_AGAIN, blaming, cut_short, file_exists, file_size, open_file
from engine.imaging.io.label_files import LabelTable, caret_labels_xml, parse_caret_labels
from engine.imaging.io.notes import note_line
from engine.imaging.io.sources import split_name
from engine.imaging.io.stored import Stored, checked_grid, is_usable, not_grey, unknown_sides
from engine.imaging.io.units import NO_VOXEL_SIZE, caveats_of, in_millimetres, with_caveats
from engine.imaging.io.voxel_files import gzipped, slice_bytes, write_chunks
from engine.imaging.limits import MAX_DEFLATE_RATIO, MAX_HEADER_BYTES, checked_bytes
from engine.imaging.volume import Mask, Scan, Volume

_CARET_EXTENSION_CODE = 30
_CHUNK_BYTES = 1 << 20
_UNITS = {1: "m", 3: "um"}  # by NIfTI's code
_SAME_SIZE_WITHIN = 0.01


def read_nifti(path: Path) -> Scan:
    """A NIfTI or Analyze file as a scan."""
    return load_nifti(path).to_scan()


def load_nifti(path: Path) -> Stored:
    """A NIfTI or Analyze file's voxels, grid and label table, not yet taken as a scan or a mask."""
    with blaming(path):
        with _opened(path) as (stream, _):
            header = _read_header(path, stream)
            labels = _read_labels(header, stream)
        voxels = _read_voxels(_voxel_file(path), header)
        grid, warnings = _read_grid(path, header, voxels.shape)
    return Stored(voxels, grid, warnings, *labels)


def write_nifti(volume: Volume, path: Path, labels: LabelTable | None = None, note: str = "") -> None:
    """Writes voxels, geometry, `labels` and `note` only, so no text from a source header is passed on."""
    voxels = volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    grid = volume.grid
    header: Any = nib.Nifti1Header()
    header.set_data_shape(voxels.shape)
    header.set_data_dtype(voxels.dtype)
    header.set_xyzt_units("mm" if grid.calibrated else "unknown")
    header.set_slope_inter(1, 0)
    # A qform cannot hold a shear. ITK refuses a sheared sform, and takes the qform instead.
    header.set_qform((grid.squared_up() if grid.is_sheared else grid).affine, "scanner")
    header.set_sform(grid.affine, "scanner")
    header["descrip"] = caveats_of(grid).encode()
    if labels and labels.names:
        xml = caret_labels_xml(labels).encode()
        header.extensions.append(nib.nifti1.Nifti1Extension(_CARET_EXTENSION_CODE, xml))
    if note:
        header.extensions.insert(0, nib.nifti1.Nifti1Extension("comment", f"{note_line(note)}\n".encode()))
    start = io.BytesIO()
    header.write_to(start)
    chunks = itertools.chain([start.getvalue()], slice_bytes(voxels))
    write_chunks(path, gzipped(chunks) if path.suffix.lower() == ".gz" else chunks)


def write_nifti_mask(mask: Mask, path: Path) -> None:
    write_nifti(mask.volume, path, LabelTable(mask.names, mask.colours), mask.note)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, int]]:
    """The content, and the most bytes it can hold. Names often lie about compression."""
    with open_file(path) as stream:
        is_gzip = stream.read(3) == b"\x1f\x8b\x08"
        stream.seek(0)
        content = igzip.IGzipFile(fileobj=stream) if is_gzip else stream
        yield content, file_size(path) * (MAX_DEFLATE_RATIO if is_gzip else 1)


def _voxel_file(path: Path) -> Path:
    stem, suffix = split_name(path)
    if not suffix.startswith(".hdr"):
        return path
    endings = [".img", ".IMG", ".img.gz", ".IMG.GZ"]
    for ending in reversed(endings) if suffix.endswith(".gz") else endings:
        if file_exists(partner := path.with_name(stem + ending)):
            return partner
    raise UserError(f"its voxels are in {stem}.img, which is missing. Put that file beside it.", path=path)


def _read_header(path: Path, stream: Any) -> Any:
    block = stream.read(348)
    if len(block) < 348:
        raise cut_short(path)
    for order in "<>":
        (size,) = struct.unpack_from(f"{order}i", block)
        if size == 540:
            return nib.Nifti2Header(block + stream.read(540 - 348), order, check=False)
        if size == 348:
            kind = nib.Nifti1Header if block[344:347] in (b"n+1", b"ni1") else nib.Spm2AnalyzeHeader
            return kind(block, order, check=False)
    raise UserError(f"is not a NIfTI or Analyze file. {COPY_AGAIN}", path=path)


def _is_single_file(header: Any) -> bool:
    return isinstance(header, nib.Nifti1Header) and b"+" in header["magic"].item()


def _read_labels(header: Any, stream: Any) -> LabelTable:
    room = int(header["vox_offset"]) - stream.tell() if _is_single_file(header) else MAX_HEADER_BYTES
    extensions = stream.read(min(max(room, 0), MAX_HEADER_BYTES))
    # Writers disagree on the extension's code, so the table is found by its text.
    return parse_caret_labels(extensions.decode(errors="replace"))


def _read_voxels(path: Path, header: Any) -> NDArray[Any]:
    shape = (*header.get_data_shape(), 1, 1)[: max(3, header["dim"][0])]
    dtype = header.get_data_dtype()
    if dtype.kind not in "iuf":
        raise not_grey(path)
    size_bytes = checked_bytes(path, shape, dtype.itemsize)
    offset = max(header.get_data_offset(), header.sizeof_hdr + 4 if _is_single_file(header) else 0)
    with blaming(path), _opened(path) as (stream, capacity):
        if offset + size_bytes > capacity or offset > MAX_HEADER_BYTES:
            raise cut_short(path)
        content = np.empty(size_bytes, np.uint8)
        stream.seek(offset)
        for start in range(0, size_bytes, _CHUNK_BYTES):
            chunk = content[start : start + _CHUNK_BYTES]
            if stream.readinto(chunk) < len(chunk):
                raise cut_short(path)
        stream.read(_CHUNK_BYTES)  # reaching the end makes gzip compare its checksum
    voxels = content.view(dtype).astype(dtype.newbyteorder("="), copy=False)
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept or 0) != (1, 0):
        voxels = voxels.astype(np.float32, copy=False)
        voxels *= slope
        voxels += intercept or 0
    return voxels.reshape(*shape[:3], -1, order="F")


def _read_grid(path: Path, header: Any, shape: tuple[int, ...]) -> tuple[Grid, tuple[Notice, ...]]:
    sizes = header["pixdim"][1:4]
    unset = ~np.isfinite(sizes) | (sizes == 0)
    sizes[:] = np.where(unset, 1, abs(sizes))
    has_size = not unset[np.array(shape[:3]) > 1].any()
    if not isinstance(header, nib.Nifti1Header):
        grid = checked_grid(path, shape, header.get_best_affine(), sides_known=False)
        warnings = [unknown_sides("Analyze files hold no orientation")]
    elif forms := _forms(header):
        affine, warnings = _chosen_form(forms, sizes.astype(float), shape)
        grid, has_size = checked_grid(path, shape, affine), True
    else:
        grid = checked_grid(path, shape, np.diag([*sizes, 1]).astype(float), sides_known=False)
        warnings = [unknown_sides("The file holds no orientation (no qform or sform)")]
    if not has_size:
        return replace(grid, calibrated=False), (*warnings, NO_VOXEL_SIZE)
    unit = _UNITS.get(int(header["xyzt_units"]) & 7, "mm") if isinstance(header, nib.Nifti1Header) else "mm"
    grid, doubts = in_millimetres(path, grid, [unit] * 3)
    return with_caveats(grid, header["descrip"].item().decode("latin-1")), (*warnings, *doubts)


def _forms(header: Any) -> dict[str, NDArray[np.float64]]:
    """The header's usable affines by name, the sform first."""
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    forms = {"sform": header.get_sform()} if header["sform_code"] > 0 else {}
    if header["qform_code"] > 0 and np.linalg.norm([header[f"quatern_{part}"] for part in "bcd"]) < 1 + 1e-7:
        forms["qform"] = header.get_qform()
    return {name: form for name, form in forms.items() if is_usable(form)}


def _chosen_form(
    forms: dict[str, NDArray[np.float64]], sizes: NDArray[np.float64], shape: tuple[int, ...]
) -> tuple[NDArray[np.float64], list[Notice]]:
    """The affine to believe, and a warning if the header contradicts itself."""
    if "sform" not in forms:
        return forms["qform"], []
    sform, qform = Grid.from_affine(shape[:3], forms["sform"]), forms.get("qform")
    square = sform.squared_up()
    counted = np.array(shape[:3]) > 1

    def agree(first: ArrayLike, second: ArrayLike) -> bool:
        return bool(np.isclose(first, second, rtol=_SAME_SIZE_WITHIN, atol=0)[counted].all())

    if not any(agree(grid.spacing_ijk_mm, sizes) for grid in (sform, square)):
        stated = " × ".join(f"{size:.3g}" for size in sizes)
        if agree(sform.spacing_ijk_mm, 1):
            text = f"The header's sform has no scale. The voxel size was taken from pixdim: {stated}."
            affine = sform.affine * (*sizes / sform.spacing_ijk_mm, 1) if qform is None else qform
            return affine, [Notice("sform-without-scale", text)]
        if not agree(sizes, 1):  # which is what a writer leaves that never sets pixdim
            text = (
                f"The header gives two voxel sizes: {sform.spacing_text.removesuffix(' mm')} (sform) and "
                f"{stated} (pixdim). The sform's was used. Check it, since every volume depends on it."
            )
            return sform.affine, [Notice("voxel-sizes-differ", text)]
    if qform is None:
        return sform.affine, []
    corners = np.array(list(itertools.product(*((0, side - 1) for side in shape[:3]), [1])))
    apart, apart_if_square = (
        np.linalg.norm(corners @ (grid.affine - qform).T, axis=1).max() for grid in (sform, square)
    )
    if min(apart, apart_if_square) <= min(sform.spacing_ijk_mm) / 2:
        return sform.affine, []
    text = (
        f"The header's two positions (sform and qform) differ by up to {apart:.1f} mm. "
        "The sform was used. Check that scan and mask line up."
    )
    return sform.affine, [Notice("sform-qform-differ", text)]
