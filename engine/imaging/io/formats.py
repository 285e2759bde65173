"""The table of file formats. Finding, reading, writing and the choices on offer all follow it."""

from dataclasses import dataclass, replace

from engine.core import UserError, listed
from engine.imaging.grid import Grid


@dataclass(frozen=True, slots=True)
class FileFormat:
    """One format. Its functions are named as "module:function", so a library loads only when it is needed."""

    title: str
    suffixes: tuple[str, ...]  # in lower case; the first is the one written
    # (path) -> Stored, for a file that holds one grid of voxels.
    loader: str = ""
    # (path) -> Stored, where a mask's voxels are not read as a scan's are.
    mask_loader: str = ""
    # (path) -> bool, for a format that holds pictures or volumes. It reads no more than a header.
    picture_test: str = ""
    # (path, like, priority) -> Mask, for the DICOM files of this modality.
    mask_reader: str = ""
    dicom_modality: str = ""
    # (mask, path), or for DICOM (mask, path, series, automatic).
    mask_writer: str = ""
    holds_only_masks: bool = False
    holds_one_slice: bool = False
    export_hint: str = ""

    @property
    def needs_series(self) -> bool:
        """Whether a mask in this format refers to the DICOM series that it was drawn on."""
        return bool(self.dicom_modality)


_DICOM_HINT = "For cases imported from DICOM. Each file refers to its series and names its patient."
_ITK_LOADER = "engine.imaging.io.itk_files:load_itk"
_PICTURE = FileFormat(
    "",
    (),
    loader="engine.imaging.io.pictures.files:load_picture",
    mask_loader="engine.imaging.io.pictures.masks:load_picture_mask",
    holds_one_slice=True,
)

# By the name that `--format` takes.
FORMATS = {
    "dicom": FileFormat("DICOM", (".dcm", ".dicom", ".ima", ".seg")),
    "nifti": FileFormat(
        "NIfTI",
        (".nii.gz", ".nii"),
        loader="engine.imaging.io.nifti:load_nifti",
        mask_writer="engine.imaging.io.nifti:write_nifti_mask",
        export_hint="Each case's latest mask, on its scan's grid.",
    ),
    "analyze": FileFormat("Analyze", (".hdr", ".hdr.gz"), loader="engine.imaging.io.nifti:load_nifti"),
    "nrrd": FileFormat("NRRD", (".nrrd", ".nhdr"), loader=_ITK_LOADER),
    "metaimage": FileFormat("MetaImage", (".mha", ".mhd"), loader=_ITK_LOADER),
    "gipl": FileFormat("GIPL", (".gipl", ".gipl.gz"), loader=_ITK_LOADER),
    "seg.nrrd": FileFormat(
        "Slicer .seg.nrrd",
        (".seg.nrrd",),
        loader=_ITK_LOADER,
        mask_writer="engine.imaging.io.slicer:write_seg_nrrd",
        holds_only_masks=True,
        export_hint="Each case's latest mask with its label names and colours, for 3D Slicer.",
    ),
    "seg.nhdr": FileFormat("Slicer .seg.nhdr", (".seg.nhdr",), loader=_ITK_LOADER, holds_only_masks=True),
    "dicom-seg": FileFormat(
        "DICOM SEG",
        (".seg.dcm",),
        mask_reader="engine.imaging.io.dicom.seg_reading:read_seg",
        dicom_modality="SEG",
        mask_writer="engine.imaging.io.dicom.seg_writing:write_seg",
        holds_only_masks=True,
        export_hint=_DICOM_HINT,
    ),
    "rtstruct": FileFormat(
        "DICOM RTSTRUCT",
        (".rtstruct.dcm",),
        mask_reader="engine.imaging.io.dicom.rtstruct_reading:read_rtstruct",
        dicom_modality="RTSTRUCT",
        mask_writer="engine.imaging.io.dicom.rtstruct_writing:write_rtstruct",
        holds_only_masks=True,
        export_hint=_DICOM_HINT,
    ),
    "png": replace(
        _PICTURE,
        title="PNG",
        suffixes=(".png",),
        mask_writer="engine.imaging.io.pictures.masks:write_png_mask",
        export_hint="For pictures. Each pixel holds its label's value, so a mask may look black.",
    ),
    "jpeg": replace(_PICTURE, title="JPEG", suffixes=(".jpg", ".jpeg")),
    "tiff": replace(
        _PICTURE,
        title="TIFF",
        suffixes=(".tif", ".tiff", ".ome.tif", ".ome.tiff"),
        holds_one_slice=False,
        picture_test="engine.imaging.io.pictures.files:has_one_slice",
    ),
    "bmp": replace(_PICTURE, title="BMP", suffixes=(".bmp",)),
    "gif": replace(_PICTURE, title="GIF", suffixes=(".gif",)),
}


def format_of_suffix(suffix: str) -> FileFormat | None:
    return next((each for each in FORMATS.values() if suffix in each.suffixes), None)


def mask_formats() -> dict[str, FileFormat]:
    """The formats in which a mask can be written, by name."""
    return {name: each for name, each in FORMATS.items() if each.mask_writer}


def mask_format(name: str) -> FileFormat:
    """The format that a user chose for masks."""
    if name not in mask_formats():
        raise UserError(f"There is no mask format {name!r}. Choose from: {', '.join(mask_formats())}.")
    return FORMATS[name]


def default_mask_format(grid: Grid) -> str:
    """The name of the format for a mask on this grid, where the user chose none."""
    return "png" if grid.is_picture else "nifti"


def readable_formats_text() -> str:
    return listed(each.title for each in FORMATS.values())
