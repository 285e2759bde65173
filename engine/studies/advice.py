"""What the notes of a study's answer advise, as an extension of it."""

from typing import NamedTuple

from engine.curves import ENOUGH_SIZES, LONGER_TRAINING, MORE_REPEATS, MORE_SIZES
from engine.studies.folds import largest_size
from engine.studies.request import MAX_REPEATS
from engine.studies.results import study_answers
from engine.studies.study import Study

# A size this near to one that is there already adds little.
_MIN_SIZE_RATIO = 1.3


class Extension(NamedTuple):
    """What to add to a study."""

    sizes: tuple[int, ...] = ()
    repeats: int | None = None  # in all
    longer: bool = False


def advised_extension(study: Study) -> Extension:
    """The sizes, repeats and longer training that the notes ask for. Nothing until the ladder is trained."""
    record, results = study.record, study.results()
    if record.trained_by or record.training_length is None or not 0 < len(study.runs) == len(results):
        return Extension()
    codes = {note.code for answer in study_answers(study, results) for note in answer.notes}
    sizes, source = _missing_sizes(study) if MORE_SIZES in codes else (), record.training_length.source
    gets_pilots = source == "plan" and bool(sizes)  # a second size brings them, and they find the length
    return Extension(
        sizes,
        min(len(record.orders) + 2, MAX_REPEATS) if MORE_REPEATS in codes else None,
        LONGER_TRAINING in codes and source != "recipe" and not gets_pilots,
    )


def _missing_sizes(study: Study) -> tuple[int, ...]:
    """The whole pool and its halvings, and sizes between those while the ladder is still short."""
    record = study.record
    largest = largest_size(record.split, study.groups, without=record.chosen_by_model)
    sizes = {*record.sizes, largest}
    for halvings in (1, 2, 3, 4, 1.5, 2.5, 0.5):
        size = max(1, round(largest / 2**halvings))
        is_apart = all(max(size / each, each / size) >= _MIN_SIZE_RATIO for each in sizes)
        if is_apart and (halvings % 1 == 0 or len(sizes) < ENOUGH_SIZES):
            sizes.add(size)
    return tuple(sorted(sizes - set(record.sizes)))
