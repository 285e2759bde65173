"""Cross-validation by patient: who is in which fold, and how many runs a size takes."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from engine.core import UserError
from engine.studies.recipes import SplitProtocol
from engine.studies.records import Split, StudyRecord
from engine.studies.request import MAX_FOLDS, StudyRequest
from engine.studies.split import Groups, apart_from, cases_and_patients, shuffled_patients, validation_cases

Folds = tuple[tuple[str, ...], ...]

# With fewer patients than this, a fifth of them would shift the whole curve by more than it rises.
CROSS_VALIDATED_BELOW_PATIENTS = 100
DEFAULT_FOLDS = 5


def is_cross_validated(request: StudyRequest, groups: Groups) -> bool:
    """Whether a study of these cases has folds: if asked to, or if few patients must serve as its test."""
    if request.folds:
        return True
    outside = request.pool_cases and apart_from(filter(groups.get, request.pool_cases), groups, groups)
    has_test_set = request.test_cases or request.test_share or outside
    is_published = (request.protocol or request.recipe) != "fast"
    return not (has_test_set or is_published) and len(set(groups.values())) < CROSS_VALIDATED_BELOW_PATIENTS


def cross_validation_split(
    request: StudyRequest,
    protocol: SplitProtocol,
    pool: Sequence[str],
    groups: Groups,
    sites: Mapping[str, str],
    never_test: Collection[str],
) -> Split:
    """Deals the pool into folds. Unless the request says how many: five, or as many as its sizes need."""
    validation = validation_cases(pool, groups, protocol, len(pool))
    pool = apart_from(validation, pool, groups)
    scored = apart_from(never_test, pool, groups)
    patients = len({groups[case] for case in scored})
    if patients < (request.folds or 2):
        raise UserError(
            f"{cases_and_patients(scored, groups)} are too few to set test patients aside in "
            f"{request.folds or 2} folds. Label more patients"
            + (", or ask for fewer folds." if patients > 1 else ".")
        )
    counts = range(min(DEFAULT_FOLDS, patients), min(MAX_FOLDS // 2, patients) + 1)
    splits = [
        Split(
            test=(),
            validation=tuple(sorted(validation)),
            pool=tuple(sorted(pool)),
            folds=dealt(scored, groups, sites, ((),) * count),
        )
        for count in ([request.folds] if request.folds else counts)
    ]
    wanted = max(request.sizes or (), default=0)
    return next((split for split in splits if largest_size(split, groups) >= wanted), splits[0])


def dealt(cases: Iterable[str], groups: Groups, sites: Mapping[str, str], folds: Folds) -> Folds:
    """Deals whole patients into folds of about one size, and spreads each site over them.

    A patient who is in one of `folds` stays in the first such. No seed goes in, so studies share their folds.
    """
    home = {
        groups[case]: index for index in range(len(folds))[::-1] for case in folds[index] if case in groups
    }
    patients = shuffled_patients(cases, groups, "folds")
    patients.sort(key=lambda own: (groups[own[0]] not in home, -len(own), sites.get(own[0], "")))
    filled: list[list[str]] = [[] for _ in folds]
    for own in patients:
        (filled[home[groups[own[0]]]] if groups[own[0]] in home else min(filled, key=len)).extend(own)
    return tuple(tuple(sorted(fold)) for fold in filled if fold)


def largest_size(split: Split, groups: Groups, without: Collection[str] = ()) -> int:
    """The most cases that every scored run of a size can train on."""
    return _room(split.folds or [()], [case for case in split.pool if case not in without], groups)


def held_out_sets(folds: Folds, run_count: int) -> list[list[str]]:
    """The cases that each of a size's runs is scored on: between them, every fold once."""
    return [sorted(case for fold in folds[first::run_count] for case in fold) for first in range(run_count)]


def fewest_runs(record: StudyRecord, groups: Groups) -> dict[int, int]:
    """For each size, the fewest runs that score every patient, and no fewer than it has had.

    A small size needs few cases, so it can hold out several folds at once. Folds that the user asked for are
    each trained.
    """
    folds = record.split.folds
    if not folds or record.request.folds:
        return {}
    picked = record.chosen_by_model
    drawn = [case for case in record.split.pool if case not in picked]
    rooms = {count: _room(held_out_sets(folds, count), drawn, groups) for count in range(2, len(folds))}
    return {
        size: min(
            (
                count
                for count, room in rooms.items()
                if room >= size and count >= record.runs_per_size.get(size, 0)
            ),
            default=len(folds),
        )
        for size in record.sizes
    }


def _room(held_out: Iterable[Iterable[str]], pool: Sequence[str], groups: Groups) -> int:
    return min(len(apart_from(cases, pool, groups)) for cases in held_out)
