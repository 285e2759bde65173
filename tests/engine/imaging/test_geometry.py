import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from engine.imaging.grid import Grid
from engine.imaging.io.writing import write_mask
from engine.imaging.resampling import resample_mask
from engine.imaging.volume import Mask, Volume
from tests.engine.imaging.made_files import mask_at, noise, save_nifti, scan_at, write_series

LABELS = (noise((4, 5, 6)) % 2).astype(np.uint8)
# Each slice lies 1.6 mm, two rows, further forward than the one before.
TILTED = Grid.from_affine(LABELS.shape, [[0.5, 0, 0, 7], [0, 0.8, 1.6, 8], [0, 0, 3, 9]])


def codes(read):
    return [warning.code for warning in read.warnings]


def text_header(path, *lines):
    if path.suffix == ".nrrd":
        lines = ("NRRD0004", "type: uint8", "dimension: 3", "sizes: 4 5 6", "encoding: raw", *lines, "")
    else:
        lines = ("NDims = 3", "DimSize = 4 5 6", *lines, "ElementType = MET_UCHAR", "ElementDataFile = LOCAL")
    path.write_bytes("\n".join([*lines, ""]).encode("latin-1") + LABELS.T.tobytes())
    return path


SPACE = (
    "space: right-anterior-superior",
    "space directions: (2,0,0) (0,2,0) (0,0,4)",
    "space origin: (10,0,0)",
)


@pytest.mark.parametrize(
    ("name", "lines", "mm"),
    [
        ("a.nrrd", SPACE, 1),
        ("a.nrrd", (*SPACE, 'space units: "microns" "microns" "microns"'), 1e-3),
        ("a.nrrd", (*SPACE, 'space units: "µm" "µm" "µm"'), 1e-3),
        ("a.nrrd", (*SPACE, 'space units: "cm" "cm" "cm"'), 10),
        ("a.nrrd", ("spacings: 2 2 4", 'units: "nm" "nm" "nm"'), 1e-6),
        ("a.mha", ("ElementSpacing = 2 2 4", "DistanceUnits = um"), 1e-3),
        ("a.mha", ("ElementSpacing = 2 2 4", "DistanceUnits = ?"), 1),
    ],
)
def test_units_become_millimetres(tmp_path, name, lines, mm):
    grid = scan_at(text_header(tmp_path / name, *lines)).volumes[0].grid
    assert (grid.spacing_ijk_mm, grid.calibrated) == (pytest.approx((2 * mm, 2 * mm, 4 * mm)), True)
    assert grid.affine[0, 3] == pytest.approx(10 * mm if SPACE[2] in lines else 0)


@pytest.mark.parametrize(
    ("name", "lines"),
    [("a.nrrd", ()), ("a.mha", ()), ("a.nrrd", (*SPACE, 'space units: "pixel" "pixel" "pixel"'))],
)
@pytest.mark.parametrize(("format", "copy"), [("nifti", "b.nii"), ("seg.nrrd", "b.seg.nrrd")])
def test_no_millimetres_are_invented_even_by_a_copy(tmp_path, name, lines, format, copy):
    mask = mask_at(text_header(tmp_path / name, *lines))
    assert "no-voxel-size" in codes(mask)
    write_mask(Mask(mask.volume.to_ras()), tmp_path / copy, format)
    grid = mask_at(tmp_path / copy).volume.grid
    assert (grid.size_text(1200), grid.spacing_text, grid.length_unit) == (
        "1,200 voxels",
        "no pixel size",
        "px",
    )


@pytest.mark.parametrize("qform_code", [0, 1])
def test_sform_of_unit_scale_takes_the_voxel_size(tmp_path, qform_code):
    made, unit = nib.Nifti1Image(LABELS, None), np.diag([-1.0, -1, 1, 1])
    made.header.set_qform(np.diag([-1.5, -1.5, 10, 1]), qform_code)
    made.header.set_sform(unit, 2)
    made.to_filename(tmp_path / "a.nii")
    scan = scan_at(tmp_path / "a.nii")
    grid = scan.volumes[0].grid
    assert (np.diag(grid.affine).tolist(), codes(scan)) == ([-1.5, -1.5, 10, 1], ["sform-without-scale"])
    # What a script saves with the affine that nibabel gave it.
    assert np.array_equal(mask_at(save_nifti(tmp_path / "b.nii", LABELS, unit), grid).volume.voxels, LABELS)


def test_two_voxel_sizes_are_reported(tmp_path):
    made = nib.Nifti1Image(LABELS, np.diag([2, 2, 2, 1]))
    made.header["pixdim"][1:4] = 3
    made.to_filename(tmp_path / "a.nii")
    assert codes(scan_at(tmp_path / "a.nii")) == ["voxel-sizes-differ"]


def test_mask_that_lost_its_scans_unit_is_paired(tmp_path):
    grid = scan_at(text_header(tmp_path / "a.nrrd", *SPACE, 'space units: "um" "um" "um"')).volumes[0].grid
    mask = mask_at(text_header(tmp_path / "b.nrrd", *SPACE), grid)
    assert (mask.volume.voxels.tolist(), codes(mask)) == (LABELS.tolist(), ["paired-by-voxel"])


def test_unsheared_grid_holds_every_voxel_in_its_place():
    for tilted in (
        Volume(LABELS, TILTED),
        Volume(LABELS.T, Grid.from_affine(LABELS.T.shape, TILTED.affine[:, [2, 1, 0, 3]])),
    ):
        straight = resample_mask(tilted, tilted.grid.unsheared()).to_ras()
        assert straight.grid.affine[:3] == pytest.approx(
            np.array([[0.5, 0, 0, 7], [0, 0.8, 0, 8], [0, 0, 3, 9]])
        )
        assert straight.grid.shape_ijk == (4, 15, 6)
        assert all(
            np.array_equal(straight.voxels[:, 2 * k : 2 * k + 5, k], LABELS[:, :, k]) for k in range(6)
        )


def test_mask_drawn_on_itks_view_of_a_tilted_series_follows_its_slices(tmp_path):
    files = write_series(tmp_path / "ct", noise(LABELS.T.shape), lean=(0, 0.4, 0))
    drawn = sitk.GetImageFromArray(LABELS.T)
    drawn.CopyInformation(sitk.ReadImage([str(file) for file in files]))
    sitk.WriteImage(drawn, tmp_path / "mask.nrrd")
    mask = mask_at(tmp_path / "mask.nrrd", scan_at(tmp_path / "ct").volumes[0].grid)
    assert np.array_equal(mask.volume.voxels, LABELS)


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        (Grid.from_spacing((9, 8, 7), (0.5, 0.5, 3)), ("0.90 ml", "9 × 8 × 7 voxels", "0.5 × 0.5 × 3 mm")),
        (Grid.of_picture((9, 8, 1), (0.5, 0.2, 1)), ("120 mm²", "9 × 8 pixels", "0.5 × 0.2 mm")),
        (Grid.of_picture((9, 8, 1)).to_ras(), ("1,200 pixels", "9 × 8 pixels", "no pixel size")),
    ],
)
def test_sizes_are_worded_in_what_is_known(grid, words):
    assert (grid.size_text(1200), grid.shape_text, grid.spacing_text) == words
