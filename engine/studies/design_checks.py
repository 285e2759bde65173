"""What is weak about a study's cases and split, for its user to know before it trains."""

from collections.abc import Collection, Iterator, Sequence

from engine.core import Notice, counted
from engine.curves import FEW_PATIENTS
from engine.project import PREPROCESSING_FAILED, Snapshot, is_unapproved_draft
from engine.studies.records import StudyRecord
from engine.studies.study import Study
from engine.weights import FEATURE_WEIGHTS, missing_weights_notice

_FEW_CASES_WITH_LABEL = 5


def design_warnings(study: Study, snapshot: Snapshot) -> Iterator[Notice]:
    """What is weak about a study's cases and split. The snapshot must hold all of them."""
    record, split = study.record, study.record.split
    yield from left_out_notices(snapshot, record)
    if record.pretrained_untried == "no-weights":
        yield missing_weights_notice(FEATURE_WEIGHTS)
    if (patients := record.patient_count(split.scored)) < FEW_PATIENTS:
        yield Notice(
            "few-test-patients",
            f"With only {counted(patients, 'test patient')}, every score will be uncertain.",
        )
    for label in record.labels:
        in_pool, in_test = (
            sum(snapshot.cases[case].versions[-1].voxels_of(label) > 0 for case in cases)
            for cases in (split.pool, split.scored)
        )
        if not in_test:
            yield Notice(
                "untested-label", f"No test case has {label.name}, so its accuracy cannot be measured."
            )
        elif in_pool < min(_FEW_CASES_WITH_LABEL, len(split.pool)):
            text = f"{label.name} is in only {counted(in_pool, 'training case')}; small sizes may hold none."
            yield Notice("rare-label", text)


def left_out_notices(snapshot: Snapshot, record: StudyRecord) -> Iterator[Notice]:
    """The labelled cases that a study cannot take, and why."""
    yield from missing_channel_notices(snapshot, record.channels, record.request.approved_only)
    outside = [case for case in snapshot.included if case.mask and case.id not in record.cases]
    failed = {case.id for case in outside if case.failed_preprocessing}
    if failed and record.plan.preprocessing.brain:
        yield Notice(PREPROCESSING_FAILED, preprocessing_failures_text(failed))
        outside = [case for case in outside if case.id not in failed]
    if flagged := sum(case.state == "flagged" for case in outside):
        yield Notice("flagged-masks", f"Left out until approved: {counted(flagged, 'flagged mask')}.")
    if drafts := sum(is_unapproved_draft(case) and case.state != "flagged" for case in outside):
        text = f"Left out until approved: {counted(drafts, 'mask')} that a model or a click began."
        yield Notice("unapproved-drafts", text)


def missing_channel_notices(
    snapshot: Snapshot, channels: Sequence[str], approved_only: bool = False
) -> Iterator[Notice]:
    """A notice that counts the labelled cases that lack one of these channels, if there are any."""
    if lacking := len(snapshot.labelled((), approved_only)) - len(snapshot.labelled(channels, approved_only)):
        text = f"Left out for lack of a channel ({', '.join(channels)}): {counted(lacking, 'labelled case')}."
        yield Notice("missing-channel", text)


def preprocessing_failures_text(case_ids: Collection[str]) -> str:
    return (
        f"Left out, because registration or skull stripping failed: {', '.join(sorted(case_ids))}. "
        "The Cases screen and `segladder cases --json` say why."
    )
