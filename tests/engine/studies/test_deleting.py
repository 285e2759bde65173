from engine.studies.study import Study
from tests.cohorts import blob_project
from tests.engine.report.made_studies import made_study


def test_only_the_named_study_goes(cli, tmp_path):
    project = blob_project(tmp_path / "project", count=6)
    kept, _ = (
        made_study(project, name=name, sizes=(2,), test_cases=("case00",)) for name in ("kept", "gone")
    )
    assert cli("delete-study", project.root).code == 2
    assert cli("delete-study", project.root, "--name", "gone").code == 0
    assert list(project.root.glob("studies/*")) == [kept.folder]
    assert len(Study.open(project).results()) == 2 and len(project.cases()) == 6
