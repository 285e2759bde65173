"""A new metric, network or file format is one table entry and one file: here, this one."""

import csv

import nibabel as nib
import numpy as np
import pytest
from torch import nn

from engine.imaging.grid import Grid
from engine.imaging.io.formats import FORMATS, FileFormat
from engine.imaging.io.stored import Stored
from engine.inference.model import Model
from engine.metrics.table import METRICS, Metric
from engine.project.project import Project
from engine.runner.models import model_card
from engine.studies.architectures import ARCHITECTURES, Architecture
from engine.studies.design import design_study
from engine.studies.network_layouts import plan_volume_network
from engine.studies.preparing import prepare_cases
from engine.studies.request import StudyRequest
from engine.training.jobs import run_job
from engine.training.networks.segmenter import Segmenter
from engine.training.onnx_export import write_model
from tests.cohorts import blob_case, blob_project
from tests.releases.stored import unpack


def jaccard(masks):
    either = np.count_nonzero(masks.predicted | masks.reference)
    return masks.overlap.shared_voxels / either if either else None


class TwoLayers(Segmenter):
    def __init__(self, channels, classes, shape, tiling):
        super().__init__()
        self.body = nn.Sequential(nn.Conv3d(channels, 8, 3, padding=1), nn.ReLU())
        self.head = nn.Conv3d(8, classes, 1)

    def logits(self, image):
        return self.head(self.body(image))


def load_npy(path):
    voxels = np.load(path)
    return Stored(voxels[..., None], Grid.from_spacing(voxels.shape, (1, 1, 1)))


def write_npy(mask, path):
    path.parent.mkdir(exist_ok=True)
    np.save(path, mask.volume.voxels)


def test_a_metric_reaches_evaluate_and_the_report(cli, tmp_path, monkeypatch):
    root = unpack(tmp_path)
    assert cli("report", root, "--out", tmp_path / "report.html").code == 0  # caches the other metrics
    monkeypatch.setitem(METRICS, "jaccard", Metric("Jaccard", "", "higher", jaccard, ".3f"))
    for name, start in (("predicted", 0), ("reference", 2)):
        mask = np.zeros((8, 4, 4), np.uint8)
        mask[start : start + 4] = 1
        nib.save(nib.Nifti1Image(mask, np.eye(4)), tmp_path / f"{name}.nii")
    scored = cli(
        "evaluate",
        tmp_path / "predicted.nii",
        tmp_path / "reference.nii",
        "--csv",
        tmp_path / "t.csv",
        "--json",
    )
    assert scored.json["mean"]["1"]["jaccard"] == 2 / 6
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert float(row["jaccard"]) == 2 / 6
    assert cli("report", root, "--out", tmp_path / "report.html").code == 0
    assert ">Jaccard</th>" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_network_is_planned_trained_described_and_exported(cli, tmp_path, monkeypatch):
    entry = Architecture("two plain layers", plan_volume_network, f"{__name__}:TwoLayers", recipe="fast")
    monkeypatch.setitem(ARCHITECTURES, "plain", entry)
    project = blob_project(tmp_path / "project")
    study = design_study(project, StudyRequest(network="plain", sizes=(4,), steps=200)).store()
    prepare_cases(study, study.record.cases, lambda *_: None)
    run_job("cpu", study.job(study.runs[0]))
    ((run, result),) = study.results()
    assert result.dice() > 0.7
    write_model(study.record.plan, model_card(study, run, result), run.weights_path, tmp_path / "model.onnx")
    predicted = Model.open(tmp_path / "model.onnx").segment(project.load_scan(project.case("case00"))).voxels
    assert np.mean(predicted == blob_case(0)[1]) > 0.9
    assert cli("report", project.root, "--out", tmp_path / "report.html").code == 0
    assert "two plain layers" in (tmp_path / "report.html").read_text()


def test_an_unknown_network_is_refused(cli, tmp_path):
    outcome = cli("study", blob_project(tmp_path).root, "--network", "plain")
    assert (outcome.code, "no network 'plain'" in outcome.err) == (2, True)


def test_a_format_is_imported_and_written(cli, tmp_path, monkeypatch):
    entry = FileFormat("NumPy", (".npy",), loader=f"{__name__}:load_npy", mask_writer=f"{__name__}:write_npy")
    monkeypatch.setitem(FORMATS, "numpy", entry)
    scan, mask = blob_case(0)
    for kind, voxels in (("images", scan), ("labels", mask)):
        (tmp_path / "source" / kind).mkdir(parents=True)
        np.save(tmp_path / "source" / kind / "a1.npy", voxels)
    assert cli("import", tmp_path / "project", tmp_path / "source", "--json").json["labelled"] == ["a1"]
    project = Project.open(tmp_path / "project")
    assert cli("convert", project.mask_path("a1", 1), tmp_path / "out" / "a1.npy").code == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out" / "a1.npy"), mask)
