import pytest

from engine.maintenance.integrity import check_integrity, repair_project
from engine.project.readings import readings_of
from tests.engine.importing.cohorts import imported
from tests.engine.importing.test_readers import write_layout
from tests.engine.maintenance.test_check import halve


@pytest.mark.parametrize(("pattern", "left"), [("reading-*.nii.gz", 2), ("readings.json", 0)])
def test_a_damaged_reading_is_named_given_up_and_imported_again(tmp_path, pattern, left):
    source = write_layout(tmp_path / "in", "images/{0}", "rater{1}/{0}")
    project, _ = imported(tmp_path / "project", source)
    assert check_integrity(project) == []
    halve(path := min(project.case_folder("case02").glob(pattern)))
    assert [issue.path for issue in check_integrity(project)] == [path]
    assert repair_project(project)[1] == []
    assert len(readings_of(project, "case02")) == left
    imported(tmp_path / "project", source)
    assert (len(readings_of(project, "case02")), check_integrity(project)) == (3, [])
