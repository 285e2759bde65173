"""The Curve screen: a study's answer, live."""

import math
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QComboBox,
    QMenu,
    QPushButton,
    QStackedLayout,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from engine.core import UserError
from engine.curves import Measure
from engine.metrics import TARGET_METRICS, target_metric
from engine.studies import Study, StudyRequest, scored_by_site, with_goal
from gui.common.file_choosers import ask_file
from gui.common.messages import show_failure
from gui.common.small_screens import ButtonRow
from gui.common.tasks import Latest
from gui.common.widgets import Banner, button, empty_state, text_label
from gui.common.workspace import Workspace
from gui.curve.actions import StudyActions
from gui.curve.analyses import AnalysesPage
from gui.curve.fit_results import fit_study, label_targets, series_names
from gui.curve.status import StudyStatus
from gui.curve.table_window import TABLE_KINDS, TableWindow
from gui.curve.view import CurveView
from gui.curve.watching import StudiesState, read_studies, same_curves
from gui.curve.worst_cases import WorstCases

_POLL_MS = 700
_USUAL_SHARE = "dice-above-0.8"


class CurveScreen(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._shown = StudiesState()
        self._name: str | None = None
        self._overlaid: set[str] = set()
        self._case_changes = self._case_changes_read = 0
        self._reads = Latest(self, self._show_state, self._show_trouble)

        self.view = CurveView("{} on the test cases", "All structures")
        self.worst = WorstCases(workspace)
        self.analyses = AnalysesPage(workspace)
        self.study_actions = StudyActions(workspace, self.view.summary.gain.value)
        self.status = StudyStatus(self.study_actions.ask_extension)
        self.trouble = Banner()
        self.studies = QComboBox()
        self.studies.setMinimumWidth(170)
        self.studies.setMaximumWidth(260)
        self.studies.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.metrics = QComboBox()
        self.metrics.setToolTip("What the curve and the target measure. No run is trained again.")
        self.metrics.setMaximumWidth(190)
        self.metrics.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.compare = QPushButton("Compare with")
        self.compare_menu = QMenu(self.compare)
        self.compare.setMenu(self.compare_menu)
        self.tabs = QTabWidget(documentMode=True)
        self._lay_out()

        self.studies.activated.connect(lambda index: self.show_study(self.studies.itemData(index)))
        self.study_actions.acted.connect(self._refresh)
        self.metrics.activated.connect(lambda index: self._store_metric(self.metrics.itemData(index)))
        self.view.targets_chosen.connect(self._store_targets)
        self.view.summary.planner.minutes_chosen.connect(
            lambda minutes: self._store(minutes_per_case=minutes or None)
        )
        self.view.summary.extension_requested.connect(self.study_actions.ask_extension)
        self.view.focus_changed.connect(self._list_worst)
        self.view.plot.point_clicked.connect(self._show_point)
        workspace.study_requested.connect(self.show_study)
        workspace.studies_changed.connect(self._refresh)
        workspace.cases_changed.connect(self._note_case_change)
        workspace.case_changed.connect(self._note_case_change)
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()
        self._refresh()

    @property
    def study(self) -> Study | None:
        return self._shown.study

    def show_study(self, name: str) -> None:
        self._name = name
        self._refresh()

    def open_table(self, path: Path) -> TableWindow:
        """Fits a table of sizes and scores, in a window of its own."""
        window = TableWindow(path, self)
        window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        window.show()
        return window

    def shut_down(self) -> None:
        """Stops polling and background work. A running study goes on without the window."""
        self._timer.stop()
        self._reads.drop()
        self.view.start_over(())
        self.analyses.show_study(None)
        self.study_actions.cancel()
        for window in self.findChildren(TableWindow):
            window.close()

    def showEvent(self, event: QShowEvent) -> None:
        self._note_case_change()  # the command line may have changed cases meanwhile

    def _note_case_change(self) -> None:
        self._case_changes += 1
        self._poll()

    def _poll(self) -> None:
        running = self._shown.progress and self._shown.progress.state == "running"
        if (self.isVisible() or running) and not self._reads.is_busy:
            self._refresh()

    def _refresh(self) -> None:
        if not self._timer.isActive():
            return
        changes = self._case_changes if self.isVisible() else self._case_changes_read
        reread = changes != self._case_changes_read
        read = partial(
            read_studies, self._workspace.project, self._shown, self._name, set(self._overlaid), reread
        )
        self._reads.drop()
        self._reads.request(lambda: (read(), changes))

    def _show_trouble(self, error: Exception) -> None:
        # In a banner, since the next poll will most likely fail in the same way.
        self.trouble.say(str(error))

    def _show_state(self, outcome: tuple[StudiesState, int]) -> None:
        before, (now, self._case_changes_read) = self._shown, outcome
        self._shown, study = now, now.study
        self.trouble.say(now.trouble)
        self._pages.setCurrentWidget(self._filled if study else self._blank)
        self.study_actions.show_state(now)
        self.view.summary.offer_extension(self.study_actions.extend.isEnabled())
        self.status.show_state(now)
        if study is None:
            self.view.start_over(())
            self.analyses.show_study(None)
            return
        self._name = study.name
        if study is not before.study:
            self._show_controls(study, before.study)
        if not same_curves(before, now):
            self.view.set_source(partial(fit_study, now, study))
            self._list_worst()
            self.analyses.show_study(study, now.validity)

    def _show_controls(self, study: Study, before: Study | None) -> None:
        """Sets the series, the target and the lists of studies, for a study that is new or has changed."""
        record, names = study.record, [each.name for each in reversed(self._shown.studies)]
        is_other = before is None or before.record.created != record.created or before.name != study.name
        if is_other or (before and before.record.metric != record.metric):
            is_other = True
            self.view.start_over(series_names(study), has_mean=len(record.labels) > 1)
            size, hours = next(iter(record.at), None), next(iter(record.at_hours), None)
            self.view.summary.planner.set_question(record.minutes_per_case, size, hours)
            self._list_metrics(record.metric)
        if is_other or (before and _targets(before) != _targets(study)):
            self.view.set_targets(*_targets(study))
        self.view.draw_sites.setVisible(bool(scored_by_site(record)))
        self.studies.clear()
        for name in names:
            self.studies.addItem(name, name)
        self.studies.setCurrentIndex(names.index(study.name))
        self._overlaid &= set(names) - {study.name}
        self.compare.setVisible(len(names) > 1)
        self.compare_menu.clear()
        for name in names:
            if name != study.name:
                action = self.compare_menu.addAction(name.replace("&", "&&"))
                action.setCheckable(True)
                action.setChecked(name in self._overlaid)
                action.toggled.connect(partial(self._overlay, name))

    def _list_metrics(self, chosen: str) -> None:
        self.metrics.clear()
        for key in dict.fromkeys([*TARGET_METRICS, _USUAL_SHARE, chosen]):
            self.metrics.addItem(Measure(target_metric(key).name).title, key)
        self.metrics.setCurrentIndex(self.metrics.findData(chosen))

    def _overlay(self, name: str, shown: bool) -> None:
        self._overlaid = self._overlaid | {name} if shown else self._overlaid - {name}
        self._refresh()

    def _list_worst(self) -> None:
        if study := self.study:
            focus = self.view.series.currentIndex()
            self.worst.show_results(
                study,
                self._shown.results[study.name],
                focus - 1 if focus > 0 else None,
                self._shown.validity.withdrawn,
            )

    def _show_point(self, size: int, score: float) -> None:
        # The list is by Dice, so a point of another metric opens the size's worst run.
        self.worst.choose(size, score if self.metrics.currentData() == "dice" else math.nan)
        self.view.sidebar.setCurrentWidget(self.worst)

    def _store_targets(self) -> None:
        if study := self.study:
            choices = self.view.choices
            self._store(target=choices.target, label_targets=label_targets(study, choices))

    def _store_metric(self, key: str) -> None:
        if (study := self.study) and key != study.record.metric:
            try:
                record = with_goal(study, StudyRequest(metric=key)).record
            except UserError as error:
                self._list_metrics(study.record.metric)
                show_failure(self, error)
                return
            self._store(metric=record.metric, target=record.target, label_targets=record.label_targets)

    def _store(self, **fields: object) -> None:
        try:
            if self.study:
                self.study.update(**fields)
        except UserError as error:
            show_failure(self, error)
        self._refresh()

    def _ask_table(self) -> None:
        ask_file(self, "A table of sizes and scores", TABLE_KINDS, lambda paths: self.open_table(paths[0]))

    def _lay_out(self) -> None:
        new_study = self._workspace.new_study_requested.emit
        self._blank = empty_state(
            "chart-bell-curve-cumulative",
            "How many labelled cases do you need?",
            "A study trains on more and more of your cases, draws how the result improves, "
            "and says how many cases your target takes.",
            button("New study…", new_study, "plus", primary=True),
            button("Fit a table of scores…", self._ask_table, "table"),
        )
        self.view.sidebar.insertTab(1, self.worst, "Worst cases")
        self.view.controls.insertWidget(1, self.metrics)
        self.tabs.addTab(self.view, "Learning curve")
        self.tabs.addTab(self.analyses, "Analyses")
        bar, new_button, actions = ButtonRow(), button("New study…", new_study, "plus"), self.study_actions
        for control in (text_label("Study", "muted"), self.studies, self.compare, new_button):
            bar.row.addWidget(control)
        bar.row.addStretch()
        bar.row.addWidget(actions)
        bar.let_shrink(new_button, actions.export, actions.extend, actions.report, actions.pause)
        self._filled = QWidget()
        page = QVBoxLayout(self._filled)
        page.setContentsMargins(0, 0, 0, 0)
        page.addWidget(bar)
        page.addWidget(self.status)
        page.addWidget(self.tabs, 1)
        self._pages = QStackedLayout()
        for widget in (QWidget(), self._blank, self._filled):  # empty until the studies have been read
            self._pages.addWidget(widget)
        layout = QVBoxLayout(self)
        layout.addWidget(self.trouble)
        layout.addLayout(self._pages, 1)


def _targets(study: Study) -> tuple[float | None, dict[int, float]]:
    """A study's target for all series, and the own targets of single ones by their place in the list."""
    record = study.record
    if len(record.labels) == 1:
        return record.target_of(0), {}
    places = enumerate(record.label_values, start=1)
    return record.target, {
        place: record.label_targets[value] for place, value in places if value in record.label_targets
    }
