"""Finds the structures that lie inside others throughout a cohort."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from engine.core import Notice
from engine.imaging import OVERLAP_CODES, StructureOverlap, overlap_warnings
from engine.importing.labels import LabelBook
from engine.importing.loading import storable_warnings
from engine.importing.proposal import ProposedCase
from engine.project import Case, Label, Project

# Of the inner structure's voxels. Outlines that were drawn one by one stray across each other.
_MEAN_SHARE_INSIDE = 0.9
_LEAST_SHARE_INSIDE = 0.5
_CLEARLY_MORE = 0.03

InnerAndOuter = tuple[int, int]  # the label values of an inner structure and an outer one


@dataclass(frozen=True, slots=True)
class CaseOverlaps:
    """How the structures of one imported mask overlapped."""

    proposed: ProposedCase
    overlaps: Sequence[StructureOverlap]
    sizes: Mapping[str, int]  # empty for a label map, in which nothing can overlap
    values: Mapping[str, int]  # the project's, by the names in `sizes`
    drawn_labels: tuple[int, ...] | None

    def is_nested(self, inner: str, outer: str, labels: Mapping[int, Label]) -> bool:
        """Whether the project has the first of these structures inside the second."""
        region = labels.get(self.values.get(outer, 0))
        return region is not None and self.values.get(inner) in region.includes

    def inner_losers(self, labels: Mapping[int, Label]) -> list[str]:
        """If a structure lost voxels to a region around it: the order in which they must win instead."""
        if not any(self.is_nested(each.loser, each.winner, labels) for each in self.overlaps):
            return []
        inner = [
            name for name in self.values if any(self.is_nested(name, each, labels) for each in self.values)
        ]
        return sorted(inner, key=lambda name: (len(labels[self.values[name]].includes), self.sizes[name]))

    def shares_inside(self) -> dict[InnerAndOuter, float]:
        """For each two structures that overlap, the share of the first that lies in the second."""
        claims: dict[str, dict[str, int]] = defaultdict(dict)  # by winner, then loser
        for each in self.overlaps:
            claims[each.winner][each.loser] = each.voxel_count
        shared: dict[tuple[str, str], int] = defaultdict(int)
        for winner, losers in claims.items():
            # Two that lost to a third are taken to have lost the same voxels, as nested ones have.
            for pair in itertools.permutations([winner, *losers], 2):
                shared[pair] += min(losers[name] for name in pair if name != winner)
        direct = {(each.winner, each.loser) for each in self.overlaps}
        return {
            (self.values[inner], self.values[outer]): min(1, count / self.sizes[inner])
            for (inner, outer), count in shared.items()
            if {inner, outer} <= self.values.keys()
            and ((inner, outer) in direct or (outer, inner) in direct or count >= self.sizes[inner])
        }

    def could_show(self, inner: int, outer: int) -> bool:
        """Whether it holds the inner structure, and the outer one was looked for."""
        return inner in self.values.values() and (self.drawn_labels is None or outer in self.drawn_labels)


def nested_pairs(cases: Sequence[CaseOverlaps], holders: Mapping[int, int]) -> list[InnerAndOuter]:
    """The structures that lie inside another in every case that could show it.

    `holders` counts the project's cases that hold each label: a few cases do not speak for many.
    """
    shares = [case.shares_inside() for case in cases]
    means = {}
    for pair in {pair for each in shares for pair in each}:
        seen = [each.get(pair, 0) for case, each in zip(cases, shares, strict=True) if case.could_show(*pair)]
        holding = sum(pair[0] in case.values.values() for case in cases)
        if seen and min(seen) >= _LEAST_SHARE_INSIDE and 2 * holding >= holders.get(pair[0], 0):
            means[pair] = fmean(seen)
    # Two that lie inside each other are one thing drawn twice, unless one is clearly the smaller.
    return sorted(
        (inner, outer)
        for (inner, outer), mean in means.items()
        if mean >= max(_MEAN_SHARE_INSIDE, means.get((outer, inner), 0) + _CLEARLY_MORE)
    )


def keep_nested_regions(
    project: Project, labels: LabelBook, cases: Sequence[CaseOverlaps], priority: Sequence[str]
) -> None:
    """Makes a region of each structure that another lies inside, unless it was chosen to win over that."""
    if not any(case.overlaps for case in cases):
        return
    holders = Counter(value for case in project.cases() if case.mask for value in case.mask.voxels_by_label)
    order = [labels.value_of(name) for name in priority]
    labels.discard()
    for inner, outer in nested_pairs(cases, holders):
        if outer not in order or inner in order[: order.index(outer)]:
            labels.nest(outer, [inner])
    labels.save()


def settle_overlaps(
    project: Project, case: CaseOverlaps, labels: Mapping[int, Label], priority: Sequence[str]
) -> list[StructureOverlap]:
    """The overlaps in which a structure lost voxels. The case's warnings about the others are withdrawn."""
    lost = [each for each in case.overlaps if not case.is_nested(each.winner, each.loser, labels)]
    if len(lost) < len(case.overlaps):
        warnings = storable_warnings(overlap_warnings(lost, case.sizes, priority), case.proposed)

        def settled(now: Case) -> Case:
            kept = [each for each in now.warnings if each.code not in OVERLAP_CODES or each in warnings]
            return now.model_copy(update={"warnings": tuple(kept)})

        project.update_case(case.proposed.id, settled)
    return lost


def strays(case: CaseOverlaps, labels: Mapping[int, Label]) -> Iterator[Notice]:
    """A notice for each structure that lies mostly outside a region that includes it."""
    shares = case.shares_inside()
    for inner, outer in itertools.permutations(set(case.values.values()) & labels.keys(), 2):
        if inner in labels[outer].includes and shares.get((inner, outer), 0) < _LEAST_SHARE_INSIDE:
            yield Notice(
                "outside-region",
                f"'{labels[inner].name}' lies mostly outside '{labels[outer].name}', which includes it and "
                f"so gains those voxels. Check the mask, or remove the region with `segladder labels`.",
                case=case.proposed.id,
            )
