"""The Curve screen's page of analyses: the same figures and tables as in the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from html import escape

from PySide6.QtCore import QUrl
from PySide6.QtGui import QHideEvent, QImage, QShowEvent, QTextDocument
from PySide6.QtWidgets import (
    QHBoxLayout,
    QListWidget,
    QProgressBar,
    QStackedLayout,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from engine.core import Progress
from engine.report import Block, Bullets, Paragraph, Picture, Table
from engine.studies import Study, Validity
from gui.common import theme
from gui.common.tasks import Task
from gui.common.widgets import empty_state, text_label
from gui.common.workspace import Workspace

_COLUMN_PX = 820
_LIST_PX = 230


@dataclass(frozen=True, slots=True)
class _Page:
    """One section of the analyses, as HTML with the images that it names."""

    title: str
    html: str
    images: dict[str, QImage]


class AnalysesPage(QWidget):
    """A study's analyses, one section at a time, beside a list of them.

    It measures and draws only while it is visible, and again only when the study has changed.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._study: Study | None = None
        self._validity = Validity()
        self._asked: object = None
        self._task: Task | None = None
        self._pages: Sequence[_Page] = ()

        self.contents = QListWidget()
        self.contents.setFixedWidth(_LIST_PX)
        self.contents.setSpacing(3)
        self.contents.setWordWrap(True)
        self.contents.currentRowChanged.connect(self._turn_to)
        self.browser = QTextBrowser(openLinks=False)
        self.browser.document().setDocumentMargin(18)
        self._reader = QWidget()
        row = QHBoxLayout(self._reader)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.contents)
        row.addWidget(self.browser, 1)
        self._nothing = empty_state(
            "chart-scatter-plot",
            "No analyses yet",
            "They appear once a size has been trained and scored here.",
        )
        self._views = QStackedLayout()
        self._views.addWidget(self._nothing)
        self._views.addWidget(self._reader)
        self.message = text_label(role="muted", wrap=True)
        self._bar = QProgressBar(textVisible=False)
        layout = QVBoxLayout(self)
        layout.addWidget(self.message)
        layout.addWidget(self._bar)
        layout.addLayout(self._views, 1)
        self._say("")

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def show_study(self, study: Study | None, validity: Validity | None = None) -> None:
        """Shows this study's analyses, or none. Cheap to call often."""
        if not (study and self._study and study.folder == self._study.folder):
            self._stop()
            self._asked = None
            self._show([])
        self._study, self._validity = study, validity or Validity()
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._stop()

    def _refresh(self) -> None:
        study = self._study
        if study is None or self._task or not self.isVisible():
            return
        state = (study.record, self._validity.withdrawn, [run.result_path.exists() for run in study.runs])
        if state != self._asked:
            self._asked = state
            work = partial(_draw_pages, study, self._validity, self.devicePixelRatioF())
            self._task = Task(self, work, self._on_drawn, self._on_failure)
            self._task.progressed.connect(self._on_progress)
            self._say("Measuring the predictions", busy=True)
            self._nothing.setVisible(False)

    def _stop(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = self._asked = None
            self._say("")

    def _on_progress(self, done: int, total: int, activity: str) -> None:
        if self._task:
            self._say(activity, busy=True)
            self._bar.setRange(0, total)
            self._bar.setValue(done)

    def _on_drawn(self, pages: Sequence[_Page]) -> None:
        self._task = None
        self._show(pages)
        self._refresh()  # another run may have ended meanwhile

    def _on_failure(self, error: Exception) -> None:
        self._task = None
        self._say(f"The analyses could not be made. {error}")

    def _say(self, text: str, busy: bool = False) -> None:
        self.message.setText(text)
        self.message.setVisible(bool(text))
        self._bar.setVisible(busy)

    def _show(self, pages: Sequence[_Page]) -> None:
        row, scrolled = self.contents.currentRow(), self.browser.verticalScrollBar().value()
        self._pages = pages
        self.contents.clear()
        self.contents.addItems([page.title for page in pages])
        self.contents.setCurrentRow(min(max(0, row), len(pages) - 1))
        self.browser.verticalScrollBar().setValue(scrolled)
        self._views.setCurrentWidget(self._reader if pages else self._nothing)
        self._nothing.setVisible(not pages)
        self._say("")

    def _turn_to(self, row: int) -> None:
        self.browser.clear()
        if 0 <= row < len(self._pages):
            page = self._pages[row]
            for name, image in page.images.items():
                self.browser.document().addResource(
                    QTextDocument.ResourceType.ImageResource, QUrl(name), image
                )
            self.browser.setHtml(page.html)


def _draw_pages(study: Study, validity: Validity, pixel_ratio: float, progress: Progress) -> list[_Page]:
    # Matplotlib takes half a second to import, which the window should not wait for.
    from engine.report import WIDTH_IN, analysis_sections, figure_bytes

    sections, pages = analysis_sections(study, validity, progress), []
    for done, section in enumerate(sections):
        images = {}
        for picture in (block for block in section.blocks if isinstance(block, Picture)):
            progress(done, len(sections), "Drawing the analyses")
            png = figure_bytes(picture.figure, "png", _COLUMN_PX * pixel_ratio / WIDTH_IN)
            images[picture.name] = QImage.fromData(png)
        body = "".join(map(_html, section.blocks))
        column = f"<table width={_COLUMN_PX}><tr><td><h2>{escape(section.title)}</h2>{body}</td></tr></table>"
        pages.append(_Page(section.title, column, images))
    return pages


def _html(block: Block) -> str:
    match block:
        case Paragraph():
            return f"<p><b>{escape(block.lead)}</b> {escape(block.text)}</p>"
        case Bullets():
            return f"<ul>{''.join(f'<li>{escape(entry)}</li>' for entry in block.entries)}</ul>"
        case Picture():
            return f"{_caption(block.caption)}<p><img src='{block.name}' width={_COLUMN_PX}></p>"
        case Table():
            header = _row(block.header, block.text_columns, theme.RAISED)
            rows = "".join(
                _row(cells, block.text_columns, (theme.PANEL, theme.BACKGROUND)[index % 2])
                for index, cells in enumerate(block.rows)
            )
            table = f"<table width=100% cellspacing=0 cellpadding=5>{header}{rows}</table>"
            return _caption(block.caption) + table


def _caption(text: str) -> str:
    return f"<p style='color: {theme.MUTED}; margin-top: 22px; margin-bottom: 6px'>{escape(text)}</p>"


def _row(cells: Sequence[str], text_columns: int, colour: str) -> str:
    sides = ("left" if index < text_columns else "right" for index in range(len(cells)))
    entries = (f"<td align={side}>{escape(cell)}</td>" for side, cell in zip(sides, cells, strict=True))
    return f"<tr bgcolor='{colour}'>{''.join(entries)}</tr>"
