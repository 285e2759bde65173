"""Which of several structures sets the number of cases, and the one sentence that says so."""

from collections.abc import Sequence
from dataclasses import replace

from engine.core import Notice, listed
from engine.curves.answer import Answer
from engine.curves.notes import by_weight

_GRAVE_CODES = {"falling-curve", "failed-run", "above-raters", "few-test-patients"}


def hardest(answers: Sequence[Answer]) -> int:
    """The index of the structure that needs the most cases for its own target.

    Structures without a target count only if none has one, and those without any score only if all lack one.
    """
    return max(range(len(answers)), key=lambda index: _hardness(answers[index]))


def headline(answers: Sequence[Answer]) -> str:
    """The answer for the hardest structure, named if there are several."""
    answer = answers[hardest(answers)]
    if len(answers) == 1 or not answer.ladder.points:
        return answer.sentence
    start, rest = answer.sentence.split(" ", 1)
    return f"For {hardest_title(answers)}, {start.lower()} {rest}"


def hardest_title(answers: Sequence[Answer]) -> str:
    """The hardest structure's name, and what it was compared with: "Core, the hardest structure"."""
    answer = answers[hardest(answers)]
    rivals = [
        each for each in answers if each.ladder.points and (each.target is None) == (answer.target is None)
    ]
    if len(rivals) < 2:
        return answer.ladder.name
    among = "" if len(rivals) == len(answers) else " of those answered"
    return f"{answer.ladder.name}, the hardest structure{among}"


def headline_notes(answers: Sequence[Answer]) -> tuple[Notice, ...]:
    """The caveats of the hardest structure, and those of the others that could overturn the headline."""
    answer = answers[hardest(answers)]
    notes, codes = list(answer.notes), {note.code for note in answer.notes}
    for other in answers:
        grave = (note for note in other.notes if note.code in _GRAVE_CODES - codes)
        notes += [replace(note, text=f"{other.ladder.name}: {note.text}") for note in grave]
    if answer.ladder.points and (
        unscored := [each.ladder.name for each in answers if not each.ladder.points]
    ):
        notes.append(
            Notice("unscored", f"The answer does not cover {listed(unscored)}, for lack of a score.")
        )
    return by_weight(notes)


def _hardness(answer: Answer) -> tuple[bool, bool, bool, float, float]:
    ladder, size = answer.ladder, answer.required.size
    if not ladder.points:
        return False, False, False, 0, 0
    score, sign = ladder.points[-1].score, ladder.measure.sign
    if answer.target is None:
        return True, False, False, 0, -sign * score
    shortfall = answer.target - score if sign > 0 else score / answer.target
    return True, True, size is None, size or -(answer.odds.at_horizon if answer.odds else 0), shortfall
