import getpass
import shlex
import sys
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from engine.core.cards import GraphicsCard
from engine.maintenance import doctor, remedies
from engine.maintenance.builds import CUDA_BUILDS
from engine.maintenance.device_findings import inference_finding, training_finding
from engine.maintenance.fault_report import describe_fault
from engine.project.project import Project

NEW, OLD = CUDA_BUILDS["cu130"], CUDA_BUILDS["cu126"]
AMPERE = GraphicsCard("NVIDIA RTX A4000", "580.65", 8.6)
PASCAL = GraphicsCard("NVIDIA GeForce GTX 1080 Ti", "580.65", 6.1)
ONLY_CPU = {"cpu": ""}


def test_it_tries_each_device_and_names_no_home_folder(cli):
    outcome = cli("doctor")
    assert outcome.code == 0, outcome.out
    assert f"torch {version('torch')}" in outcome.out and outcome.out.count("where a trial ran") == 2
    assert str(Path.home()) not in outcome.out


@pytest.mark.parametrize("finding", [training_finding, inference_finding])
def test_a_working_device_needs_no_remedy(finding):
    on_card = finding([AMPERE], {"cuda" if finding is inference_finding else "cuda:0": "", "cpu": ""}, NEW)
    assert on_card.text.startswith("On CUDA")
    assert {(each.status, each.remedy) for each in (on_card, finding([], ONLY_CPU, None))} == {("ok", "")}


def test_a_card_with_cpu_only_packages_gets_the_commands_that_mend_it():
    remedy = training_finding([AMPERE], ONLY_CPU, None).remedy
    assert "install torch==2.13.0+cu130 --index-url https://download.pytorch.org/whl/cu130" in remedy
    first, second = inference_finding([AMPERE], ONLY_CPU, None).remedy.split("; ")
    assert "uninstall -y onnxruntime onnxruntime-gpu" in first and "install onnxruntime-gpu==1.32" in second


def test_an_old_card_is_sent_to_the_builds_that_have_code_for_it():
    training = training_finding([PASCAL], {"cuda:0": "no code for 6.1", "cpu": ""}, NEW)
    assert training.status == "advice" and "no code for 6.1" in training.text and "+cu126" in training.remedy
    assert (
        "onnxruntime-gpu==1.26" in inference_finding([PASCAL], {"cuda": "no kernel", "cpu": ""}, NEW).remedy
    )


def test_onnxruntime_is_matched_to_the_torch_that_is_there():
    segmenting = inference_finding([AMPERE], {"cuda": "its libraries are missing", "cpu": ""}, OLD)
    assert segmenting.text.startswith("On the CPU") and "onnxruntime-gpu==1.26" in segmenting.remedy


@pytest.mark.parametrize(
    ("card", "installed", "words"),
    [
        (GraphicsCard("Quadro P4000", "472.12", None), OLD, "Update the NVIDIA driver to 528"),
        (GraphicsCard("Tesla K40", "470.10", 3.5), None, "too old for every build"),
        (AMPERE, NEW, "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_where_no_command_helps_none_is_given(card, installed, words):
    finding = training_finding([card], ONLY_CPU, installed)
    assert words in finding.text and not finding.remedy


def test_a_bundle_is_given_no_command(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    finding = training_finding([AMPERE], ONLY_CPU, None)
    assert "A bundle cannot be changed" in finding.text and not finding.remedy


def test_without_the_cpp_runtime_nothing_else_is_blamed(monkeypatch):
    def no_library(name):
        raise ImportError("DLL load failed")

    monkeypatch.setattr(doctor, "import_module", no_library)
    monkeypatch.setattr(doctor, "_lacks_cpp_runtime", lambda: True)
    monkeypatch.setattr(doctor, "_training_failures", lambda worker: {"cpu": "no torch"})
    faults = [finding for finding in doctor.examine() if finding.status == "fault"]
    assert {finding.topic for finding in faults} == {"Training", "Window", "Libraries"}
    assert all("VCRedist" in finding.remedy for finding in faults)


def pip_line(monkeypatch, installer):
    monkeypatch.setattr(remedies, "distribution", lambda name: SimpleNamespace(read_text=lambda _: installer))
    return remedies.pip_command("uninstall a", "install b")


@pytest.mark.parametrize(
    ("installer", "expected"),
    [
        ("pip\n", "& {0} -m pip uninstall a; & {0} -m pip install b"),
        ("uv", "uv pip uninstall a --python {0}; uv pip install b --python {0}"),
    ],
)
def test_a_remedy_is_written_for_powershell_5_and_names_no_user(monkeypatch, installer, expected):
    class HomedPath(PureWindowsPath):
        home = staticmethod(lambda: PureWindowsPath(r"C:\Users\Zoë"))

    monkeypatch.setattr(remedies, "Path", HomedPath)
    monkeypatch.setattr(remedies, "IS_WINDOWS", True)
    monkeypatch.setattr(sys, "executable", r"C:\Users\Zoë\my $tools\python.exe")
    assert pip_line(monkeypatch, installer) == expected.format(r'"$env:USERPROFILE\my `$tools\python.exe"')


def test_a_remedy_names_this_python_in_a_posix_shell(monkeypatch):
    monkeypatch.setattr(remedies, "IS_WINDOWS", False)
    monkeypatch.setattr(sys, "executable", str(python := Path('/opt/my "lab"/python')))
    assert shlex.split(pip_line(monkeypatch, "pip"))[:3] == [str(python), "-m", "pip"]


def test_a_fault_report_says_where_but_not_whose(tmp_path):
    try:
        try:
            Project(tmp_path / "Müller").case("Erika_Müller_1961")
        except Exception as error:
            raise KeyError("Erika_Müller_1961") from error
    except KeyError as error:
        report = describe_fault(error)
    assert "KeyError" in report and "engine.project.store.case:" in report
    for private in ("Müller", str(tmp_path), str(Path.cwd()), f"/{getpass.getuser()}/"):
        assert private not in report
