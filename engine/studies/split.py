"""Splits by patient, nested training subsets, and the ladder of sizes."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from engine.core import UserError, counted
from engine.studies.recipes import SplitProtocol
from engine.studies.records import Split

# Case id to its patient group.
Groups = Mapping[str, str]

_MAX_DEFAULT_TEST_CASES = 100
_MAX_DEFAULT_SPAN = 64
_MIN_LAST_STEP = 1.3
_MIN_POOL = 4


def split_cases(
    groups: Groups,
    protocol: SplitProtocol,
    pool: Sequence[str] | None = None,
    test: Sequence[str] | None = None,
    never_test: Collection[str] = (),
) -> Split:
    """Splits the cases by patient group, filling in whichever of `pool` and `test` the user left open.

    No patient is ever on two sides.
    """
    if picked := set(test or ()) & set(never_test):
        case = min(picked)
        raise UserError(
            f"Case {case} was picked for labelling by a model, so it is no fair test. Take it off the list."
        )
    if test is None:
        outside = apart_from([*pool, *never_test], groups, groups) if pool is not None else []
        test = default_test_cases(outside or groups, groups, protocol, never_test)
    elif pool is not None:
        _require_apart(pool, test, groups)
    pool = apart_from(test, groups if pool is None else pool, groups)
    validation = validation_cases(pool, groups, protocol, len(pool) + len(test))
    pool = apart_from(validation, pool, groups)
    if not pool or not test:
        raise UserError(
            f"{cases_and_patients(groups, groups)} are too few to set test patients aside and still have "
            "some to train on. Label more patients."
        )
    return Split(test=tuple(sorted(test)), validation=tuple(sorted(validation)), pool=tuple(sorted(pool)))


def cases_and_patients(cases: Collection[str], groups: Groups) -> str:
    """The two counts in words, with the reason if they differ."""
    patients = len({groups[case] for case in cases})
    text = f"{counted(len(cases), 'labelled case')} from {counted(patients, 'patient')}"
    return text if patients == len(cases) else f"{text} (visits and near copies count as one)"


def default_test_cases(
    candidates: Iterable[str], groups: Groups, protocol: SplitProtocol, never_test: Collection[str]
) -> list[str]:
    """The test set where the user names none: whole patients, to the protocol's share of all cases."""
    wanted = min(max(1, round(protocol.test_share * len(groups))), _MAX_DEFAULT_TEST_CASES)
    # The same salt in every study, so that a project's studies share their test patients.
    return take_patients(apart_from(never_test, candidates, groups), groups, wanted, "test")


def validation_cases(pool: Sequence[str], groups: Groups, protocol: SplitProtocol, total: int) -> list[str]:
    """The validation set, where the protocol has one: whole patients, to its share of `total` cases."""
    return take_patients(pool, groups, math.ceil(protocol.validation_share * total), "validation")


def apart_from(others: Iterable[str], cases: Iterable[str], groups: Groups) -> list[str]:
    """Those of `cases` that share no patient group with `others`."""
    taken = {groups[case] for case in others}
    return [case for case in cases if groups[case] not in taken]


def take_patients(cases: Iterable[str], groups: Groups, wanted: int, salt: str) -> list[str]:
    """The cases of whole patients, in a random order that `salt` fixes, until there are `wanted`."""
    taken: list[str] = []
    for patient in shuffled_patients(cases, groups, salt):
        if len(taken) >= wanted:
            break
        taken += patient
    return taken


def training_order(
    cases: Iterable[str], groups: Groups, seed: int, repeat: int | str, last: Collection[str] = ()
) -> tuple[str, ...]:
    """One repeat's random order of the pool, with the cases of `last` at the end.

    Patients arrive whole, as they would if labelled one after another.
    """
    order = (case for patient in shuffled_patients(cases, groups, f"{seed}/{repeat}") for case in patient)
    return tuple(sorted(order, key=lambda case: case in last))


def default_sizes(pool_size: int, protocol: SplitProtocol) -> tuple[int, ...]:
    """The ladder where the user names none: the protocol's sizes scaled to the pool, or else doublings."""
    if pool_size < _MIN_POOL:
        raise UserError(
            f"Only {pool_size} labelled cases are left to train on once the test cases are put aside; a "
            f"ladder needs at least {_MIN_POOL}. Label more cases, or give one size."
        )
    if protocol.sizes:
        return tuple(
            sorted({max(1, round(size * pool_size / max(protocol.sizes))) for size in protocol.sizes})
        )
    doublings = [
        2**power for power in range(pool_size.bit_length()) if 2**power * _MIN_LAST_STEP <= pool_size
    ]
    # One or two cases say little, so they are used only where the ladder would otherwise be short.
    smallest = max(pool_size / _MAX_DEFAULT_SPAN, min(4, pool_size / 20), 2 if pool_size >= 11 else 1)
    return (*(size for size in doublings if size >= smallest), pool_size)


def checked_sizes(sizes: Iterable[int], pool_size: int) -> tuple[int, ...]:
    """The sizes in order, each once. Raises unless all of them fit the pool."""
    ladder = tuple(sorted(set(sizes)))
    if not ladder or ladder[0] < 1:
        raise UserError("Sizes count training cases, so each must be at least 1. For example: 4,8,16.")
    if ladder[-1] > pool_size:
        raise UserError(
            f"Size {ladder[-1]} is larger than the training pool, which has {pool_size} cases once the test "
            f"cases are put aside. Choose sizes up to {pool_size}, or label more cases."
        )
    return ladder


def early_forecast_order(sizes: Sequence[int]) -> list[int]:
    """The order to train the sizes in: both ends, then ever finer in between, so three span the ladder."""
    order, gaps = [0, len(sizes) - 1], [(0, len(sizes) - 1)]
    for low, high in gaps:
        if high - low > 1:
            order.append(middle := (low + high) // 2)
            gaps += [(low, middle), (middle, high)]
    return [sizes[index] for index in dict.fromkeys(order)]


def shuffled_patients(cases: Iterable[str], groups: Groups, salt: str) -> list[list[str]]:
    """Each patient group's cases, shuffled by hash, so that adding a patient does not reorder the others."""

    def draw(name: str) -> bytes:
        return hashlib.sha256(f"{salt}/{name}".encode()).digest()

    by_patient = defaultdict(list)
    for case in sorted(cases, key=draw):
        by_patient[groups[case]].append(case)
    return [by_patient[patient] for patient in sorted(by_patient, key=draw)]


def _require_apart(pool: Sequence[str], test: Sequence[str], groups: Groups) -> None:
    tested = {groups[case]: case for case in test}
    for case in pool:
        if partner := tested.get(groups[case]):
            cause = "is" if case in test else f"is the same patient or the same scan as {partner}, which is"
            raise UserError(
                f"Training case {case} {cause} in the test set, so the scores would be too high. "
                "Remove one of them from its list."
            )
