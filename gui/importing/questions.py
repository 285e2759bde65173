"""The questions that an import asks before it copies anything."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QFrame, QRadioButton, QVBoxLayout, QWidget

from engine.importing import Interpretation, Question
from gui.common.widgets import menu_text, text_label


class QuestionList(QWidget):
    """Shows one open question at a time, and then the last that was answered, so that it can be changed."""

    answered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._cards: dict[Question, _QuestionCard] = {}
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)

    @property
    def unanswered(self) -> list[Question]:
        return [question for question, card in self._cards.items() if not card.answers.checkedButton()]

    def show_questions(self, questions: Sequence[Question]) -> None:
        """Shows these questions. One that is already shown keeps its answer."""
        for question in self._cards.keys() - set(questions):
            card = self._cards.pop(question)
            card.hide()
            card.deleteLater()
        for question in questions:
            if question not in self._cards:
                self._cards[question] = card = _QuestionCard(question)
                card.answers.idClicked.connect(self._advance)
                self._layout.addWidget(card)
        self.setVisible(bool(questions))
        self._show_next()

    def _advance(self) -> None:
        self._show_next()
        self.answered.emit()

    def _show_next(self) -> None:
        shown = (self.unanswered or list(self._cards)[::-1])[:1]
        for question, card in self._cards.items():
            card.setVisible(question in shown)


class _QuestionCard(QFrame):
    """A question with a radio button for each answer. None is chosen at first."""

    def __init__(self, question: Question) -> None:
        super().__init__()
        self.setProperty("role", "banner")
        self.answers = QButtonGroup(self)
        answers = (*question.answers, Interpretation("I have corrected the table myself.", {}))
        self.answers.idClicked.connect(lambda index: answers[index].apply())
        layout = QVBoxLayout(self)
        layout.addWidget(text_label(question.text, wrap=True))
        for index, answer in enumerate(answers):
            choice = QRadioButton(menu_text(answer.text))
            self.answers.addButton(choice, index)
            layout.addWidget(choice)
