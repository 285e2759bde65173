"""The whole job, watched at the level of system calls, on patients whose names are their file names."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from engine.project.project import Project
from tests.cohorts import write_blob_files
from tests.tools import needs_tool

pytestmark = [pytest.mark.slow, needs_tool("strace"), needs_tool("pdftotext")]

LABEL = '<img src=x>=1+1 #read("x")'
SCRIPT = "import json, sys, main; sys.exit(max(map(main.main, json.loads(sys.argv[1]))))"


def run_watched(commands, log):
    watch = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%network", "-o", log]
    job = [sys.executable, "-c", SCRIPT, json.dumps(commands, default=str)]
    done = subprocess.run([*watch, *job], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def assert_no_network(log):
    calls = log.read_text()
    assert "socketpair(AF_UNIX" in calls  # the pipe to a worker: the watch works
    assert not re.findall(r".*AF_INET.*", calls)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Mustermann")
    source, project = write_blob_files(folder / "source", 10), folder / "project"
    for path in list(source.glob("*/*")):
        path.rename(path.with_name(path.name.replace("case", "Mustermann")))
    (source / "dataset.json").write_text(json.dumps({"labels": {"background": 0, LABEL: 1, "=cmd()": 5}}))
    commands = [
        ["import", project, source],
        [
            "study",
            project,
            "--sizes",
            "2,4,8",
            "--test-share",
            "0.2",
            "--steps",
            "20",
            "--workers",
            "1",
            "--target",
            "0.8",
        ],
        ["export", project, folder / "model.onnx"],
        ["segment", folder / "model.onnx", source / "images", "--out", folder / "masks"],
        ["report", project, "--out", folder / "report.html"],
        ["report", project, "--out", folder / "report.pdf"],
        ["check", project],
    ]
    run_watched(commands, folder / "calls.txt")
    return folder


def test_the_whole_job_opens_no_network_socket(folder):
    assert_no_network(folder / "calls.txt")


def test_nor_does_using_pretrained_weights(folder, weights_cache, tmp_path, monkeypatch):
    """With an empty cache, so that converting them is watched too."""
    monkeypatch.setenv("SEGLADDER_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project = shutil.copytree(folder / "project", tmp_path / "project")
    commands = [
        ["weights", "add", weights_cache],
        ["weights", "list"],
        ["weights", "fetch"],  # there is nothing left to fetch
        ["click", project, Project.open(project).cases()[0].id, "--box", "3,3,6,12,12,6", "--image-only"],
        ["study", project, "--name=P", "--start=pretrained", "--sizes=2", "--test-share=0.2", "--steps=5"],
    ]
    run_watched(commands, tmp_path / "calls.txt")
    assert_no_network(tmp_path / "calls.txt")
    assert list(tmp_path.glob("cache/segladder/*.onnx"))


def test_models_reports_and_logs_name_no_patient_or_folder(folder):
    pdf_text = subprocess.check_output(["pdftotext", folder / "report.pdf", "-"])
    shared = [folder / "model.onnx", folder / "report.html", folder / "report.pdf"]
    logs = [*folder.glob("project/**/*.jsonl"), *folder.glob("project/**/*.log")]
    assert logs
    for content in (pdf_text, *(path.read_bytes() for path in (*shared, *logs))):
        for private in ("Mustermann", str(folder.parent), sys.prefix):
            assert private.encode() not in content


def test_label_names_stay_text(folder):
    html = (folder / "report.html").read_text()
    assert "&lt;img src=x&gt;" in html and "<img src=x>" not in html
    assert "#read(" in subprocess.check_output(["pdftotext", folder / "report.pdf", "-"], text=True)
    assert not re.search(r'(^|,)"?=', (folder / "masks" / "volumes.csv").read_text(), re.MULTILINE)
