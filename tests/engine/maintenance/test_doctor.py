import getpass
import os
import sys
from importlib.metadata import version
from pathlib import Path

from engine.maintenance import doctor
from engine.maintenance.fault_report import describe_fault
from engine.project.project import Project

CARD = "NVIDIA RTX A4000, driver 580.65"


def test_it_reports_versions_and_devices_and_names_no_folder(cli):
    outcome = cli("doctor")
    assert outcome.code == 0
    assert f"torch {version('torch')}" in outcome.out and "Training    On " in outcome.out
    assert sys.prefix not in outcome.out


def test_cards_are_read_from_nvidia_smi(tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA RTX A4000, 580.65'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert doctor.nvidia_cards() == [CARD]


def test_a_card_with_cpu_only_packages_gets_the_commands_that_mend_it(monkeypatch):
    monkeypatch.setattr(doctor, "_torch_has_cuda", lambda: False)
    assert "pip install --force-reinstall torch==2" in doctor.training_finding([CARD], ["cpu"]).remedy
    remedy = doctor.inference_finding([CARD], ["CPUExecutionProvider"]).remedy
    assert remedy.index("uninstall -y onnxruntime") < remedy.index("pip install onnxruntime-gpu")
    assert (
        doctor.training_finding([CARD], ["cuda:0"]).status
        == doctor.training_finding([], ["cpu"]).status
        == "ok"
    )


def test_a_card_that_a_cuda_torch_cannot_use_points_to_the_driver(monkeypatch):
    monkeypatch.setattr(doctor, "_torch_has_cuda", lambda: True)
    assert "driver" in doctor.training_finding([CARD], ["cpu"]).remedy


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
