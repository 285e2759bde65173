import nibabel as nib
import numpy as np
import pytest

from engine.core.errors import UserError
from engine.core.notices import texts
from engine.imaging.io.nifti import write_nifti
from engine.preprocessing.pipeline import prepare_image
from engine.project.review_state import set_state
from engine.studies.design import design_study
from engine.studies.extension import extended
from engine.studies.prepared import PreparedCase
from engine.studies.preparing import prepare_case
from engine.studies.request import StudyRequest
from engine.workflows.studies import study_warnings
from tests.engine.preprocessing.brain import heads

pytestmark = pytest.mark.slow


def drafted(project, **asked):
    return design_study(project, StudyRequest(preprocessing="ms-brain", sizes=(1,), steps=2, **asked))


def prepared(study, folder):
    case = PreparedCase(folder / "prepared")
    prepare_case(study, "case0", case)
    return np.array(case.voxels(), np.float32)


def offset_voxels(image, classes):
    """Between the centres of the mask and of the brightest voxels, which are the lesion."""
    brightest = image >= np.sort(image, axis=None)[-int(classes.sum())]
    return np.linalg.norm(np.argwhere(brightest).mean(axis=0) - np.argwhere(classes).mean(axis=0))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return heads.cohort(tmp_path_factory.mktemp("project"), 2)


@pytest.mark.parametrize("channels", [("FLAIR", "T2"), ("T2", "FLAIR"), ("T2",)])
def test_the_mask_lies_on_the_lesion_in_every_channel(project, tmp_path, channels):
    *images, classes = prepared(drafted(project, channels=channels), tmp_path)
    for image in images:
        assert offset_voxels(image, classes) < 0.5


def test_without_registration_it_does_not(project, tmp_path):
    _, t2, classes = prepared(drafted(project, skip_steps=("registration",)), tmp_path)
    assert offset_voxels(t2, classes) > 1.5


def test_a_new_scan_is_prepared_exactly_as_a_cached_training_case(project, tmp_path):
    study = drafted(project)
    channels = project.load_channels(project.case("case0"), study.record.channels)
    fresh = prepare_image(channels, study.record.plan.preprocessing)
    np.testing.assert_array_equal(prepared(study, tmp_path)[:-1], fresh)


def test_without_normalisation_scans_keep_their_own_scale(project):
    settings = drafted(project, skip_steps=("normalisation",)).record.plan.preprocessing
    flair, t2 = project.load_channels(project.case("case0"), ("FLAIR", "T2"))
    plain, dim = (
        prepare_image([type(flair)(flair.voxels * k, flair.grid), t2], settings)[0] for k in (1, 0.5)
    )
    assert np.ptp(dim) == pytest.approx(np.ptp(plain) / 2, rel=0.03)


def test_failed_cases_are_flagged_named_and_left_out(tmp_path):
    project = heads.cohort(tmp_path, 2)
    heads.add_case(project, "swapped", 5, t2_patient=6)
    heads.add_case(project, "approved", 7, t2_patient=8)
    set_state(project, "approved", "approved")
    study = design_study(
        project, StudyRequest(preprocessing="ms-brain", sizes=(1,), test_cases=("case1", "swapped"))
    )
    assert (study.record.split.pool, study.record.split.test) == (("case0",), ("case1",))
    assert any("failed: approved, swapped" in warning for warning in texts(study_warnings(study)))
    assert [project.case(each).state for each in ("swapped", "approved", "case0")] == [
        "flagged",
        "approved",
        "new",
    ]
    assert "Registration of FLAIR to T2 failed" in project.case("approved").warnings[0].text
    with pytest.raises(UserError, match="failed: swapped"):
        drafted(project, pool_cases=("case0",), test_cases=("swapped",))


def test_a_refresh_takes_in_no_failed_case(tmp_path):
    project = heads.cohort(tmp_path, 2)
    study = drafted(project).store()
    heads.add_case(project, "good", 4)
    heads.add_case(project, "swapped", 5, t2_patient=6)
    assert set(extended(study, refresh=True).record.cases) == {"case0", "case1", "good"}


def test_skipping_needs_the_brain_preprocessing(project):
    with pytest.raises(UserError, match="Only the ms-brain preprocessing"):
        design_study(project, StudyRequest(skip_steps=("diffusion",)))


def test_a_missing_deepbet_stops_a_study_before_any_registration(tmp_path, monkeypatch):
    project = heads.cohort(tmp_path, 2)
    heads.add_case(project, "head", 3, skull=True)
    heads.hide_deepbet(monkeypatch)
    with pytest.raises(UserError, match="deepbet is not installed"):
        drafted(project)
    assert not list(tmp_path.rglob("registration-*"))


def test_from_a_study_to_new_scans(tmp_path, cli, monkeypatch):
    project, model = heads.cohort(tmp_path / "project", 2), tmp_path / "model.onnx"
    options = (
        "--preprocessing",
        "ms-brain",
        "--skip-steps",
        "diffusion",
        "--sizes",
        1,
        "--steps",
        25,
        "--test-share",
        0.5,
    )
    study = cli("study", project.root, *options, "--workers", 1, "--devices", "cpu", "--json").json
    assert cli("export", project.root, model).code == 0
    heads.hide_deepbet(monkeypatch)

    def save(case):
        for index, channel in enumerate(case.channels):
            write_nifti(
                project.load_channel(case, index), tmp_path / "new" / case.id / f"{channel.name}.nii.gz"
            )

    (tested,) = map(project.case, study["test_cases"])
    save(tested)
    save(heads.add_case(project, "swapped", 5, t2_patient=6))
    outcome = cli("segment", model, tmp_path / "new", "--out", tmp_path / "out")
    assert outcome.code == 2 and "Registration of FLAIR to T2 failed" in outcome.err
    (written,) = (tmp_path / "out").glob("*.nii.gz")
    dice = heads.dice(nib.load(written).get_fdata(), heads.lesion(heads.GRID))
    assert dice > 0.3
    assert dice == pytest.approx(study["runs"][0]["dice"], abs=0.01)

    save(heads.add_case(project, "with_skull", 9, skull=True))
    outcome = cli("segment", model, tmp_path / "new", "--out", tmp_path / "none")
    assert outcome.code == 2 and "deepbet is not installed" in outcome.err
    assert not (tmp_path / "none").exists()
