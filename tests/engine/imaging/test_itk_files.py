import gzip
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk

from engine.core.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.volume import StructureOverlap
from tests.engine.imaging.made_files import SERIES_AFFINE, mask_at, noise, scan_at

VOXELS = noise((15, 16, 17))
KINDS = [(name, packed) for name in ("a.nrrd", "a.nhdr", "a.mha", "a.mhd") for packed in (False, True)]
KINDS += [("a.gipl", False), ("a.gipl.gz", False)]


def save(path, compressed=False):
    image = sitk.GetImageFromArray(VOXELS.T)
    image.SetSpacing((0.5, 0.8, 2))
    image.SetOrigin((10, 20, 30))
    sitk.WriteImage(image, path, compressed)
    return path


def assert_is_saved_scan(scan):
    assert np.array_equal(scan.volumes[0].voxels, VOXELS)
    np.testing.assert_allclose(scan.volumes[0].grid.affine, SERIES_AFFINE, atol=1e-6)


@pytest.mark.parametrize(("name", "compressed"), KINDS)
def test_each_format_from_a_folder_and_from_an_archive(tmp_path, name, compressed):
    (folder := tmp_path / "files").mkdir()
    save(folder / name, compressed)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, f"inner/{file.name}")
    for place in (folder, tmp_path / "a.zip"):
        assert_is_saved_scan(scan := scan_at(place))
        assert scan.volumes[0].grid.sides_known == ("gipl" not in name)


@pytest.mark.parametrize(("name", "compressed"), KINDS)
def test_half_copied_file_is_refused(tmp_path, name, compressed):
    save(tmp_path / name, compressed)
    largest = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-100])
    with pytest.raises(UserError, match="Copy or export it again"):
        scan_at(tmp_path)


def test_non_ascii_path_is_never_given_to_simpleitk_on_windows(tmp_path, monkeypatch):
    path = save(tmp_path / "a.nrrd").rename(tmp_path / "Müller.nrrd")
    opened, set_name = [], sitk.ImageFileReader.SetFileName
    monkeypatch.setattr(sitk.ImageFileReader, "SetFileName", lambda s, n: (opened.append(n), set_name(s, n)))
    monkeypatch.setattr("engine.imaging.io.itk_files.IS_WINDOWS", True)
    assert_is_saved_scan(scan_at(path))
    assert [name.isascii() for name in opened] == [True]


def test_voxels_outside_the_headers_folder_are_not_read(tmp_path):
    header = save(tmp_path / "a.mhd").read_text().replace("a.raw", "../a.raw")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "a.mhd").write_text(header)
    with pytest.raises(UserError, match="not a file in its folder"):
        scan_at(tmp_path / "inner")


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
@pytest.mark.parametrize("as_vectors", [False, True])
def test_fourth_axis_gives_channels(tmp_path, name, as_vectors):
    voxels = noise((4, 5, 6, 2))
    sitk.WriteImage(
        sitk.GetImageFromArray(voxels.transpose(2, 1, 0, 3) if as_vectors else voxels.T, as_vectors),
        tmp_path / name,
    )
    assert np.array_equal(np.stack([volume.voxels for volume in scan_at(tmp_path).volumes], 3), voxels)


def save_segmentation(path, layers, *fields):
    """Layers of 4 x 4 x 4 voxels, cropped from a scan of 1 mm voxels at (2, 3, 4)."""
    header = [
        "NRRD0004",
        "type: unsigned char",
        "dimension: 4",
        "space: right-anterior-superior",
        f"sizes: {len(layers)} 4 4 4",
        "space directions: none (1,0,0) (0,1,0) (0,0,1)",
        "kinds: list domain domain domain",
        "encoding: gzip",
        "space origin: (2,3,4)",
        *fields,
    ]
    path.write_bytes("\n".join([*header, "", ""]).encode() + gzip.compress(layers.tobytes("F")))
    return path


@pytest.mark.parametrize("is_old_style", [False, True])
def test_cropped_layered_slicer_segmentation(tmp_path, is_old_style):
    layers = np.zeros((2, 4, 4, 4), np.uint8)
    layers[0], layers[1, 1, 2, 3] = 1, 1
    fields = ["Segment0_Name:=Leber", "Segment0_Color:=1 0 0", "Segment1_Name:=Läsion"]
    if not is_old_style:
        fields += [
            "Segment0_LabelValue:=1",
            "Segment0_Layer:=0",
            "Segment1_LabelValue:=1",
            "Segment1_Layer:=1",
        ]
    path = save_segmentation(tmp_path / "a.seg.nrrd", layers, *fields)
    mask = mask_at(path, Grid.from_spacing((9, 9, 9), (1, 1, 1)))
    expected = np.zeros((9, 9, 9))
    expected[2:6, 3:7, 4:8], expected[3, 5, 7] = 1, 2
    assert np.array_equal(mask.volume.voxels, expected)
    assert (mask.names, mask.colours) == ({1: "Leber", 2: "Läsion"}, {1: "#ff0000"})
    assert mask.overlaps == (StructureOverlap("Läsion", "Leber", 1),)


def test_value_that_the_slicer_header_does_not_list_is_kept(tmp_path):
    layers = np.ones((1, 4, 4, 4), np.uint8)
    layers[0, 0] = 7
    path = save_segmentation(tmp_path / "a.seg.nrrd", layers, "Segment0_Name:=A", "Segment0_LabelValue:=1")
    assert np.array_equal(mask_at(path).volume.voxels, layers[0])
