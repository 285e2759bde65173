"""The proposed pairing as a table that the user can correct."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

from PySide6.QtCore import QAbstractItemModel, QAbstractTableModel, QModelIndex, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QComboBox, QStyledItemDelegate, QStyleOptionViewItem, QTableView, QWidget

from engine.importing import LONE_CHANNEL, Entry, EntryRole, ImportProposal, ProposedCase, id_key
from gui.common.theme import BACKGROUND, MUTED, WARNING
from gui.common.widgets import ModelIndex, arrange_rows, plain_tooltip, selected_rows

CASE, ROLE, NAME, READER, PATIENT, SITE, FILE, NOTE = range(8)
_TITLES = ("Case", "Use as", "Channel or structure", "Reader", "Patient", "Site", "File or series", "Note")
_WIDTHS = (160, 65, 150, 80, 100, 80, 340)
_READ_ONLY = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_EDITABLE = _READ_ONLY | Qt.ItemFlag.ItemIsEditable
_ROLE_TEXTS: dict[EntryRole, str] = {"scan": "Scan", "mask": "Mask", "ignore": "Skip"}


class PairingModel(QAbstractTableModel):
    """A proposal's entries as rows, edited in place. `dataChanged` follows every edit."""

    def __init__(
        self,
        proposal: ImportProposal,
        code_of: Callable[[str], str] = lambda patient: "",
        is_known: Callable[[str], bool] = lambda case_id: False,
    ) -> None:
        super().__init__()
        self._proposal, self._code_of, self._is_known = proposal, code_of, is_known
        self._in_question: set[Entry] = set()
        self._reveals_folders = False
        self.cases: dict[str, ProposedCase] = {}  # as of the last `refresh`
        self._shaded: set[str] = set()
        folders = {Path(*parts) for parts in {entry.source.path.parts[:-1] for entry in proposal.entries}}
        one_drive = len({folder.anchor for folder in folders}) == 1
        self._common = Path(os.path.commonpath(folders)) if one_drive else None

    def refresh(self) -> None:
        """Groups the entries into cases again, and redraws every row."""
        self.cases = {case.id: case for case in self._proposal.cases()[0]}
        self._shaded = set(list(self.cases)[1::2])
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, NOTE))

    def reveal_folders(self, reveal: bool) -> None:
        """Shows or hides DICOM folder names. They are often the patient's, so they start hidden."""
        self._reveals_folders = reveal
        self.refresh()

    def mark(self, entries: set[Entry]) -> None:
        """Marks the rows that an open question is about."""
        self._in_question = entries
        self.refresh()

    def rowCount(self, parent: ModelIndex = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self._proposal.entries)

    def columnCount(self, parent: ModelIndex = QModelIndex()) -> int:  # noqa: B008
        return len(_TITLES)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return _TITLES[section] if is_title else None

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        return _EDITABLE if index.column() < FILE else _READ_ONLY

    def data(self, index: ModelIndex, role: int = 0) -> Any:
        entry, column = self._proposal.entries[index.row()], index.column()
        if role == Qt.ItemDataRole.EditRole and column == NAME:
            return entry.name
        if role == Qt.ItemDataRole.EditRole and column == ROLE:
            return entry.role
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return self._text(entry, column)
        if role == Qt.ItemDataRole.ToolTipRole and column >= FILE:
            return plain_tooltip(self._text(entry, column))
        if role == Qt.ItemDataRole.BackgroundRole and entry.case_id in self._shaded:
            return QColor(BACKGROUND)
        if role == Qt.ItemDataRole.ForegroundRole:
            if column == NOTE:
                return QColor(WARNING)
            return QColor(MUTED) if entry.role == "ignore" or (column == NAME and not entry.name) else None
        return None

    def setData(self, index: ModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        self.set_all([index.row()], index.column(), str(value).strip())
        return True

    def set_all(self, rows: Iterable[int], column: int, value: str) -> None:
        """Sets one column of these rows to `value`, which for `ROLE` is an `EntryRole`.

        A patient or site goes to the whole of each row's case.
        """
        entries = [self._proposal.entries[row] for row in rows]
        if column in (PATIENT, SITE):
            self._set_for_cases({entry.case_id for entry in entries} - {""}, column, value)
            entries = []
        elif column == CASE:
            ids = {id_key(case_id): case_id for case_id in self.cases if case_id != entries[0].case_id}
            value = self._proposal.spelled(ids.get(id_key(value), value))
        for entry in entries:
            if column == CASE:
                entry.case_id = value
            elif column == NAME:
                entry.name = value
            elif column == READER:
                entry.reader = "" if entry.role == "scan" else value
            elif value != entry.role:
                if "ignore" not in (entry.role, value):
                    entry.name = ""  # a channel's name does not suit a structure, nor the reverse
                entry.role, entry.reason = cast(EntryRole, value), ""
        self.refresh()

    def _set_for_cases(self, case_ids: set[str], column: int, value: str) -> None:
        if column == PATIENT:  # a code that another row shows stands for that row's patient
            value = next((c.patient for c in self.cases.values() if self._patient_text(c) == value), value)
        listed = self._proposal.listed_patients if column == PATIENT else self._proposal.listed_sites
        for case_id in case_ids:
            listed.pop(case_id, None)
        listed |= dict.fromkeys(case_ids if value else (), value)
        for entry in self._proposal.entries:
            if entry.case_id in case_ids:
                setattr(entry, "patient" if column == PATIENT else "site", value)

    def _patient_text(self, case: ProposedCase) -> str:
        """The patient as typed, or as a file's name has it. One from a DICOM header is shown as a code."""
        is_dicom = any(entry.source.files for entry in (*case.scans, *case.masks))
        return self._code_of(case.patient) if is_dicom else case.patient

    def _text(self, entry: Entry, column: int) -> str:
        case = self.cases.get(entry.case_id) if entry.role != "ignore" else None
        if column == CASE:
            return entry.case_id
        if column == ROLE:
            return _ROLE_TEXTS[entry.role]
        if column == NAME:
            return entry.name or {"scan": LONE_CHANNEL, "mask": "all its labels", "ignore": ""}[entry.role]
        if column == PATIENT:
            return self._patient_text(case) if case else ""
        if column in (READER, SITE):
            return entry.reader if column == READER else case.site if case else ""
        return self._file_text(entry) if column == FILE else self._note(entry, case)

    def _file_text(self, entry: Entry) -> str:
        source = entry.source
        path = str(source.path.relative_to(self._common) if self._common else source.path)
        if not source.series_uid:
            return path
        count = f"{len(source.files)} files" if len(source.files) > 1 else ""
        parts = (path if self._reveals_folders else "", source.modality, source.description, count)
        return " · ".join(filter(None, parts))

    def _note(self, entry: Entry, case: ProposedCase | None) -> str:
        if entry in self._in_question:
            return "In question"
        if case is None:
            return entry.reason if entry.role == "ignore" else "Give it a case"
        if entry.role == "scan" and entry not in case.scans:
            return "The case has this channel already"
        if self._is_known(case.id):
            return "Already in the project" if entry.role == "scan" else ""
        return "" if case.scans else "No scan for this mask"


class PairingTable(QTableView):
    """The view of a `PairingModel`, in which one edit can go to several rows."""

    def __init__(self) -> None:
        super().__init__()
        self.setItemDelegateForColumn(ROLE, _RoleDelegate(self))
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setWordWrap(False)
        arrange_rows(self)

    def show_pairing(self, model: PairingModel) -> None:
        model.setParent(self)
        self.setModel(model)
        for column, width in enumerate(_WIDTHS):
            self.setColumnWidth(column, width)
        self.show_readers_and_sites(False)

    def show_readers_and_sites(self, shown: bool) -> None:
        for column in (READER, SITE):
            self.setColumnHidden(column, not shown)

    def commitData(self, editor: QWidget) -> None:
        """Stores an edit. Unless it is a case id, it goes to all the selected rows."""
        super().commitData(editor)
        edited, model = self.currentIndex(), self.model()
        if edited.column() != CASE and isinstance(model, PairingModel):
            model.set_all(selected_rows(self), edited.column(), edited.data(Qt.ItemDataRole.EditRole))


class _RoleDelegate(QStyledItemDelegate):
    """Edits an entry's role with a combo box."""

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: ModelIndex) -> QWidget:
        editor = QComboBox(parent)
        for role, text in _ROLE_TEXTS.items():
            editor.addItem(text, role)
        editor.activated.connect(lambda: self.commitData.emit(editor))
        return editor

    def setEditorData(self, editor: QWidget, index: ModelIndex) -> None:
        assert isinstance(editor, QComboBox)
        editor.setCurrentIndex(editor.findData(index.data(Qt.ItemDataRole.EditRole)))

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: ModelIndex) -> None:
        assert isinstance(editor, QComboBox)
        model.setData(index, editor.currentData())
