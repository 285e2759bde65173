import gzip
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from pydicom import uid

from engine.core.errors import UserError
from engine.imaging.io.finding import find_sources
from engine.imaging.io.reading import one_source, read_scan
from tests.engine.imaging.made_files import (
    ct_image,
    noise,
    save_dicom,
    save_nifti,
    scan_at,
    write_rtstruct,
    write_series,
)

PIXELS = noise()


def test_two_series_in_one_folder_are_both_found_and_neither_taken_silently(tmp_path):
    folder = tmp_path / "case"
    write_series(folder, PIXELS, SeriesDescription="T1")
    files = write_series(folder, PIXELS + 1, series=2, SeriesDescription="T2 Schädel")
    sources, problems = find_sources(tmp_path)
    assert [(s.name, s.description, len(s.files)) for s in sources] == [
        ("case_1", "T1", 5),
        ("case_2", "T2 Schädel", 5),
    ]
    assert problems == []
    with pytest.raises(UserError, match=r"holds 2 series.*T1.*T2"):
        one_source(folder)
    assert np.array_equal(scan_at(files[2]).volumes[0].voxels, PIXELS.T + 1)


def test_tree_of_patients_masks_and_clutter(tmp_path):
    write_series(tmp_path / "a" / "ct", PIXELS, PatientID="A")
    write_series(
        tmp_path / "a" / "scout", PIXELS[:1], series=2, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
    )
    write_series(tmp_path / "b", PIXELS, PatientID="ANONYMOUS", PatientName="Anonymous^")
    write_rtstruct(tmp_path / "a" / "RS1.2.5", {"GTV": []})
    save_nifti(tmp_path / "c.v1.nii.gz", PIXELS)
    for name in ("notes.txt", "._c.nii.gz", "broken.dcm", "more.tar.gz", "alone.img"):
        (tmp_path / name).write_text("not an image")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    sources, problems = find_sources(tmp_path)
    assert [(source.name, source.role, source.patient_key) for source in sources] == [
        ("RS1.2.5", "mask", None),
        ("ct", "scan", "A"),
        ("b", "scan", None),
        ("c.v1", "unknown", None),
    ]
    names = {Path(problem.path).relative_to(tmp_path).as_posix() for problem in problems}
    assert names == {"a/scout", "broken.dcm", "more.tar.gz", "alone.img"}


def test_series_spread_over_folders_is_one_but_its_copy_is_another(tmp_path):
    files = write_series(tmp_path / "disc" / "1", PIXELS)
    shutil.copytree(tmp_path / "disc" / "1", tmp_path / "copies" / "1")
    shutil.copytree(tmp_path / "disc" / "1", tmp_path / "copies" / "2")
    (tmp_path / "disc" / "2").mkdir()
    for file in files[::2]:
        shutil.move(file, tmp_path / "disc" / "2")
    assert np.array_equal(scan_at(tmp_path / "disc").volumes[0].voxels, PIXELS.T)
    assert [source.name for source in find_sources(tmp_path / "copies")[0]] == ["1", "2"]


def test_archive_is_read_in_place(tmp_path, monkeypatch):
    write_series(tmp_path / "tree" / "ct", PIXELS)
    save_nifti(tmp_path / "tree" / "mr.nii.gz", PIXELS.T)
    archive = tmp_path / "export.zip"
    shutil.make_archive(tmp_path / "export", "zip", tmp_path / "tree")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "does-not-exist"))
    sources, problems = find_sources(archive)
    assert ([source.path for source in sources], problems) == ([archive / "ct", archive / "mr.nii.gz"], [])
    for source in sources:
        assert np.array_equal(read_scan(source).volumes[0].voxels, PIXELS.T)
        assert find_sources(source.path)[0] == [source]


@pytest.mark.parametrize("name", ["../a.nii", "/a.nii", "C:\\a.nii", "x\\..\\..\\a.nii"])
def test_archive_that_reaches_outside_its_folder_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, b"")
    sources, (problem,) = find_sources(tmp_path)
    assert sources == []
    assert "outside its folder" in problem.text


def test_missing_path_is_a_problem(tmp_path):
    with pytest.raises(UserError, match="gone: could not be opened"):
        one_source(tmp_path / "gone")


def write_absurd_files(folder):
    for name, side in {"huge": 30000, "large": 1200}.items():
        header = nib.Nifti1Header()
        header.set_data_shape((side, side, side))
        header.set_data_dtype(np.int16)
        (folder / f"{name}.nii").write_bytes(header.binaryblock + bytes(100))
        (folder / f"{name}.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
        (folder / f"{name}.nrrd").write_text(
            f"NRRD0004\ntype: short\ndimension: 3\nsizes: {side} {side} {side}\nendian: little\nencoding: "
            "gzip\n\n0"
        )
        (folder / f"{name}.mha").write_text(
            f"NDims = 3\nDimSize = {side} {side} {side}\nElementType = MET_SHORT\nElementDataFile = LOCAL\n0"
        )
        (folder / f"{name}.gipl").write_bytes(
            struct.pack(">5H4f226xI", side, side, side, 1, 15, 1, 1, 1, 1, 0xEFFFE9B0)
        )
        write_series(folder / name, PIXELS, Rows=side + 28000, Columns=12000)
    save_dicom(ct_image(PIXELS, NumberOfFrames=40_000_000), folder / "frames.dcm")

    deflated = ct_image(PIXELS)
    deflated.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    content = save_dicom(deflated, folder / "deflated.dcm").read_bytes()
    packer = zlib.compressobj(wbits=-15)
    megabyte = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    (folder / "deflated.dcm").write_bytes(content[: 144 + content[140]] + 3000 * megabyte)

    with zipfile.ZipFile(folder / "bomb.zip", "w") as archive:
        archive.writestr("a.nii", b"")
        archive.filelist[0].file_size = 3 * 10**9


REFUSE_ALL = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from engine.core.errors import UserError
from engine.imaging.io.reading import one_source, read_scan
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read_scan(one_source(path))
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")
def test_absurd_sizes_are_refused_from_the_header_under_a_2_gb_cap(tmp_path):
    write_absurd_files(tmp_path)
    refusals = subprocess.check_output([sys.executable, "-c", REFUSE_ALL, tmp_path], text=True).splitlines()
    assert len(refusals) == len(list(tmp_path.iterdir())) == 15
    assert [line for line in refusals if "limit" not in line and "cut short" not in line] == []


def test_nifti_needs_none_of_the_heavy_libraries(tmp_path):
    code = (
        "import pathlib, sys; from engine.imaging.io.reading import *; import engine.imaging.io.writing; "
        "read_mask(one_source(pathlib.Path(sys.argv[1]))); "
        "print(*{'SimpleITK', 'highdicom', 'scipy.ndimage', 'skimage', 'engine.imaging.dicom'} & "
        "set(sys.modules))"
    )
    path = save_nifti(tmp_path / "a.nii.gz", PIXELS // 500)
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == ""
