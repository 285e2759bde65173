"""The whole job, watched at the level of system calls, on patients whose names are their file names."""

import json
import re
import subprocess
import sys

import pytest

from tests.cohorts import write_blob_files
from tests.tools import needs_tool

pytestmark = [pytest.mark.slow, needs_tool("strace"), needs_tool("pdftotext")]

LABEL = '<img src=x>=1+1 #read("x")'
SCRIPT = "import json, sys, main; sys.exit(max(map(main.main, json.loads(sys.argv[1]))))"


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
    watch = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%network", "-o", folder / "calls.txt"]
    job = [sys.executable, "-c", SCRIPT, json.dumps(commands, default=str)]
    done = subprocess.run([*watch, *job], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def test_the_whole_job_opens_no_network_socket(folder):
    calls = (folder / "calls.txt").read_text()
    assert "socketpair(AF_UNIX" in calls  # the pipe to a worker: the watch works
    assert not re.findall(r".*AF_INET.*", calls)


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
