"""One run's test cases, worst first. Each opens in the viewer."""

import math
from functools import partial

from PySide6.QtWidgets import QComboBox, QHeaderView, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from engine.assist import Assistance
from engine.core import cases_text
from engine.studies import PooledResult, Results, Study, pooled_results
from gui.common.widgets import button, text_label
from gui.common.workspace import CaseRequest, Workspace


class WorstCases(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._study: Study | None = None
        self._results: Results = ()
        self._points: list[PooledResult] = []  # by entry in `runs`; each holds all folds
        self._label: int | None = None
        self._withdrawn: frozenset[str] = frozenset()
        self._case_ids: tuple[str, ...] = ()  # by row
        self.runs = QComboBox()
        self.remark = text_label(role="muted", wrap=True)
        self.cases = QTreeWidget()
        self.cases.setRootIsDecorated(False)
        self.cases.setUniformRowHeights(True)
        self.cases.setProperty("role", "sidebar")
        self.cases.setHeaderLabels(["Test case", "Dice"])
        self.cases.header().setStretchLastSection(False)
        self.cases.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.cases.setColumnWidth(1, 60)
        self.open = button("Open in the viewer", self._open, "eye-outline")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(9, 9, 9, 0)
        for widget in (self.runs, self.remark, self.cases, self.open):
            layout.addWidget(widget)
        self.runs.currentIndexChanged.connect(self._list_cases)
        self.cases.itemActivated.connect(self._open)

    def show_results(
        self, study: Study, results: Results, label_index: int | None, withdrawn: frozenset[str]
    ) -> None:
        """Lists the study's runs. It stays on the chosen run; at first, on the largest size."""
        if results is self._results and (label_index, withdrawn) == (self._label, self._withdrawn):
            return
        chosen = self._points[self.runs.currentIndex()][:2] if self._points else None
        self._study, self._results, self._label = study, results, label_index
        self._withdrawn, self._points = withdrawn, pooled_results(study, results)
        keys = [(point.size, point.repeat) for point in self._points]
        self.runs.blockSignals(True)
        self.runs.clear()
        for size, repeat, _, result in self._points:
            dice = result.dice(label_index)
            outcome = "failed" if result.failure else "no score" if dice is None else f"Dice {dice:.3f}"
            self.runs.addItem(f"{cases_text(size)}, repeat {repeat}: {outcome}")
        if keys:
            keep = chosen in keys and self.isVisible()
            self.runs.setCurrentIndex(
                keys.index(chosen if chosen and keep else max(keys, key=lambda key: key[0]))
            )
        self.runs.blockSignals(False)
        self._list_cases()

    def choose(self, size: int, score: float) -> None:
        """Selects the run of this size whose Dice is nearest to `score`; for NaN, the worst."""

        def distance(index: int) -> float:
            dice = self._points[index].result.dice(self._label)
            if math.isnan(score):
                return -1 if dice is None else dice
            return math.inf if dice is None else abs(dice - score)

        if of_size := [index for index, point in enumerate(self._points) if point.size == size]:
            self.runs.setCurrentIndex(min(of_size, key=distance))

    @property
    def _has_predictions(self) -> bool:
        return self._study is not None and not self._study.record.trained_by

    def _list_cases(self) -> None:
        self.cases.clear()
        self.runs.setEnabled(bool(self._points))
        remark, scores = "Each run's test cases are listed here once it has finished.", {}
        if self._points:
            result = self._points[self.runs.currentIndex()].result
            scores = result.case_dice(self._label)
            remark = "Worst first."
            if self._has_predictions:
                remark += " The viewer outlines the prediction against the mask."
            if empty := len(result.overlaps) - len(scores):
                remark += f" Left out, with both empty: {cases_text(empty)}."
            if hidden := self._withdrawn & scores.keys():
                remark += f" Excluded since, and not listed: {cases_text(len(hidden))}."
                scores = {case: dice for case, dice in scores.items() if case not in hidden}
            if result.failure:
                remark = f"This run failed: {result.failure}"
            elif not any(each.predicted_voxels for row in result.overlaps.values() for each in row):
                remark = "This run collapsed: it marks nothing in any test case."
        self.remark.setText(remark)
        self._case_ids = tuple(sorted(scores, key=lambda case: scores[case]))
        for case in self._case_ids:
            self.cases.addTopLevelItem(QTreeWidgetItem([case, f"{scores[case]:.3f}"]))
        self.cases.setCurrentIndex(self.cases.model().index(0, 0))
        self.open.setEnabled(bool(scores) and self._has_predictions)

    def _open(self) -> None:
        if self._study and self._has_predictions and (item := self.cases.currentItem()):
            case_id = self._case_ids[self.cases.indexOfTopLevelItem(item)]
            run = next(
                run for run in self._points[self.runs.currentIndex()].runs if case_id in run.test_cases
            )
            self._workspace.case_requested.emit(
                CaseRequest(
                    case_id,
                    worklist=self._case_ids,
                    load_comparison=partial(
                        Assistance(self._study.project).scored_prediction, self._study, run, case_id
                    ),
                    comparison_name=f"the prediction from {cases_text(run.size)}",
                )
            )
