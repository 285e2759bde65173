"""The installer and the launcher. nvidia-smi and uv are stood in for."""

import configparser
import json
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from engine.core.cards import GraphicsCard, nvidia_cards, unused_card_notices
from engine.core.errors import UserError
from engine.maintenance import installing, launcher
from engine.maintenance.builds import CUDA_BUILDS, suitable_build

WHEEL = "file:///C:/Users/Zo%C3%AB/segladder-1-py3-none-any.whl"
not_on_windows = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX paths")


def answer_as_nvidia_smi(monkeypatch, names, capabilities):
    def run(command, **_):
        if (answer := capabilities if "compute_cap" in command[1] else names) is None:
            raise subprocess.CalledProcessError(2, command)
        return answer.encode()

    monkeypatch.setattr(subprocess, "check_output", run)


def test_cards_are_listed_with_the_newest_first(monkeypatch):
    answer_as_nvidia_smi(monkeypatch, "Quadro P400, 581.15\r\nRTX 5090, 581.15\r\n", "6.1\r\n12.0\r\n")
    assert nvidia_cards() == [
        GraphicsCard("RTX 5090", "581.15", 12.0),
        GraphicsCard("Quadro P400", "581.15", 6.1),
    ]
    assert [notice.code for notice in unused_card_notices("Training")] == ["unused-card"]


@pytest.mark.parametrize("capabilities", [None, "[N/A]\n"])
def test_a_driver_that_tells_no_capability_still_lists_its_card(monkeypatch, capabilities):
    answer_as_nvidia_smi(monkeypatch, "Quadro M4000, 452.39\n", capabilities)
    assert nvidia_cards() == [GraphicsCard("Quadro M4000", "452.39", None)]


def test_no_card_is_no_warning(monkeypatch):
    answer_as_nvidia_smi(monkeypatch, None, None)
    assert unused_card_notices("Training") == [] and suitable_build(nvidia_cards()) is None


@pytest.mark.parametrize(
    ("name", "capability", "driver", "expected"),
    [
        ("Tesla K80", 3.7, "470.256.02", None),
        ("GTX 980", 5.2, "581.15", "cu126"),
        ("GTX 1080 Ti", 6.1, "581.15", "cu126"),
        ("V100", 7.0, "580.65.06", "cu126"),
        ("RTX 2080", 7.5, "581.15", "cu130"),
        ("RTX 3090", 8.6, "551.86", "cu126"),
        ("RTX 5090", 12.0, "572.16", "cu130"),  # which works once the driver is updated
        ("Quadro P4000", None, "452.39", "cu126"),
    ],
)
def test_each_card_and_driver_gets_its_build(name, capability, driver, expected):
    assert suitable_build([GraphicsCard(name, driver, capability)]) == CUDA_BUILDS.get(expected)


def test_the_table_agrees_with_torchs_own():
    import torch

    for name, build in CUDA_BUILDS.items():
        built = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{name[2:4]}.{name[4:]}"]["x86_64"]
        for capability in (35, 50, 61, 70, 75, 86, 89, 90, 100, 120):
            has_code = any(capability in torch.cuda.DEVICE_REQUIREMENT[each] for each in built)
            assert build.has_code_for(GraphicsCard("", "", capability / 10)) == has_code


@pytest.fixture
def uv(monkeypatch, tmp_path):
    """Records what uv is asked, with the content of any file of packages to leave out."""
    fake = SimpleNamespace(commands=[], excluded="", status=0, origin={"url": WHEEL, "archive_info": {}})

    def run(command, cwd=None, **_):
        fake.commands.append(" ".join(command))
        if "--excludes" in command:
            fake.excluded = (cwd / command[command.index("--excludes") + 1]).read_text()
        return SimpleNamespace(returncode=fake.status)

    record = SimpleNamespace(read_text=lambda _: fake.origin and json.dumps(fake.origin))
    monkeypatch.setenv("UV", "uv")
    monkeypatch.setattr(installing, "distribution", lambda name: record)
    monkeypatch.setattr(installing.platform, "machine", lambda: "AMD64")
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: str(tmp_path))
    return fake


def test_a_card_gets_its_torch_and_only_the_gpu_onnxruntime(uv):
    installing.install_for_user(CUDA_BUILDS["cu126"])
    assert "--torch-backend cu126 --with onnxruntime-gpu==1.26.0" in uv.commands[0]
    assert uv.commands[0].endswith(f"@ {WHEEL}") and uv.excluded.split() == ["onnxruntime"]


def test_a_git_url_installs_the_commit_that_is_running(uv):
    uv.origin = {"url": "https://example.org/lab.git", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    installing.install_for_user(None)
    assert uv.commands[0].endswith("@ git+https://example.org/lab.git@abc123") and not uv.excluded


def test_it_is_never_installed_by_name(uv):
    uv.origin = None
    with pytest.raises(UserError, match="where it came from"):
        installing.install_for_user(None)
    assert not uv.commands


def test_a_failure_of_uv_is_an_error(uv):
    uv.status = 1
    with pytest.raises(UserError, match="uv could not install"):
        installing.install_for_user(None)


def test_an_installation_that_is_in_use_is_left_alone(uv, tmp_path, monkeypatch):
    study = SimpleNamespace(pid=7, info={"cmdline": [str(tmp_path / "segladder" / "bin" / "python"), "-P"]})
    monkeypatch.setattr(installing.psutil, "process_iter", lambda _: [study])
    with pytest.raises(UserError, match="Pause its studies"):
        installing.install_for_user(None)
    assert not uv.commands


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(launcher, "user_data_path", lambda name, *_: tmp_path / name)
    path = tmp_path / "Zoë's 100% tools" / "segladder.exe"
    monkeypatch.setattr(launcher, "_program", lambda: path)
    return path


def assert_is_removed_whole(home):
    launcher.remove_launcher()
    assert [path for path in home.rglob("*") if path.is_file()] == []


@not_on_windows
def test_the_linux_entry(program, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    (parser := configparser.ConfigParser(interpolation=None)).read(launcher.add_launcher(), "utf-8")
    entry = parser["Desktop Entry"]
    assert shlex.split(entry["Exec"]) == [str(program).replace("%", "%%"), "%f"]
    assert Image.open(entry["Icon"]).format == "PNG"
    assert_is_removed_whole(tmp_path)


@not_on_windows
def test_the_macos_app_runs_the_program(program, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    contents = launcher.add_launcher() / "Contents"
    description = plistlib.loads((contents / "Info.plist").read_bytes())
    assert Image.open(contents / "Resources" / description["CFBundleIconFile"]).format == "ICNS"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho opened\n")
    program.chmod(0o755)
    assert subprocess.check_output([contents / "MacOS" / description["CFBundleExecutable"]]) == b"opened\n"
    program.unlink()
    assert_is_removed_whole(tmp_path)


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
def test_the_windows_shortcut(program, tmp_path, monkeypatch):
    import pythoncom
    from win32com.shell import shell

    monkeypatch.setattr(shell, "SHGetFolderPath", lambda *_: str(tmp_path))
    link = pythoncom.CoCreateInstance(
        shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink
    )
    link.QueryInterface(pythoncom.IID_IPersistFile).Load(str(launcher.add_launcher()))
    assert Path(link.GetPath(shell.SLGP_RAWPATH)[0]) == program
    assert Image.open(link.GetIconLocation()[0]).format == "ICO"
    assert_is_removed_whole(tmp_path)
