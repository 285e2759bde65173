from engine.project.records import Label
from gui.wizard.goal_page import GoalPage


def test_a_metric_brings_its_own_kind_of_target_and_each_structure_may_have_one(qtbot):
    page = GoalPage([])
    qtbot.addWidget(page)
    page.set_labels([Label(value=value, name=f"Label {value}", colour="#ff0000") for value in (1, 4)])
    page.metric_choice.setCurrentText("HD95")
    page.target.setValue(12)
    assert (page.answers()["metric"], page.answers()["target"]) == ("hd95", 12)
    page.metric_choice.setCurrentText("Share of good cases")
    page.each_its_own.click()
    page.label_targets[4].setValue(0.7)
    answers = page.answers()
    assert (answers["metric"], answers["label_targets"]) == ("dice-above-0.80", {"1": 0.9, "4": 0.7})
