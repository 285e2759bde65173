import numpy as np
import pytest

from engine.project.display import DisplaySettings
from tests.cohorts import add_blob, blob_case, blob_project
from tests.engine.editing.projects import small_project, stored


@pytest.fixture
def project(tmp_path):
    small_project(tmp_path / "project", ["bare"], masked=False)
    return small_project(tmp_path / "project", ["a", "007"])


def test_cases_lists_ids_states_channels_and_volumes(cli, project):
    listed = cli("cases", project.root, "--json").json["cases"]
    assert [(case["id"], case["patient"], case["state"], case["channels"]) for case in listed] == [
        (name, name, "new", ["T1"]) for name in ("007", "a", "bare")
    ]
    assert listed[0]["volumes_ml"]["2"] == pytest.approx(4 * 5 * 5 * 0.002)
    assert "no mask" in cli("cases", project.root).out


def test_mark_sets_state_note_and_reviewer(cli, project):
    cli("mark", project.root, "007", "--state", "flagged", "--note", "motion", "--reviewer", "AB")
    (case,) = cli("cases", project.root, "--state", "flagged", "--json").json["cases"]
    assert (case["id"], case["note"], case["reviewer"]) == ("007", "motion", "AB")


def test_clean_makes_a_version_that_can_be_restored(cli, project):
    cli("clean", project.root, "keep-largest", "--all")
    assert not stored(project)[:, :, 7].any()
    assert project.case("bare").mask is None
    first, cleaned, restored = cli("versions", project.root, "a", "--restore", 1, "--json").json["versions"]
    assert cleaned["name"] == "Keep the largest island"
    assert restored["digest"] == first["digest"] != cleaned["digest"]


def test_clean_honours_the_projects_locks(cli, project):
    DisplaySettings(locked_labels={1}).save(project)
    before = stored(project)
    cli("clean", project.root, "grow", "a", "--amount", 2)
    assert ((stored(project) == 1) == (before == 1)).all()
    assert (stored(project) == 2).sum() > (before == 2).sum()
    assert "is locked" in cli("clean", project.root, "grow", "a", "--label", 1).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("mark", "a", "missing", "--state", "excluded"), "has no case 'missing'"),
        (("mark", "bare", "--state", "approved"), "no mask to approve"),
        (("mark", "a"), "--state or --note"),
        (("versions", "a", "--restore", "0"), "has no version 0"),
        (("clean", "grow"), "--all"),
        (("clean", "grow", "a", "--label", "9"), "has no label 9"),
        (("clean", "grow", "a", "--amount", "900"), "at most 50"),
    ],
)
def test_bad_input_names_the_cause_and_changes_nothing(cli, project, arguments, cause):
    before = project.cases()
    outcome = cli(arguments[0], project.root, *arguments[1:])
    assert outcome.code == 2
    assert cause in outcome.err
    assert project.cases() == before


def test_cases_are_filtered_by_site_flag_and_missing_structure(cli, tmp_path):
    project = blob_project(tmp_path / "filtered", 3)
    add_blob(project, 3, labelled=False)
    project.save_mask("case01", np.minimum(blob_case(1)[1], 1), "edited", 1)
    for case_id, site in (("case00", "Oslo"), ("case01", "Oslo"), ("case03", "Lyon")):
        project.update_case(case_id, lambda case, site=site: case.model_copy(update={"site": site}))

    def listed(*options):
        return cli("cases", project.root, "--ids", *options).out.split()

    assert listed("--missing", 5) == ["case01", "case03"]
    assert listed("--missing", 5, "--site", "oslo") == ["case01"]
    assert listed("--flag", "no-mask") == ["case03"]
    assert listed("--site", "") == ["case02"]
    assert "Choose from: Lyon, Oslo" in cli("cases", project.root, "--site", "Olso").err
