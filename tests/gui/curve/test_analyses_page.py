from gui.common.workspace import Workspace
from gui.curve.analyses import AnalysesPage
from tests.engine.report.analysed_study import analysed_study, write_run


def test_it_measures_only_when_shown_and_follows_new_runs(qtbot, tmp_path):
    study = analysed_study(tmp_path, names=("<b>Organ</b>", "Spots"), finished=False)
    write_run(study.runs[0])
    page = AnalysesPage(Workspace(study.project))
    qtbot.addWidget(page)
    page.show_study(study)
    assert not page.is_busy and not list(study.folder.rglob("measures-*"))

    page.show()
    qtbot.waitUntil(lambda: not page.is_busy, timeout=120_000)
    assert page.contents.count() == 5
    assert "<b>Organ</b>" in page.browser.toPlainText()
    assert "0.889" in page.browser.toPlainText() and "0.974" not in page.browser.toPlainText()
    page.show_study(study)
    assert not page.is_busy

    page.contents.setCurrentRow(1)
    write_run(study.runs[1])
    page.show_study(study)
    qtbot.waitUntil(lambda: not page.is_busy, timeout=120_000)
    assert "True-positive rate" in page.browser.toPlainText()
    page.contents.setCurrentRow(0)
    assert "0.974" in page.browser.toPlainText()

    page.show_study(None)
    assert page.contents.count() == 0
