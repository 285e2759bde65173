"""Files as Windows and network shares treat them. `packaging/try-wine.sh` runs these on Windows Python."""

import errno
import gzip
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path, PureWindowsPath

import pytest
import SimpleITK as sitk

from engine.core.errors import UserError
from engine.imaging.io import itk_files
from engine.imaging.io.files import blaming
from engine.storage import atomic, windows
from engine.storage.atomic import scratch_folder, write_text
from engine.storage.names import distinct_stems, file_stem
from engine.storage.outputs import OutputWriter
from engine.storage.records import Record


class Counter(Record):
    count: int


def test_saves_and_reads_succeed_beside_each_other(tmp_path):
    path, is_done, seen = tmp_path / "counter.json", threading.Event(), []
    Counter(count=0).write(path)

    def read():
        while not is_done.wait(0.001):
            seen.append(Counter.read(path, verify=True).count)
        seen.append(Counter.read(path).count)

    (reader := threading.Thread(target=read)).start()
    try:
        for count in range(1, 101):
            Counter(count=count).write(path)
    finally:
        is_done.set()
        reader.join()
    assert seen == sorted(seen) and seen[-1] == 100


@pytest.fixture
def refusals(monkeypatch):
    """Each item in this list makes one rename fail, as on Windows when the target is open."""
    pending, replace = [], Path.replace

    def refusing(source, target):
        if pending and pending.pop():
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    for module in (windows, atomic):
        monkeypatch.setattr(module, "IS_WINDOWS", True)
    return pending


def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path, refusals):
    refusals += [True] * 3
    OutputWriter(tmp_path, [path := tmp_path / "a.csv"], "").write(path, lambda to: to.write_text("new"))
    assert path.read_text() == "new"


def test_a_file_that_stays_open_is_kept_and_not_blamed_on_the_disk(tmp_path, refusals, monkeypatch):
    (path := tmp_path / "volumes.csv").write_text("old")
    monkeypatch.setattr(windows, "_PATIENCE_S", -1)
    refusals.append(True)
    with pytest.raises(UserError, match="Close it in any other program"):
        write_text(path, "new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_share_that_cannot_sync_a_folder_is_written_to(tmp_path, monkeypatch):
    def fsync(descriptor):
        if Path(tmp_path / "a").exists():
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    write_text(tmp_path / "a", "saved")
    assert (tmp_path / "a").read_text() == "saved"


@pytest.mark.parametrize("name", ["CON", "nul", "Aux.1", "NUL .x", "COM1", "lpt²", "CONOUT$", "a:b", "a?"])
def test_a_name_that_windows_refuses_is_changed(name):
    assert file_stem(name) != name and not PureWindowsPath(f"{file_stem(name)}.nii").is_reserved()


def test_names_that_windows_takes_for_one_get_a_folder_each():
    stems = distinct_stems(["P01", "p01", "P02", "P02.", "P03"])
    assert len({stem.lower().rstrip(".") for stem in stems.values()}) == 5 and stems["P03"] == "P03"


@pytest.mark.parametrize(
    ("path", "expected"),
    [(r"C:\a b", r"\\?\C:\a b"), (r"\\pacs\share\a", r"\\?\UNC\pacs\share\a"), (r"\\?\C:\a", r"\\?\C:\a")],
)
def test_the_form_of_a_long_path(path, expected):
    assert windows.extended_form(PureWindowsPath(path)) == expected


def test_an_output_past_260_characters_is_written_and_protected(tmp_path):
    path = tmp_path / ("a" * 100) / f"{'b' * 180}.csv"
    OutputWriter(path.parent, [path], "one").write_bytes(path, b"saved")
    assert windows.long_path(path).read_bytes() == b"saved"
    with pytest.raises(UserError, match="another input"):
        OutputWriter(path.parent, [path], "another")


@pytest.mark.parametrize("name", ["a.gipl", "a.gipl.gz", "a.nrrd", "a.mha"])
def test_a_scan_under_a_foreign_name_is_read_and_never_left_behind(tmp_path, monkeypatch, name):
    monkeypatch.setattr(itk_files, "IS_WINDOWS", True)
    with scratch_folder() as folder:
        sitk.WriteImage(
            sitk.Image([4, 5, 6], sitk.sitkInt16), str(plain := folder / name.removesuffix(".gz"))
        )
        content = gzip.compress(plain.read_bytes()) if name.endswith(".gz") else plain.read_bytes()
    (path := tmp_path / f"王 {name}").write_bytes(content)
    assert itk_files.load_itk(path).voxels.shape[:3] == (4, 5, 6)
    path.write_bytes(content[:-20])
    with pytest.raises(UserError):
        itk_files.load_itk(path)
    assert not list(folder.parent.glob(f"{atomic.temporary_prefix('partial')}*"))


def test_copies_that_a_killed_process_left_are_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(atomic, "IS_WINDOWS", False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with monkeypatch.context() as as_a_dead_process:
        as_a_dead_process.setattr(os, "getpid", lambda: 999_999_996)
        (tmp_path / f"{atomic.temporary_prefix('partial')}x-segladder").mkdir()
    with scratch_folder() as own:
        assert list(tmp_path.iterdir()) == [own]


def test_a_network_is_quantised_under_any_user_name(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    graph = "n (float[1,2] x) => (float[1,2] y) <float[2,2] w = {1,2,3,4}> { y = MatMul(x, w) }"
    usual = tempfile.gettempdir()
    with atomic.scratch_as_temp() as folder:
        onnx.save(
            onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), folder / "a.onnx"
        )
        quantize_dynamic(folder / "a.onnx", folder / "b.onnx")
        assert "MatMulInteger" in {node.op_type for node in onnx.load(folder / "b.onnx").graph.node}
    assert tempfile.gettempdir() == usual


def test_a_library_that_cannot_load_is_not_blamed_on_the_scan():
    with pytest.raises(UserError) as raised, blaming(Path("a.nrrd")):
        raise ImportError("DLL load failed while importing _SimpleITK")
    assert raised.value.notice.code == "library-missing"


def test_redirected_output_takes_any_name():
    script = "import main; main.main(['--version']); print('\\u738b')"
    western = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=western).decode()
    assert printed.split()[-1] == ("王" if sys.platform == "win32" else "\\u738b")
