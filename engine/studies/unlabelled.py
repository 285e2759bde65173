"""The scans that a run learns from without their masks. None is of a patient whom the run is scored on."""

from itertools import chain, islice

from engine.project import Snapshot, is_excluded, why_unusable
from engine.studies.records import PinnedScan, StudyRecord
from engine.studies.split import apart_from, training_order
from engine.studies.subsets import Subset


def pin_unlabelled(record: StudyRecord, snapshot: Snapshot, most: int) -> dict[str, PinnedScan]:
    """A random draw of the project's scans that await a mask, or the approval of a draft."""
    if record.plan.preprocessing.brain:
        return {}  # registration may fail on them, and only labelled cases are screened for that
    kinds = {snapshot.cases[case].grid.is_picture for case in record.split.pool if case in snapshot.cases}
    waiting = [
        case.id
        for case in snapshot.included
        if why_unusable(case) and case.state != "flagged" and case.id not in record.cases
        if not case.missing_channels(record.channels) and case.grid.is_picture in kinds
    ]
    held_out = [
        case for case in (*record.split.every_test_case, *record.split.validation) if case in snapshot.cases
    ]
    order = training_order(
        apart_from(held_out, waiting, snapshot.groups), snapshot.groups, record.seed, "unlabelled"
    )
    return {case: PinnedScan.of(snapshot, snapshot.cases[case]) for case in order[:most]}


def still_unlabelled(record: StudyRecord, snapshot: Snapshot) -> dict[str, PinnedScan]:
    """The study's unlabelled scans that may still be used, with today's patient groups and sites."""
    return {
        case: PinnedScan.of(snapshot, present)
        for case, pinned in record.unlabelled.items()
        if (present := snapshot.cases.get(case)) and pinned.is_held_by(present) and not is_excluded(present)
    }


def unlabelled_scans(record: StudyRecord, subset: Subset) -> tuple[str, ...]:
    """A run's unlabelled scans: the rest of the pool, as before anyone had drawn it, and then the project's.

    What a refresh adds is not among them, or it would outdate every run.
    """
    settings, split = record.plan.self_training, record.split
    if settings is None or not subset.repeat or record.trained_by:
        return ()
    trained, added = set(subset.train), set[str]().union(*split.additions)
    held_out = {record.scan(case).group for case in (*subset.test, *split.test, *split.validation)}
    # A scan whose site is unknown may be from the one that is left out.
    avoided_sites = (subset.left_out_site, "") if subset.left_out_site else ()
    pool = (
        case
        for case in record.orders[subset.repeat - 1]
        if case not in added and case not in record.unlabelled
    )
    allowed = (
        case
        for case in chain(pool, record.unlabelled)
        if case not in trained
        and record.scan(case).group not in held_out
        and record.scan(case).site not in avoided_sites
    )
    scans = tuple(islice(allowed, settings.most_scans))
    return scans[: settings.scans_for(len(subset.train), len(scans))]
