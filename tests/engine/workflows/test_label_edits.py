import pytest

from engine.project.review_state import set_state
from engine.project.session import EditSession
from tests.engine.importing.cohorts import imported
from tests.engine.importing.test_importer import label_names, voxels_by_name
from tests.engine.importing.test_regions import APART, CORE, WHOLE, region_sizes
from tests.engine.importing.test_undrawn_masks import write_cases


@pytest.fixture
def two_spellings(tmp_path):
    """Case a has a Tumor inside its liver, and case b a Tumour beside it."""
    source = write_cases(
        tmp_path / "in", a={"liver": WHOLE, "Tumor": CORE}, b={"liver": WHOLE, "Tumour": APART}
    )
    project, result = imported(tmp_path / "project", source)
    assert [problem.code for problem in result.problems] == ["near-spelling"]
    return project


def test_merging_makes_new_versions_and_can_be_undone(two_spellings, cli):
    project = two_spellings
    project.save_mask("a", project.load_mask(project.case("a")).voxels, "edited", parent=1)
    set_state(project, "a", "approved")
    before = project.cases()
    assert "in 1 case" in cli("labels", project.root, "--merge", "tumor=Tumour", "--dry-run").err
    assert project.cases() == before

    listed = cli("labels", project.root, "--merge", "tumor=Tumour", "--json").json["labels"]
    assert {row["name"]: row["cases"] for row in listed} == {"liver": 2, "Tumour": 2}
    assert region_sizes(project, "a") == {"liver": 72, "Tumour": 32}
    assert [(case.state, len(case.versions)) for case in project.cases()] == [("approved", 3), ("new", 1)]
    values = {label.name: label.value for label in (*project.info.labels, *project.info.retired_labels)}
    assert project.info.heirs == {values["Tumor"]: values["Tumour"]}  # which earlier models' drafts follow

    imported(project.root, write_cases(project.root.parent / "more", c={"liver": WHOLE, "node": APART}))
    with EditSession(project, "a") as session:
        session.restore(1)
    assert voxels_by_name(project, "a") == {"liver": 40, "Tumor": 32}


def test_a_deleted_label_leaves_no_hole_in_its_region(two_spellings, cli):
    for name in ("Tumor", "Tumour"):
        assert cli("labels", two_spellings.root, "--delete", name).code == 0
    assert [voxels_by_name(two_spellings, case) for case in "ab"] == [{"liver": 72}] * 2
    assert [label.includes for label in two_spellings.info.labels] == [()]


def test_regions_are_defined_and_removed(two_spellings, cli):
    project = two_spellings
    cli("labels", project.root, "--region", "All=liver,Tumour")
    cli("labels", project.root, "--rename", "All=Every=thing")
    assert region_sizes(project, "b") == {"liver": 72, "Tumor": 0, "Tumour": 8, "Every=thing": 80}
    assert region_sizes(project, "a")["Every=thing"] == 72
    for name in ("Every=thing", "liver"):
        cli("labels", project.root, "--remove-region", name)
    assert region_sizes(project, "a") == {"liver": 40, "Tumor": 32, "Tumour": 0}


@pytest.mark.parametrize(
    "change",
    [
        ("--rename", "Tumor=LIVER"),
        ("--rename", "Tumor=ignore"),
        ("--rename", "Tumor"),
        ("--merge", "Tumor=Tumor"),
        ("--delete", "9"),
        ("--region", "Tumor=liver"),
        ("--region", "liver=liver"),
        ("--remove-region", "Tumour"),
        ("--delete", "Tumor", "--rename", "1=a"),
    ],
)
def test_a_bad_change_exits_2_and_changes_nothing(two_spellings, cli, change):
    before = two_spellings.info, two_spellings.cases()
    assert cli("labels", two_spellings.root, *change).code == 2
    assert (two_spellings.info, two_spellings.cases()) == before


def test_a_mask_that_is_being_edited_stops_a_merge_before_it_starts(two_spellings, cli):
    with EditSession(two_spellings, "b"):
        assert "being edited" in cli("labels", two_spellings.root, "--delete", "liver").err
    assert [len(case.versions) for case in two_spellings.cases()] == [1, 1]


def test_readings_follow_a_merge(tmp_path, cli):
    masks = {"Tumor_rater1": WHOLE, "Tumour_rater2": CORE}
    project, _ = imported(tmp_path / "project", write_cases(tmp_path / "in", **dict.fromkeys("abc", masks)))
    assert cli("second-reader", project.root, "--json").json["dice"] == 0
    cli("labels", project.root, "--merge", "Tumour=Tumor")
    assert cli("second-reader", project.root, "--json").json["dice"] == pytest.approx(64 / 104)


def test_a_folder_that_has_grown_follows_renames_and_merges(two_spellings, cli):
    project = two_spellings
    cli("labels", project.root, "--merge", "Tumor=Tumour")
    cli("labels", project.root, "--rename", "liver=Hepar")
    _, result = imported(
        project.root, write_cases(project.root.parent / "in", A0={"liver": WHOLE, "Tumor": CORE})
    )
    assert voxels_by_name(project, "A0") == {"Hepar": 40, "Tumour": 32}
    assert sorted(label_names(project).values()) == ["Hepar", "Tumour"]
    assert "mask-kept" not in [problem.code for problem in result.problems]
