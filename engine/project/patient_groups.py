"""Patient groups: the cases that must stay on one side of any split."""

from collections.abc import Sequence

from engine.project.records import Case
from engine.project.store import ProjectStore


def group_by_case(store: ProjectStore, cases: Sequence[Case]) -> dict[str, str]:
    """The name of each case's patient group, by case id."""
    return {case.id: group[0].patient for group in _cases_by_group(cases) for case in group}


def _cases_by_group(cases: Sequence[Case]) -> list[list[Case]]:
    """The patient groups, in the order of `cases`.

    A group is the cases joined by a patient or an image, directly or through others.
    """
    leaders: dict[tuple[str, str], tuple[str, str]] = {}

    def leader(key: tuple[str, str]) -> tuple[str, str]:
        while (above := leaders.setdefault(key, key)) != key:
            leaders[key], key = leaders[above], above
        return key

    for case in cases:
        leaders[leader(("image", case.scan_digest))] = leader(("patient", case.patient))
    groups: dict[tuple[str, str], list[Case]] = {}
    for case in cases:
        groups.setdefault(leader(("patient", case.patient)), []).append(case)
    return list(groups.values())
