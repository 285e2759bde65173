import csv
import subprocess
import sys
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pydicom
import pytest

from engine.core.errors import Cancelled
from engine.imaging.grid import Grid
from engine.imaging.io.writing import write_mask
from engine.imaging.volume import Mask, Volume
from engine.importing.discovery import propose
from engine.importing.provenance import read_provenance
from engine.inference.card import ModelLabel
from engine.inference.model import Model
from engine.prediction.segment import accuracy_text, segment_scans
from engine.prediction.segment_queue import plan_queue
from tests.cohorts import is_ground_truth
from tests.engine.importing.cohorts import (
    AFFINE,
    imported,
    mask_voxels,
    save,
    scan_voxels,
    write_cohort,
    write_dicom,
    write_model,
)


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model.onnx")


def volumes(folder):
    with (folder / "volumes.csv").open(encoding="utf-8-sig") as stream:
        return {row["case"]: row for row in csv.DictReader(stream)}


def test_writes_masks_on_each_scans_grid_and_their_volumes(tmp_path, cli, model):
    source = write_cohort(tmp_path / "in", 2)
    turned = AFFINE[:, [2, 0, 1, 3]]
    save(source / "images/turned.nii.gz", scan_voxels(9).transpose(2, 0, 1), turned)
    outcome = cli("segment", model, source, "--out", tmp_path / "out")
    assert outcome.code == 0
    assert "Dice 0.875" in outcome.err
    assert np.array_equal(nib.load(tmp_path / "out/case1.nii.gz").dataobj, mask_voxels(3))
    written = nib.load(tmp_path / "out/turned.nii.gz")
    assert np.array_equal(written.dataobj, mask_voxels(3).transpose(2, 0, 1))
    assert np.allclose(written.affine, turned)
    rows = volumes(tmp_path / "out")
    assert list(rows) == ["case0", "case1", "turned"]
    assert list(rows["case0"].values()) == ["case0", "3", "Block", "48", "0.096", "", "ok", ""]


def test_imports_nothing_slow(tmp_path, model):
    arguments = ["segment", str(model), str(write_cohort(tmp_path / "in", 1)), "--out", str(tmp_path / "out")]
    slow = "{'torch', 'scipy.ndimage', 'SimpleITK', 'highdicom', 'PySide6'}"
    code = f"import sys, main; main.main({arguments}); print({slow} & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.splitlines()[-1] == "set()"


def test_channels_go_by_name_and_a_missing_one_is_named_before_starting(tmp_path, cli):
    model = write_model(tmp_path / "two.onnx", ("T1", "FLAIR"))
    for name in ("a_t1w", "b_T1", "plain"):
        save(tmp_path / f"in/{name}.nii.gz", scan_voxels(name))
    for name in ("a_flair", "a_T2"):
        save(tmp_path / f"in/{name}.nii.gz", scan_voxels(name)[::-1])
    save(tmp_path / "in/four.nii.gz", np.stack([scan_voxels(1), scan_voxels(2)[::-1]], axis=3))
    outcome = cli("segment", model, tmp_path / "in", "--out", tmp_path / "out")
    assert outcome.code == 2
    before_starting = outcome.err.partition("Measured accuracy")[0]
    assert "b_T1.nii.gz: It lacks FLAIR" in before_starting
    assert "plain.nii.gz: It lacks T1 and FLAIR" in before_starting
    for case_id in ("a", "four"):
        assert np.array_equal(nib.load(tmp_path / f"out/{case_id}.nii.gz").dataobj, mask_voxels(3))


def test_more_numbered_channels_than_the_model_takes_are_refused(tmp_path, cli, model):
    for name in ("a_01_0000", "a_01_0001"):
        save(tmp_path / f"in/{name}.nii.gz", scan_voxels(name))
    outcome = cli("segment", model, tmp_path / "in", "--out", tmp_path / "out")
    assert (outcome.code, "2 channels" in outcome.err, (tmp_path / "out").exists()) == (2, True, False)


def test_a_bad_scan_is_named_and_stops_no_other(tmp_path, cli, model):
    source = write_cohort(tmp_path / "in", 3, masks=False)
    (source / "images/case0.nii.gz").write_bytes(b"not a scan")
    save(source / "images/case1.nii.gz", np.stack([scan_voxels(1)] * 2, axis=3))
    outcome = cli("segment", model, source, "--out", tmp_path / "out")
    assert outcome.code == 2
    assert "case0.nii.gz" in outcome.err
    assert "2 channels" in outcome.err
    assert list(volumes(tmp_path / "out")) == ["case2"]


@pytest.mark.parametrize("folder", ["images", "labels"])
def test_never_overwrites_a_scan_or_anyones_mask(tmp_path, cli, model, folder):
    source = write_cohort(tmp_path / "in", 1)
    before = (source / folder / "case0.nii.gz").read_bytes()
    outcome = cli("segment", model, source / "images", "--out", source / folder)
    assert (outcome.code, "overwritten" in outcome.err) == (2, True)
    assert (source / folder / "case0.nii.gz").read_bytes() == before


def test_results_beside_the_scans_are_not_taken_for_scans_nor_for_ground_truth(tmp_path, cli, model):
    source = write_cohort(tmp_path / "in", 2, masks=False)
    cli("segment", model, source / "images/case0.nii.gz", "--out", source / "out")
    cli("segment", model, source / "images/case1.nii.gz", "--out", source / "out")
    assert list(volumes(source / "out")) == ["case0", "case1"]
    assert len(cli("segment", model, source, "--out", source / "out", "--json").json["cases"]) == 2
    project, _ = imported(tmp_path / "project", source)
    assert [(case.mask.origin, is_ground_truth(case)) for case in project.cases()] == [("model", False)] * 2


def test_flags_scans_unlike_the_training_data_and_writes_dicom_seg(tmp_path, cli, model):
    write_dicom(tmp_path / "in/ct7")
    result = cli(
        "segment", model, tmp_path / "in", "--out", tmp_path / "out", "--format", "dicom-seg", "--json"
    )
    flags = " ".join(result.json["cases"][0]["flags"])
    assert "voxel size" in flags
    assert "It is CT" in flags
    assert volumes(tmp_path / "out")["ct7"]["flags"] == flags
    written = pydicom.dcmread(tmp_path / "out/ct7.seg.dcm")
    assert written.ReferencedSeriesSequence[0].SeriesInstanceUID == "1.2.3.1"
    assert written.SegmentSequence[0].SegmentAlgorithmType == "AUTOMATIC"


def test_a_case_id_cannot_lead_out_of_the_folder(tmp_path, cli, model):
    write_cohort(tmp_path / "in", 1, masks=False)
    (tmp_path / "in/list.csv").write_text("case,image\n../escaped,images/case0.nii.gz\n")
    assert cli("segment", model, tmp_path / "in/list.csv", "--out", tmp_path / "out").code == 0
    assert [path.parent.name for path in tmp_path.rglob("*escaped*")] == ["out"]


def test_a_stopped_queue_lists_what_it_wrote(tmp_path, model):
    def stop(outcome):
        raise Cancelled

    queue = plan_queue(propose([write_cohort(tmp_path / "in", 12, masks=False)]), ["image"])
    with pytest.raises(Cancelled):
        segment_scans(Model.open(model), queue, tmp_path / "out", on_outcome=stop)
    written = {path.name.removesuffix(".nii.gz") for path in (tmp_path / "out").glob("*.nii.gz")}
    assert 0 < len(written) < 12
    assert set(volumes(tmp_path / "out")) == written


def test_a_corrected_mask_is_kept_and_measured_while_new_scans_go_on(tmp_path, cli, model):
    source, out = write_cohort(tmp_path / "in", 1, masks=False), tmp_path / "out"
    cli("segment", model, source, "--out", out)
    save(out / "case0.nii.gz", corrected := mask_voxels(3, np.s_[:2, :2, :2]))
    write_cohort(source, 2, masks=False)
    assert "Kept 1 corrected mask" in cli("segment", model, source, "--out", out).out
    assert np.array_equal(nib.load(out / "case0.nii.gz").dataobj, corrected)
    assert [(row["voxels"], row["quality"]) for row in volumes(out).values()] == [
        ("8", "corrected"),
        ("48", "ok"),
    ]
    cli("segment", model, source, "--out", out, "--overwrite")
    assert np.array_equal(nib.load(out / "case0.nii.gz").dataobj, mask_voxels(3))


def test_the_same_input_is_told_by_its_content(tmp_path, cli, model):
    source, out = write_cohort(tmp_path / "in", 1, masks=False), tmp_path / "out"
    cli("segment", model, source, "--out", out)
    source = source.rename(tmp_path / "moved")
    assert cli("segment", model, source, "--out", out).code == 0
    other_model = write_model(tmp_path / "other.onnx", ("T2",))
    assert "another input" in cli("segment", other_model, source, "--out", out).err
    save(source / "images/case0.nii.gz", scan_voxels("someone else"))
    assert "another input" in cli("segment", model, source, "--out", out).err


def test_a_table_that_someone_added_to_is_not_replaced(tmp_path, cli, model):
    source, out = write_cohort(tmp_path / "in", 2, masks=False), tmp_path / "out"
    cli("segment", model, source / "images/case0.nii.gz", "--out", out)
    (out / "volumes.csv").write_text(edited := (out / "volumes.csv").read_text() + "My remark\n")
    assert cli("segment", model, source / "images/case1.nii.gz", "--out", out).code == 2
    assert (out / "volumes.csv").read_text() == edited


def test_the_table_lists_every_mask_at_every_moment_and_runs_may_interleave(tmp_path, cli, model):
    source, out = write_cohort(tmp_path / "in", 6, masks=False), tmp_path / "out"
    save(tmp_path / "other.nii.gz", scan_voxels("other"))

    def look(outcome):
        assert set(volumes(out)) == {path.name.removesuffix(".nii.gz") for path in out.glob("[!.]*.nii.gz")}
        if outcome.case.id == "case0":
            assert cli("segment", model, tmp_path / "other.nii.gz", "--out", out).code == 0

    segment_scans(Model.open(model), plan_queue(propose([source]), ["image"]), out, on_outcome=look)
    assert len(volumes(out)) == 7


def test_a_region_is_measured_with_what_it_includes(tmp_path, model):
    opened = Model.open(model)
    whole = ModelLabel(value=8, name="Whole", colour="#00ff00", dice=None, includes=(3,), is_union=True)
    card = opened.card.model_copy(update={"labels": (*opened.card.labels, whole)})

    def run(_, inputs):
        (scores,) = opened._session.run(None, inputs)
        return [np.concatenate([scores, 0 * scores[:, :1]], axis=1)]

    queue = plan_queue(propose([write_cohort(tmp_path / "in", 1, masks=False)]), ["image"])
    (result,) = segment_scans(Model(card, "", SimpleNamespace(run=run)), queue, tmp_path / "out")
    assert (result.voxels_by_label, result.labelled_voxels, result.flags) == ({3: 48, 8: 48}, 48, ())
    assert read_provenance({result.path: "case0"})[result.path].regions == {"Whole": (3,)}


def test_a_model_that_no_test_case_measured_claims_no_dice(model):
    text = accuracy_text(Model.open(model).card.model_copy(update={"dice": None}))
    assert "not measured" in text and "Dice" not in text


def test_an_assumed_channel_order_is_flagged_unless_the_images_confirm_it(tmp_path, cli):
    model = write_model(tmp_path / "two.onnx", ("T1", "FLAIR"))
    for name in ("named_T1", "named_FLAIR", "numbered_0000", "numbered_0001"):
        save(tmp_path / f"in/{name}.nii.gz", scan_voxels(name))
    save(tmp_path / "in/stacked.nii.gz", np.stack([scan_voxels(1), scan_voxels(2)], axis=3))
    cli("segment", model, tmp_path / "in", "--out", tmp_path / "out")
    qualities = {case: row["quality"] for case, row in volumes(tmp_path / "out").items()}
    assert qualities == {"named": "ok", "numbered": "check", "stacked": "check"}
    (tmp_path / "in/dataset.json").write_text('{"channel_names": {"0": "T1", "1": "FLAIR"}}')
    cli("segment", model, tmp_path / "in", "--out", tmp_path / "described")
    assert {row["quality"] for row in volumes(tmp_path / "described").values()} == {"ok"}


def test_a_namesake_in_another_format_does_not_take_a_results_rows(tmp_path, cli, model):
    for site in ("north", "south"):
        save(tmp_path / site / "a.nii.gz", scan_voxels(site))
    out = ("--out", tmp_path / "out")
    cli("segment", model, tmp_path / "north", *out)
    assert "another input" in cli("segment", model, tmp_path / "south", *out, "--format", "seg.nrrd").err
    assert cli("segment", model, tmp_path / "north", *out, "--format", "seg.nrrd").code == 0


def test_a_corrected_mask_is_measured_by_its_structures_names(tmp_path, cli, model):
    source, out = write_cohort(tmp_path / "in", 1, masks=False), tmp_path / "out"
    cli("segment", model, source, "--out", out, "--format", "seg.nrrd")
    corrected = mask_voxels(1, np.s_[:2, :2, :2]) + mask_voxels(3, np.s_[5:8, 5:8, 5:8])
    volume = Volume(corrected, Grid.from_affine(corrected.shape, AFFINE))
    write_mask(Mask(volume, {1: "Block", 3: "Cyst"}), out / "case0.seg.nrrd", "seg.nrrd")
    cli("segment", model, source, "--out", out, "--format", "seg.nrrd")
    assert volumes(out)["case0"]["voxels"] == "8"
