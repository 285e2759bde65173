import pytest

from engine.inference.model_file import read_model_file
from engine.project.project import Project
from engine.studies.study import Study


def stored_bytes(root):
    return sum(path.stat().st_size for path in root.rglob("*") if path.is_file())


def test_sizes_are_shown_and_nothing_goes_unasked(root, cli):
    before = stored_bytes(root)
    (study,) = cli("clear", root, "--json").json["studies"]
    assert study["checkpoints_bytes"] == sum(
        path.stat().st_size for path in root.glob("studies/*/runs/size[24]*/weights*")
    )
    assert study["total_bytes"] == stored_bytes(root / "studies")
    assert stored_bytes(root) == before


@pytest.mark.slow
def test_a_cleared_study_keeps_its_results_report_and_model(root, cli, tmp_path):
    before = stored_bytes(root)
    assert cli("clear", root, "--caches", "--checkpoints", "--json").json[
        "freed_bytes"
    ] == before - stored_bytes(root)
    assert not list(root.glob("studies/*/prepared/*"))
    assert cli("check", root).code == 0
    assert Study.open(Project.open(root)).progress().state == "finished"
    assert cli("report", root, "--out", tmp_path / "report.html").code == 0
    assert cli("export", root, tmp_path / "largest.onnx").code == 0
    assert read_model_file(tmp_path / "largest.onnx")[0].mean_image  # which the quality flag needs
    assert "have been cleared" in cli("export", root, tmp_path / "small.onnx", "--size", "2").err


def test_a_running_study_is_left_alone(root, cli):
    with Study.open(Project.open(root)).stopped("hold"):
        assert cli("clear", root, "--caches", "--json").json["freed_bytes"] == 0
        assert "is running" in cli("clear", root, "--caches", "--name", "First").err


def test_a_paused_runs_teachers_can_be_cleared(root, cli):
    teacher = Study.open(Project.open(root)).runs[0].folder / "teachers" / "0"
    teacher.mkdir(parents=True)
    for name in ("0.npy", "0.npz", "weights.safetensors"):
        (teacher / name).write_bytes(b"x")
    cli("clear", root, "--caches")
    assert [path.name for path in teacher.iterdir()] == ["weights.safetensors"]
    cli("clear", root, "--checkpoints")
    assert stored_bytes(teacher) == 0
