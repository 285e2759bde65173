import gzip

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from engine.core.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.io.nifti import read_nifti, write_nifti
from engine.imaging.volume import Volume
from tests.engine.imaging.made_files import SERIES_AFFINE, mask_at, noise, save_nifti, scan_at

VOXELS = noise()


def image(voxels=VOXELS, affine=SERIES_AFFINE, kind=nib.Nifti1Image):
    return kind(voxels, affine)


def reread(made, path):
    made.to_filename(path)
    return scan_at(path)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nib.Nifti1Image, "a.NII.GZ"),
        (nib.Nifti2Image, "a.nii"),
        (nib.Nifti1Pair, "a.img"),
        (nib.Nifti2Pair, "a.hdr.gz"),
    ],
)
def test_every_kind_gives_its_own_type_and_grid(tmp_path, kind, name):
    scan = reread(image(kind=kind), tmp_path / name)
    (volume,) = scan.volumes
    assert np.array_equal(volume.voxels, VOXELS)
    assert (volume.voxels.dtype, volume.grid.sides_known, scan.warnings) == (np.int16, True, ())
    np.testing.assert_allclose(volume.grid.affine, SERIES_AFFINE, atol=1e-6)


def test_namesake_with_the_other_extension_is_not_read_instead(tmp_path):
    save_nifti(tmp_path / "x.nii", VOXELS + 1)
    assert np.array_equal(reread(image(), tmp_path / "x.nii.gz").volumes[0].voxels, VOXELS)


@pytest.mark.parametrize(("written", "named"), [("a.nii", "b.nii.gz"), ("a.nii.gz", "b.nii")])
def test_wrongly_named_compression(tmp_path, written, named):
    path = save_nifti(tmp_path / written, VOXELS).rename(tmp_path / named)
    assert np.array_equal(scan_at(path).volumes[0].voxels, VOXELS)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("kept", [0, 100, -30, -3])
def test_half_copied_file_is_refused(tmp_path, name, kept):
    path = save_nifti(tmp_path / name, VOXELS)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match=f"{name}: is cut short"):
        scan_at(path)


def test_flipped_bit_fails_the_checksum(tmp_path):
    packed = bytearray(gzip.compress(image().to_bytes(), 0))
    packed[-20] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(packed)
    with pytest.raises(UserError, match="damaged"):
        scan_at(tmp_path)


def test_disagreeing_qform_is_reported_and_the_sform_used(tmp_path):
    made = image()
    made.set_qform(
        nib.affines.from_matvec(np.eye(3), (10, 0, 0)) @ SERIES_AFFINE, "scanner", update_affine=False
    )
    scan = reread(made, tmp_path / "a.nii")
    assert "10.0 mm" in scan.warnings[0].text
    assert scan.volumes[0].grid.affine[0, 3] == -10


def test_slight_shear_is_kept(tmp_path):
    sheared = SERIES_AFFINE.copy()
    sheared[0, 2] = 0.001
    assert reread(image(affine=sheared), tmp_path / "a.nii").volumes[0].grid.affine[0, 2] == pytest.approx(
        0.001
    )


@pytest.mark.parametrize(("unit", "scale"), [("meter", 0.001), ("micron", 1000), ("meter", 1)])
def test_units_become_millimetres_unless_that_is_absurd(tmp_path, unit, scale):
    made = image(affine=np.diag([scale, scale, scale, 1]) @ SERIES_AFFINE)
    made.header.set_xyzt_units(unit, "sec")
    scan = reread(made, tmp_path / "a.nii")
    np.testing.assert_allclose(scan.volumes[0].grid.affine, SERIES_AFFINE, atol=1e-5)
    assert bool(scan.warnings) == (scale == 1)


@pytest.mark.parametrize(("kind", "name"), [(nib.Nifti1Image, "a.nii"), (nib.AnalyzeImage, "a.hdr")])
def test_files_without_orientation_say_so_even_after_a_copy(tmp_path, kind, name):
    made = image(affine=None, kind=kind)
    made.header.set_zooms((0.5, 1, 3))
    scan = reread(made, tmp_path / name)
    assert "left and right" in scan.warnings[0].text
    write_nifti(scan.volumes[0], tmp_path / "copy.nii")
    for volume in (scan.volumes[0], read_nifti(tmp_path / "copy.nii").volumes[0]):
        assert (volume.grid.spacing_ijk_mm, volume.grid.sides_known) == ((0.5, 1, 3), False)


def test_big_endian_with_nan_becomes_native_and_finite(tmp_path):
    voxels = VOXELS.astype(">f4")
    voxels[0, 0, :3] = np.nan, np.inf, -7
    made = nib.Nifti1Image(voxels, SERIES_AFFINE, nib.Nifti1Header(endianness=">"))
    scan = reread(made, tmp_path / "a.nii")
    assert scan.volumes[0].voxels.dtype.isnative
    assert scan.volumes[0].voxels[0, 0, :4].tolist() == [-7, -7, -7, VOXELS[0, 0, 3]]
    assert scan.warnings[0].text.startswith("2 voxels")


@pytest.mark.parametrize("shape", [(4, 5, 6, 3), (4, 5, 6, 1, 3)])
def test_fourth_axis_gives_channels(tmp_path, shape):
    voxels = noise(shape)
    volumes = reread(image(voxels), tmp_path / "a.nii").volumes
    assert np.array_equal(np.stack([volume.voxels for volume in volumes], 3), voxels.squeeze())


def test_label_names_come_from_the_header_extension(tmp_path):
    made = image(np.full((3, 3, 3), 5, np.uint8))
    xml = '<Label Key="5" Red="0.0" Green="1.0" Blue="1.0" Alpha="1"><![CDATA[liver [all]]]></Label>'
    made.header.extensions.append(nib.nifti1.Nifti1Extension(0, xml.encode()))
    made.to_filename(tmp_path / "a.nii.gz")
    mask = mask_at(tmp_path)
    assert (mask.names, mask.colours) == ({5: "liver [all]"}, {5: "#00ffff"})


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_other_programs_read_what_is_written(tmp_path, name):
    voxels = VOXELS[::-1].transpose(1, 0, 2)
    write_nifti(Volume(voxels, Grid.from_affine(voxels.shape, SERIES_AFFINE)), tmp_path / name)
    assert np.array_equal(nib.load(tmp_path / name).dataobj, voxels)
    other = sitk.ReadImage(tmp_path / name)
    assert np.array_equal(sitk.GetArrayFromImage(other).T, voxels)
    assert other.TransformIndexToPhysicalPoint((2, 1, 1)) == pytest.approx((11, 20.8, 32))
