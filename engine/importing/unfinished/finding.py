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
from engine.project import CachedRecord, Case, Label, Snapshot, is_unapproved_draft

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
    store, ignore_value = snapshot.store, snapshot.ignore_value
    masked = [case for case in snapshot.included if case.mask]
    suspects = [case for case in masked if case.state != "approved"]
    names = {label.value: label.name for label in snapshot.labels}
    absences = _absences(snapshot.labels, masked)

    @lru_cache(2 * _MOST_EXAMPLES)
    def coarse(case_id: str) -> CoarseCase:
        case = snapshot.cases[case_id]
        return CoarseCase.of(store.load_scan(case), store.load_mask(case))

    @cache
    def detector(absence: _Absence) -> StructureDetector | None:
        examples = [coarse(case_id) for case_id in absence.examples]
        return StructureDetector.learn(examples, absence.label.values, absence.landmarks)

    known, skipped, shown, notices = _Verdicts.load(store), {}, {}, []
    for done, case in enumerate(suspects):
        progress(done, len(suspects), f"Checking the mask of {case.id}")
        with suppress(UserError):  # whoever needs a damaged file says so
            if (gaps := known.skipped.get(key := _key([case]))) is None:
                gaps = find_skipped_slices(
                    store.load_mask(case), partial(store.load_scan, case), ignore_value
                )
            skipped[key] = gaps
            if gaps:
                notices.append(_skip_notice(case, gaps, names))
            for absence in absences(case):
                examples = map(snapshot.case, absence.examples)
                if (seen := known.shown.get(key := _key([case, *examples], absence.label.values))) is None:
                    learnt = detector(absence)
                    seen = learnt is not None and learnt.finds_it_in(coarse(case.id), ignore_value)
                shown[key] = seen
                if seen:
                    notices.append(_absence_notice(case, absence, len(masked)))
    if (skipped, shown) != (known.skipped, known.shown):
        _Verdicts(skipped=skipped, shown=shown).save(store)
    return notices


def _absences(labels: Sequence[Label], masked: Sequence[Case]) -> Callable[[Case], Iterator[_Absence]]:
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
            and not (is_unapproved_draft(case) or case.state == "flagged")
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
