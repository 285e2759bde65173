"""The Cases screen: the worklist."""

from collections.abc import Collection

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QPoint, Qt
from PySide6.QtGui import QShortcut, QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QStackedLayout, QTableView, QVBoxLayout, QWidget

from engine.core import Notice, texts
from engine.editing import usual_size_unit
from engine.importing import find_unfinished_masks
from engine.project import Case, DisplaySettings, Project, ProjectInfo
from gui.cases.columns import HIDDEN_WHILE_EMPTY, SUSPICION, Lists, case_columns
from gui.cases.filter_bar import FilterBar
from gui.cases.labelling_bar import LabellingBar
from gui.cases.selection_menu import SelectionMenu
from gui.cases.table import CaseTable
from gui.common.file_choosers import DropTarget
from gui.common.tasks import Latest, Task
from gui.common.widgets import button, empty_state, selected_rows, text_label
from gui.common.workspace import CaseRequest, Workspace


class CasesScreen(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._is_reading = False
        self._stale_ids: set[str] = set()
        self._all_stale = False
        self._kept_selection: list[str] = []
        self._wanted_list = ""  # the key of the column to sort by, once the cases have been read
        self._unfinished: dict[str, list[Notice]] = {}  # the columns and filters hold this very object
        self._checking = Latest(self, self._show_unfinished)
        DropTarget(self, workspace.import_requested.emit)

        self.model = CaseTable(self)
        self.table = self._build_table()
        self.filters = FilterBar(self._unfinished)
        self.filters.changed.connect(self._filter)
        self.labelling = LabellingBar(workspace, lambda: self.model.cases.values())
        self.labelling.list_made.connect(self._show_list)
        self.summary = text_label(role="muted", wrap=True)
        self._warnings = text_label(role="warning", wrap=True)
        self._open_button = button("Open", self._open_selected, "eye-outline")
        self._selection_button = button("", lambda: None, "checkbox-multiple-marked-outline")
        self.marking = SelectionMenu(workspace, self.model, self.selected_case_ids, self)
        self._selection_button.setMenu(self.marking)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.table.customContextMenuRequested.connect(self._show_menu)

        self._pages = QStackedLayout(self)
        self._pages.addWidget(empty_state("timer-sand", "Reading the cases…", ""))
        self._empty_page = empty_state(
            "folder-plus-outline",
            "No cases yet",
            "Drop folders of scans and masks here, or import them. Your files are never changed.",
            button("Import scans…", self._ask_import, "import", primary=True),
        )
        self._list_page = self._build_list_page()
        self._pages.addWidget(self._empty_page)
        self._pages.addWidget(self._list_page)

        workspace.cases_changed.connect(self._reload_all)
        workspace.case_changed.connect(self._reload_case)
        workspace.case_shown.connect(self._go_to)
        self._reload_all()

    def selected_case_ids(self) -> list[str]:
        """The selected cases, in the order shown."""
        return [self.model.rows[row].id for row in selected_rows(self.table)]

    def showEvent(self, event: QShowEvent) -> None:
        self._look_for_unfinished()

    def _build_table(self) -> QTableView:
        table = QTableView(showGrid=False, wordWrap=False)
        table.setProperty("role", "roomy")
        table.setAlternatingRowColors(True)
        table.setTabKeyNavigation(False)
        table.setModel(self.model)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(28)
        header = table.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        table.setSortingEnabled(True)
        table.doubleClicked.connect(self._open_selected)
        for key in ("Return", "Enter"):
            QShortcut(key, table, self._open_selected, context=Qt.ShortcutContext.WidgetShortcut)
        table.selectionModel().selectionChanged.connect(self._show_selection)
        self.model.modelAboutToBeReset.connect(self._keep_selection)
        self.model.modelReset.connect(self._after_reset)
        return table

    def _build_list_page(self) -> QWidget:
        page = QWidget()
        self.toolbar = QHBoxLayout()
        self.toolbar.addWidget(text_label("Cases", "title"))
        self.toolbar.addStretch(1)
        for widget in (
            self._open_button,
            self._selection_button,
            button("Import…", self._ask_import, "import"),
            button("New study…", self._workspace.new_study_requested.emit, "chart-line", primary=True),
        ):
            self.toolbar.addWidget(widget)
        self.page_layout = QVBoxLayout(page)
        self.page_layout.setContentsMargins(16, 14, 16, 8)
        self.page_layout.setSpacing(10)
        self.page_layout.addLayout(self.toolbar)
        self.page_layout.addWidget(self.labelling)
        self.page_layout.addWidget(self.filters)
        self.page_layout.addWidget(self.table, 1)
        self.page_layout.addWidget(self._warnings)
        self.page_layout.addWidget(self.summary)
        return page

    def _reload_all(self) -> None:
        self._all_stale = True
        self._read_stale()

    def _reload_case(self, case_id: str) -> None:
        self._stale_ids.add(case_id)
        self._read_stale()

    def _read_stale(self) -> None:
        """Reads the changed cases. One read at a time, so that an older one never overwrites a newer."""
        if self._is_reading or not (self._all_stale or self._stale_ids):
            return
        project, case_ids = self._workspace.project, self._stale_ids
        if self._all_stale:
            task = Task(
                self,
                lambda _: _read_project(project),
                lambda found: self._show_project(*found),
                self._show_failure,
            )
        else:
            task = Task(self, lambda _: [project.case(case_id) for case_id in case_ids], self._show_changed)
        self._is_reading, self._all_stale, self._stale_ids = True, False, set()
        task.ended.connect(self._read_ended)

    def _read_ended(self) -> None:
        self._is_reading = False
        self._read_stale()
        self._look_for_unfinished()

    def _look_for_unfinished(self) -> None:
        """Checks the masks in the background, but not while someone draws on another screen."""
        project, cases = self._workspace.project, list(self.model.cases.values())
        if cases and self.isVisible():
            self._checking.request(lambda: find_unfinished_masks(project.saved_snapshot(cases)))

    def _show_unfinished(self, notices: list[Notice]) -> None:
        self._unfinished.clear()
        for notice in notices:
            self._unfinished.setdefault(notice.case, []).append(notice)
        # The rows are left alone where they can be: someone may be clicking on one.
        if self.filters.chosen.flag == "unfinished":
            self._filter()
        self._reveal_columns([case for case in self.model.cases.values() if case.id in self._unfinished])
        self.table.viewport().update()
        self._show_summary()
        self._show_selection()

    def _show_project(self, cases: list[Case], info: ProjectInfo, lists: Lists, last_case_id: str) -> None:
        unit, has_sites = usual_size_unit(case.grid for case in cases), any(case.site for case in cases)
        columns = case_columns(info.labels, unit, self._unfinished, has_sites, lists.columns())
        same_columns = [column.key for column in columns] == [column.key for column in self.model.columns]
        self.model.labels = info.labels
        self.filters.offer(cases, info.labels)
        self._filter()
        self.model.show_cases(cases, columns)
        if not same_columns:
            header = self.table.horizontalHeader()
            header.setSortIndicator(self.model.sort_column, header.sortIndicatorOrder())
            for index, column in enumerate(columns):
                header.showSection(index)
                self.table.setColumnWidth(index, max(column.width_px, header.sectionSizeHint(index)))
                header.setSectionHidden(index, column.key in HIDDEN_WHILE_EMPTY)
        self._reveal_columns(cases)
        self._pages.setCurrentWidget(self._list_page if cases else self._empty_page)
        self.labelling.refresh()
        keys = [column.key for column in columns]
        if self._wanted_list in keys and not self._all_stale:
            order = (
                Qt.SortOrder.DescendingOrder
                if self._wanted_list == SUSPICION
                else Qt.SortOrder.AscendingOrder
            )
            self.table.sortByColumn(keys.index(self._wanted_list), order)
            self._wanted_list = ""
            self._go_to(self.model.rows[0].id)
        elif not self.selected_case_ids():
            self._go_to(last_case_id)

    def _reveal_columns(self, cases: Collection[Case]) -> None:
        """Shows the hidden columns in which one of these cases has something to say."""
        for index, column in enumerate(self.model.columns):
            if self.table.isColumnHidden(index) and any(map(column.text, cases)):
                self.table.showColumn(index)

    def _show_list(self, column_key: str) -> None:
        self._wanted_list = column_key
        self.filters.clear()
        self._reload_all()

    def _go_to(self, case_id: str) -> None:
        self._select([case_id])
        self.table.scrollTo(self.table.currentIndex())

    def _show_failure(self, error: Exception) -> None:
        retry = button("Try again", self._reload_all, "refresh")
        page = empty_state("alert-outline", "The cases could not be read", str(error), retry)
        self._pages.setCurrentIndex(self._pages.addWidget(page))

    def _show_changed(self, cases: list[Case]) -> None:
        self.model.replace(cases)
        self._reveal_columns(cases)
        self.labelling.refresh()
        values = {label.value for label in self.model.labels}
        if any(case.mask and case.mask.voxels_by_label.keys() - values for case in cases):
            self._reload_all()  # a new label needs a column

    def _filter(self) -> None:
        self.model.keep(self.filters.search.text(), self.filters.chosen.keeps)

    def _keep_selection(self) -> None:
        self._kept_selection = self.selected_case_ids()

    def _after_reset(self) -> None:
        self._select(self._kept_selection)
        self._show_summary()

    def _show_summary(self) -> None:
        cases, shown = self.model.cases.values(), len(self.model.rows)
        parts = [f"{shown:,} of {len(cases):,} cases" if shown < len(cases) else f"Cases: {shown:,}"]
        parts += [f"{count:,} {text}" for text, count in self.filters.counts(cases).items() if count]
        self.summary.setText("   ·   ".join(parts))

    def _select(self, case_ids: list[str]) -> None:
        wanted = set(case_ids)
        rows = {row for row, case in enumerate(self.model.rows) if case.id in wanted}
        firsts = sorted(row for row in rows if row - 1 not in rows)
        lasts = sorted(row for row in rows if row + 1 not in rows)
        selection = QItemSelection()
        for first, last in zip(firsts, lasts, strict=True):
            selection.select(self.model.index(first, 0), self.model.index(last, self.model.columnCount() - 1))
        flag = QItemSelectionModel.SelectionFlag
        if firsts:
            self.table.setAutoScroll(False)
            self.table.selectionModel().setCurrentIndex(self.model.index(firsts[0], 0), flag.NoUpdate)
            self.table.setAutoScroll(True)
        self.table.selectionModel().select(selection, flag.ClearAndSelect)
        self._show_selection()

    def _show_selection(self) -> None:
        case_ids = self.selected_case_ids()
        self._selection_button.setEnabled(bool(case_ids))
        self._selection_button.setText(f"{len(case_ids):,} selected" if case_ids else "None selected")
        self._open_button.setEnabled(bool(self.model.rows))
        warnings = []
        if len(case_ids) == 1:
            warnings = [*self._unfinished.get(case_ids[0], ()), *self.model.cases[case_ids[0]].warnings]
        self._warnings.setText("\n".join(texts(warnings)))
        self._warnings.setVisible(bool(warnings))

    def _open_selected(self) -> None:
        worklist = tuple(case.id for case in self.model.rows)
        if case_ids := self.selected_case_ids() or worklist:
            reviewing = self.model.columns[self.model.sort_column].key == SUSPICION
            self._workspace.case_requested.emit(CaseRequest(case_ids[0], worklist, reviewing=reviewing))

    def _show_menu(self, at: QPoint) -> None:
        if self.selected_case_ids():
            self.marking.popup(self.table.viewport().mapToGlobal(at))

    def _ask_import(self) -> None:
        self._workspace.import_requested.emit([])


def _read_project(project: Project) -> tuple[list[Case], ProjectInfo, Lists, str]:
    return project.cases(), project.info, Lists.load(project), DisplaySettings.load(project).last_case_id
