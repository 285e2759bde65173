"""The worklist's rows. Sorting and filtering are plain list operations, quick with thousands of cases."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from PySide6.QtGui import QColor

from engine.project import Case, Label
from gui.cases.columns import Column, natural_order
from gui.common import theme
from gui.common.widgets import ModelIndex, plain_tooltip

_ROOT = QModelIndex()
_DataRole = Qt.ItemDataRole


class CaseTable(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.columns: Sequence[Column] = ()
        self.labels: Sequence[Label] = ()
        self.cases: dict[str, Case] = {}
        self.rows: list[Case] = []
        self._sorted_ids: list[str] = []
        self._sort_keys: dict[str, Any] = {}  # by case; kept, because every save sorts again
        self._sorted_by = "case"  # a column's key
        self._descending = False
        self._words: list[str] = []
        self._keeps: Callable[[Case], bool] | None = None
        self._icon = cache(theme.icon)

    def show_cases(self, cases: Iterable[Case], columns: Sequence[Column]) -> None:
        self.cases = {case.id: case for case in sorted(cases, key=lambda case: natural_order(case.id))}
        self.columns, self._sort_keys = columns, {}
        self._sort()

    def replace(self, cases: Iterable[Case]) -> None:
        """Takes newer records of some cases, and keeps the rest."""
        for case in cases:
            self.cases[case.id] = case
            self._sort_keys.pop(case.id, None)
        self._sort()

    def keep(self, search: str, keeps: Callable[[Case], bool] | None) -> None:
        """Filters the rows: those with every word of `search`, that `keeps`, if given, accepts."""
        self._words, self._keeps = search.casefold().split(), keeps
        self._filter()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.columns):
            if self._sorted_by != self.columns[column].key:
                self._sorted_by, self._sort_keys = self.columns[column].key, {}
            self._descending = order == Qt.SortOrder.DescendingOrder
            self._sort()

    @property
    def sort_column(self) -> int:
        return next((at for at, column in enumerate(self.columns) if column.key == self._sorted_by), 0)

    def rowCount(self, parent: ModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: ModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        if role == _DataRole.TextAlignmentRole:
            return _alignment(self.columns[section])
        return self.columns[section].title if role == _DataRole.DisplayRole else None

    def data(self, index: ModelIndex, role: int = _DataRole.DisplayRole) -> Any:
        case, column = self.rows[index.row()], self.columns[index.column()]
        match role:
            case _DataRole.DisplayRole:
                return column.text(case)
            case _DataRole.ToolTipRole:
                return plain_tooltip(column.text(case))
            case _DataRole.TextAlignmentRole:
                return _alignment(column)
            case _DataRole.DecorationRole if name_and_colour := column.icon(case):
                return self._icon(*name_and_colour)
            case _DataRole.ForegroundRole if case.state == "excluded":
                return QColor(theme.MUTED)
        return None

    def _sort(self) -> None:
        column, keys = self.sort_column, self._sort_keys
        for case_id in self.cases.keys() - keys.keys():
            keys[case_id] = self.columns[column].sort_key(self.cases[case_id])
        self._sorted_ids = sorted(self.cases, key=lambda case_id: keys[case_id], reverse=self._descending)
        self._filter()

    def _filter(self) -> None:
        self.beginResetModel()
        in_order = (self.cases[case_id] for case_id in self._sorted_ids)
        self.rows = [case for case in in_order if self._passes(case)]
        self.endResetModel()

    def _passes(self, case: Case) -> bool:
        if self._keeps and not self._keeps(case):
            return False
        if not self._words:
            return True
        text = " ".join(column.text(case) for column in self.columns if not column.number).casefold()
        return all(word in text for word in self._words)


def _alignment(column: Column) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignRight if column.number else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter
