from gui.wizard.advanced import AdvancedPanel


def test_brain_steps_can_be_skipped_only_where_the_recipe_has_them(qtbot):
    panel = AdvancedPanel()
    qtbot.addWidget(panel)
    panel.show()
    diffusion = panel.brain_steps["diffusion"]
    diffusion.setChecked(False)
    assert (diffusion.isVisible(), panel.answers()["skip_steps"]) == (False, ())
    panel.preprocessing.setCurrentText("ms-brain")
    assert (diffusion.isVisible(), panel.answers()["skip_steps"]) == (True, ("diffusion",))
