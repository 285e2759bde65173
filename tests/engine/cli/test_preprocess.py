import nibabel as nib
import numpy as np
import pytest

from tests.engine.preprocessing.brain import heads
from tests.engine.preprocessing.brain.heads import T2_GRID, TURNED

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    return heads.cohort(tmp_path / "project", 1)


def test_every_file_is_in_the_space_of_t2(project, tmp_path, cli):
    result = cli("preprocess", project.root, "--recipe", "ms-brain", "--out", tmp_path / "out", "--json").json
    flair, t2, mask = (
        nib.load(tmp_path / f"out/case0/{name}.nii.gz") for name in ("FLAIR", "T2", "brain_mask")
    )
    for image in (flair, t2, mask):
        np.testing.assert_allclose(image.affine, T2_GRID.affine, atol=1e-4)
    assert heads.dice(mask.get_fdata(), heads.depth_mm(T2_GRID, TURNED) > 0) > 0.96
    assert heads.dice(flair.get_fdata() > 1.65, heads.lesion(T2_GRID, TURNED)) > 0.8
    assert not flair.get_fdata()[mask.get_fdata() == 0].any()
    found = result["cases"][0]["registrations"]["FLAIR"]["reference_from_scan_ras_mm"]
    np.testing.assert_allclose(np.array(found)[:3, 3], TURNED[:3, 3], atol=0.5)


def test_the_cache_is_used_and_mends_itself(project, tmp_path, cli, monkeypatch):
    def flair():
        assert cli("preprocess", project.root, "--out", tmp_path / "out").code == 0
        return nib.load(tmp_path / "out/case0/FLAIR.nii.gz").get_fdata()

    first = flair()
    for path in project.root.rglob("brain/*.npz"):
        path.write_bytes(path.read_bytes()[:200])
    np.testing.assert_array_equal(flair(), first)
    for costly in ("register", "stripped_brain", "intensities.log_bias_field"):
        monkeypatch.setattr(f"engine.preprocessing.brain.head.{costly}", None)
    np.testing.assert_array_equal(flair(), first)


def test_skipped_steps_leave_no_trace(project, tmp_path, cli):
    cli("preprocess", project.root, "--out", tmp_path / "out")
    skipped = "skull-stripping,bias-correction,normalisation,diffusion"
    assert cli("preprocess", project.root, "--out", tmp_path / "out", "--skip-steps", skipped).code == 0
    t2 = nib.load(tmp_path / "out/case0/T2.nii.gz").get_fdata()
    np.testing.assert_array_equal(t2, heads.scan("T2", T2_GRID, TURNED).voxels)
    assert not (tmp_path / "out/case0/brain_mask.nii.gz").exists()


def test_a_failed_case_is_named_and_the_rest_are_written(project, tmp_path, cli):
    heads.add_case(project, "swapped", 5, t2_patient=6)
    outcome = cli("preprocess", project.root, "--out", tmp_path / "out")
    assert outcome.code == 2 and "swapped: Registration of FLAIR to T2 failed" in outcome.err
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["case0"]
    assert project.case("swapped").state == "flagged"


def test_source_scans_are_never_overwritten(project, tmp_path, cli):
    source = tmp_path / "scans/case0/T2.nii.gz"
    source.parent.mkdir(parents=True)
    source.write_bytes(b"the only copy")
    outcome = cli("preprocess", project.root, "--out", tmp_path / "scans")
    assert outcome.code == 2 and "would be overwritten" in outcome.err
    assert source.read_bytes() == b"the only copy"
