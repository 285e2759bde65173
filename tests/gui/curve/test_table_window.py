from gui.curve.table_window import TableWindow


def opened(qtbot, path, text):
    path.write_text(text)
    window = TableWindow(path)
    qtbot.addWidget(window)
    window.show()
    return window


def wait_for(qtbot, label, words):
    qtbot.waitUntil(lambda: words in label.text(), timeout=30_000)


def test_a_table_in_percent_gets_an_answer_without_a_project(qtbot, tmp_path):
    rows = "".join(f"{size};{95 - 40 / size**0.5:.3f}\n" for size in (64, 4, 8, 16, 32))
    window = opened(qtbot, tmp_path / "mine.csv", f"Cases;Dice\n{rows}")
    view = window.view
    wait_for(qtbot, view.answers.answer, "set a target")
    view.methods.method.setCurrentIndex(view.methods.method.findData("power"))
    view.target.setValue(0.92)
    # 0.95 - 0.4 / sqrt(n) is 0.92 at 177.8 cases.
    wait_for(qtbot, view.answers.answer, "0.92 at 178 cases")
    window.stopped_early.setChecked(True)
    wait_for(qtbot, view.summary.plateau.figure, "withheld")


def test_any_series_of_a_long_table_can_be_chosen(qtbot, tmp_path):
    rows = "".join(f"s{each},{size},{0.5 + each / 100}\n" for each in range(20) for size in (4, 8))
    view = opened(qtbot, tmp_path / "long.csv", f"series,size,score\n{rows}").view
    wait_for(qtbot, view.answers.answer, "scored 0.500")
    view.series.setCurrentText("s19")
    wait_for(qtbot, view.answers.answer, "scored 0.690")


def test_an_unreadable_table_says_why(qtbot, tmp_path):
    window = opened(qtbot, tmp_path / "notes.csv", "apples,pears\n1,2\n")
    wait_for(qtbot, window.remarks.label, "notes.csv")
    assert not window.view.isVisible()


def test_a_table_of_errors_is_read_once_lower_is_said_to_be_better(qtbot, tmp_path):
    window = opened(qtbot, tmp_path / "errors.csv", "size,HD95\n4,22\n8,15\n16,11\n32,9\n")
    wait_for(qtbot, window.remarks.label, "say that lower is better")
    window.lower_is_better.click()
    wait_for(qtbot, window.view.answers.answer, "set a target")
    window.view.target.setValue(12)
    wait_for(qtbot, window.view.answers.answer, "an HD95 of at most 12")
