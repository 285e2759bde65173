"""The cases of a snapshot whose masks look unfinished."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import NamedTuple

from engine.core import Notice, Progress, UserError, counted, no_progress
from engine.editing import PLANE_NAMES
from engine.importing.unfinished.skipped_slices import SkippedSlices, find_skipped_slices
from engine.importing.unfinished.structure_detector import FEWEST_EXAMPLES, CoarseCase, StructureDetector
from engine.project import CachedRecord, Case, Label, Snapshot, why_unusable

SKIPPED_SLICES = "skipped-slices"
UNDRAWN_STRUCTURE = "undrawn-structure"

_MOST_EXAMPLES = 16
_MOST_LANDMARKS = 3


class _Verdicts(CachedRecord):
    """What was found in each mask, by a hash of the scans and masks that went into the finding."""

    file_name = "unfinished-masks.json"

    skipped: dict[str, list[SkippedSlices]] = {}  # noqa: RUF012
    shown: dict[str, bool] = {}  # noqa: RUF012


class _Absence(NamedTuple):
    """A structure that a mask lacks, and the cases from which to learn what it looks like."""

    label: Label
    holder_count: int
    examples: tuple[str, ...]
    landmarks: tuple[int, ...]


def find_unfinished_masks(snapshot: Snapshot, progress: Progress = no_progress) -> list[Notice]:
    """A notice for each mask that skips slices, and for each structure that a scan shows but its mask lacks.

    Approved and excluded cases are passed over, as is whatever was declared not drawn. Only masks that have
    changed since the last call are read.
    """
    known = _Verdicts.load(snapshot.store)
    verdicts = _Verdicts(skipped={}, shown={})
    skipping = list(_skipping_slices(snapshot, known, verdicts, progress))
    lacking = list(_lacking_structures(snapshot, {each.case for each in skipping}, known, verdicts, progress))
    if (verdicts.skipped, verdicts.shown) != (known.skipped, known.shown):
        verdicts.save(snapshot.store)
    return sorted([*skipping, *lacking], key=lambda notice: notice.case)


def _suspects(snapshot: Snapshot, progress: Progress, activity: str) -> Iterator[Case]:
    suspects = [case for case in snapshot.included if case.mask and case.state != "approved"]
    for done, case in enumerate(suspects):
        progress(done, len(suspects), f"{activity} in {case.id}")
        yield case


def _skipping_slices(
    snapshot: Snapshot, known: _Verdicts, verdicts: _Verdicts, progress: Progress
) -> Iterator[Notice]:
    """The masks that skip slices. Each verdict, `known` or new, goes into `verdicts`."""
    store, names = snapshot.store, {label.value: label.name for label in snapshot.labels}
    for case in _suspects(snapshot, progress, "Looking for skipped slices"):
        with suppress(UserError):  # whoever needs a damaged file says so
            if (gaps := known.skipped.get(key := _key([case]))) is None:
                load_scan = partial(store.load_scan, case)
                gaps = find_skipped_slices(store.load_mask(case), load_scan, snapshot.ignore_value)
            verdicts.skipped[key] = gaps
            if gaps:
                yield _skip_notice(case, gaps, names)


def _lacking_structures(
    snapshot: Snapshot, skipping: set[str], known: _Verdicts, verdicts: _Verdicts, progress: Progress
) -> Iterator[Notice]:
    """The structures that a scan shows and its mask lacks. A mask that is `skipping` slices is no example."""
    store, masked = snapshot.store, [case for case in snapshot.included if case.mask]
    absences = _absences(snapshot.labels, masked, skipping)

    @lru_cache(2 * _MOST_EXAMPLES)
    def coarse(case_id: str) -> CoarseCase:
        case = snapshot.cases[case_id]
        return CoarseCase.of(store.load_scan(case), store.load_mask(case), snapshot.ignore_value)

    @cache
    def detector(absence: _Absence) -> StructureDetector | None:
        examples = [coarse(case_id) for case_id in absence.examples]
        return StructureDetector.learn(examples, absence.label.values, absence.landmarks)

    for case in _suspects(snapshot, progress, "Looking for undrawn structures"):
        for absence in absences(case):
            with suppress(UserError):
                key = _key([case, *map(snapshot.case, absence.examples)], absence.label.values)
                if (seen := known.shown.get(key)) is None:
                    learnt = detector(absence)
                    seen = learnt is not None and learnt.finds_it_in(coarse(case.id))
                verdicts.shown[key] = seen
                if seen:
                    yield _absence_notice(case, absence, len(masked))


def _absences(
    labels: Sequence[Label], masked: Sequence[Case], skipping: set[str]
) -> Callable[[Case], Iterator[_Absence]]:
    """Gives a function that lists what a case lacks, undeclared, of the structures that others hold."""
    holders: dict[int, list[Case]] = defaultdict(list)
    # In the order of a hash, so that a growing cohort mostly keeps its examples, and so its cached verdicts.
    for case in sorted(masked, key=lambda case: case.scan_digest):
        for value in _held(case):
            holders[value].append(case)
    commonest_first = sorted(holders, key=lambda value: (-len(holders[value]), value))

    @cache
    def absence(label: Label, channels: tuple[str, ...], landmarks: tuple[int, ...]) -> _Absence | None:
        examples = [
            case.id
            for case in holders[label.value]
            if case.channel_names == channels
            and _held(case).issuperset(landmarks)
            and not (why_unusable(case) or case.id in skipping)
        ]
        if len(examples) >= FEWEST_EXAMPLES:
            return _Absence(label, len(holders[label.value]), tuple(examples[:_MOST_EXAMPLES]), landmarks)
        return absence(label, channels, landmarks[:-1]) if landmarks else None

    def absences(case: Case) -> Iterator[_Absence]:
        held, unknown = _held(case), case.unknown_labels(labels)
        landmarks = tuple(value for value in commonest_first if value in held)[:_MOST_LANDMARKS]
        for label in labels:
            lacks_it = held.isdisjoint(label.values) and label.value not in unknown
            if lacks_it and (found := absence(label, case.channel_names, landmarks)):
                yield found

    return absences


def _held(case: Case) -> set[int]:
    return set(case.mask.voxels_by_label) if case.mask else set()


def _key(cases: Sequence[Case], label_values: Sequence[int] = ()) -> str:
    inputs = [(case.channel_digests, case.mask and case.mask.digest) for case in cases]
    return hashlib.sha256(repr((inputs, label_values)).encode()).hexdigest()[:24]


def _skip_notice(case: Case, gaps: Sequence[SkippedSlices], names: dict[int, str]) -> Notice:
    worst = max(gaps, key=lambda gap: gap.slice_count)
    slices = counted(
        worst.slice_count, f"{PLANE_NAMES[worst.axis]} slice" if case.grid.sides_known else "slice"
    )
    return Notice(
        SKIPPED_SLICES,
        f"Its mask skips {slices} where the scan still shows '{names.get(worst.label, worst.label)}'. "
        "Finish it, mark its empty slices as not drawn, or approve it.",
        case=case.id,
    )


def _absence_notice(case: Case, absence: _Absence, mask_count: int) -> Notice:
    return Notice(
        UNDRAWN_STRUCTURE,
        f"Its mask lacks '{absence.label.name}', though the scan looks there as it does in the "
        f"{absence.holder_count:,} of {mask_count:,} cases that have it. "
        "Draw it, mark it as not drawn, or approve the mask.",
        case=case.id,
    )
