"""Studies on a real Dask scheduler and workers, all on loopback and behind TLS."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from distributed import Security

from engine.runner.launch import pause_study
from engine.studies.study import Study
from tests.cohorts import blob_project

pytestmark = pytest.mark.slow

STUDY = ("--name", "first", "--sizes", "2,4", "--folds", "2", "--steps", "20", "--devices", "cpu", "--json")
NODE = {"PYTHONPATH": str(Path(__file__).with_name("node"))}
QUIET = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        env=os.environ | NODE | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return process.communicate()[1]


def until(condition, watched=None):
    deadline_s = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline_s
        assert watched is None or watched.poll() is None, watched.communicate()[1]
        time.sleep(0.05)
    return found


def numbers(process, root):
    """Every case's Dice, and the weights to the last bit."""
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    weights = sorted(root.glob("studies/*/runs/*/weights.safetensors"))
    return [run["cases"] for run in json.loads(out)["runs"]], [path.read_bytes() for path in weights]


def write_certificates(folder):
    folder.mkdir()
    made = Security.temporary()
    for name, text in (
        ("ca", made.tls_ca_file),
        ("cert", made.tls_client_cert),
        ("key", made.tls_client_key),
    ):
        (folder / f"{name}.pem").write_text(text)
    return folder


def trainers(worker):
    children = psutil.Process(worker.pid).children(recursive=True)
    with suppress(psutil.Error):
        return [child for child in children if any("libtorch" in each.path for each in child.memory_maps())]
    return children


@pytest.fixture(scope="module")
def local_numbers(tmp_path_factory):
    root = blob_project(tmp_path_factory.mktemp("local")).root
    return numbers(start("main", "study", root, *STUDY, "--workers", "1"), root)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    tls = write_certificates(folder / "tls")
    keys = ("--tls-ca-file", tls / "ca.pem", "--tls-cert", tls / "cert.pem", "--tls-key", tls / "key.pem")
    contact = folder / "scheduler.json"
    processes = [start("dask", "scheduler", "--port", "0", "--scheduler-file", contact, *QUIET, *keys)]
    try:
        address = json.loads(until(lambda: contact.exists() and contact.read_text(), processes[0]))["address"]
        processes += [start("dask", "worker", address, "--nthreads", "1", *QUIET, *keys) for _ in range(2)]
        yield ("--scheduler", address, "--tls", tls), processes[1:]
    finally:
        logs = "".join(map(stop, processes))
    assert "case0" not in logs


def test_a_pause_stops_the_work_on_the_cluster(cluster, tmp_path):
    options, workers = cluster
    project = blob_project(tmp_path)
    command = start("main", "study", project.root, "--sizes", "2", "--steps", "100000", *options)
    try:
        until(lambda: any(project.root.glob("studies/*/runs/*/step.txt")), command)
        assert any(map(trainers, workers))
        pause_study(Study.open(project))
        assert command.wait(60) == 130
        until(lambda: not any(map(trainers, workers)))
    finally:
        stop(command)


def test_the_wrong_certificates_are_refused(cluster, tmp_path):
    project = blob_project(tmp_path / "project")
    command = start(
        "main", "study", project.root, *STUDY, *cluster[0][:3], write_certificates(tmp_path / "other")
    )
    assert "no Dask scheduler accepted the connection" in command.communicate()[1]
    assert (command.returncode, Study.all(project)) == (2, [])


def test_the_cluster_gives_the_local_numbers(cluster, local_numbers, tmp_path):
    root = blob_project(tmp_path).root
    assert numbers(start("main", "study", root, *STUDY, *cluster[0]), root) == local_numbers


def test_also_when_a_worker_is_killed_midway(cluster, local_numbers, tmp_path):
    options, workers = cluster
    root = blob_project(tmp_path).root
    until(lambda: not any(map(trainers, workers)))
    command = start("main", "study", root, *STUDY, *options)
    try:
        until(lambda: any(root.glob("studies/*/runs/*")), command)
        os.killpg(next(filter(trainers, workers)).pid, signal.SIGKILL)
        assert len(list(root.glob("studies/*/runs/*/result-*"))) < 3
        assert numbers(command, root) == local_numbers
    finally:
        stop(command)


@pytest.fixture
def slurm(tmp_path):
    """Stand-ins for sbatch and scancel that run the job's script on this machine."""
    (tools := tmp_path / "bin").mkdir()
    scripts = {
        "sbatch": f"""grep -q -- '-p gpu' "$1" || {{ echo 'invalid partition specified' >&2; exit 1; }}
            cp "$1" {tmp_path}/job.sh; bash {tmp_path}/job.sh >{tmp_path}/job.log 2>&1 &
            echo "Submitted batch job $!" """,
        "scancel": f'echo "$1" >{tmp_path}/cancelled',
    }
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    root = blob_project(tmp_path / "project").root
    started = []

    def study(settings):
        (tmp_path / "slurm.toml").write_text(f'interface = "lo"\n{settings}')
        environment = {"PATH": f"{tools}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path / "cache")}
        started.append(
            start("main", "study", root, *STUDY, "--slurm", tmp_path / "slurm.toml", **environment)
        )
        return started[-1], root

    yield study
    for process in started:
        stop(process)


def test_a_slurm_jobs_script_asks_for_the_settings_and_does_the_work(slurm, local_numbers, tmp_path):
    settings = 'partition = "gpu"\naccount = "radiology"\ngpus = 2\nruns = 1\ncores = 8\n'
    settings += 'prologue = ["true module load"]'
    assert numbers(*slurm(settings)) == local_numbers
    script = (tmp_path / "job.sh").read_text()
    for line in ("-p gpu", "-A radiology", "--gres=gpu:2", "--cpus-per-task=8", "-t 24:00:00"):
        assert f"#SBATCH {line}\n" in script
    for part in ("true module load\n", " tls://127.0.0.1:", "--nthreads 1 ", "--tls-key "):
        assert part in script
    assert (tmp_path / "cancelled").exists()
    assert not list((tmp_path / "cache").rglob(".dask-jobqueue*"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [('partition = "cpu"', "invalid partition specified"), ("gpu = 1", "The settings are partition")],
)
def test_bad_slurm_settings_are_explained(slurm, settings, message):
    command, _ = slurm(settings)
    err = command.communicate(timeout=120)[1]
    assert (command.returncode, message in err, "Traceback" in err) == (2, True, False), err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--scheduler", "nowhere"), "not a scheduler's address"),
        (("--scheduler", "tls://127.0.0.1:1"), "go together"),
        (("--scheduler", "127.0.0.1:1", "--tls", "."), "must hold ca.pem"),
        (("--scheduler", "127.0.0.1:1", "--slurm", "slurm.toml"), "not both"),
        (("--tls", "."), "Give its address too"),
    ],
)
def test_bad_cluster_options_are_refused_before_connecting(cli, tmp_path, options, message):
    assert message in cli("study", blob_project(tmp_path).root, *options).err
