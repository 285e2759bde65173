"""Which of several structures sets the number of cases, and the one sentence that says so."""

from collections.abc import Sequence

from engine.curves.answer import Answer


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
    return f"For {answer.ladder.name}, the hardest structure, {start.lower()} {rest}"


def _hardness(answer: Answer) -> tuple[bool, bool, bool, float, float]:
    ladder, size = answer.ladder, answer.required.size
    if not ladder.points:
        return False, False, False, 0, 0
    score, sign = ladder.points[-1].score, ladder.measure.sign
    if answer.target is None:
        return True, False, False, 0, -sign * score
    shortfall = answer.target - score if sign > 0 else score / answer.target
    return True, True, size is None, size or -(answer.odds.at_horizon if answer.odds else 0), shortfall
