"""Names a study's runs and prepared arrays by what goes into them, so that a stale one is never found."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from engine.studies.prepared import PreparedCase
from engine.studies.records import StudyRecord
from engine.studies.runs import Run
from engine.studies.subsets import Subset
from engine.studies.unlabelled import unlabelled_scans


def named_run(record: StudyRecord, folder: Path, subset: Subset, steps: int) -> Run:
    """A run on these cases, with a seed and a folder that follow from what goes into it."""
    size, repeat = len(subset.train), subset.repeat
    start = record.plan.network.encoder and record.start
    unlabelled = unlabelled_scans(record, subset)
    scans = [(case, record.scan(case).scan_digest) for case in unlabelled]
    key = _trained_key(
        record, [*subset.train, *record.split.validation], steps, *filter(None, (start, scans))
    )
    # Two runs of one size and repeat may draw the same cases, and must not share a folder or a seed.
    part = [each for each in (subset.fold, subset.left_out_site) if each]
    key = content_key(record, [], key, *part) if part else key
    return Run(
        size=size,
        repeat=repeat,
        steps=steps,
        seed=int(content_key(record, [], record.seed, repeat, size, *part)[:8], 16),
        train_cases=tuple(subset.train),
        test_cases=tuple(subset.test),
        folder=folder / "runs" / f"size{size}-repeat{repeat}-{key}",
        scoring_key=content_key(record, subset.test),
        fold=subset.fold,
        left_out_site=subset.left_out_site,
        unlabelled_cases=unlabelled,
    )


def prepared_case(record: StudyRecord, folder: Path, case_id: str) -> PreparedCase:
    """Where a case's preprocessed arrays lie, whether or not they are written. Both starts share them."""
    if case_id not in record.cases:
        key = _trained_key(record, [], case_id, record.unlabelled[case_id].scan_digest)
        return PreparedCase(folder / "prepared" / key)
    pinned, values = record.cases[case_id], record.label_values
    return PreparedCase(
        folder / "prepared" / _trained_key(record, [case_id]),
        pinned.has_unknown_voxels,
        tuple(values.index(value) + 1 for value in pinned.undrawn_labels),
    )


def _trained_key(record: StudyRecord, cases: Sequence[str], *settings: object) -> str:
    """A name for what the training code makes from these cases. Revision 0 is left out of it."""
    revision = record.training_revision
    return (
        content_key(record, cases, *settings, revision) if revision else content_key(record, cases, *settings)
    )


def content_key(record: StudyRecord, cases: Sequence[str], *settings: object) -> str:
    """A name that changes with these cases' pinned scans and masks, and with the settings."""
    pinned = record.cases
    pins = [
        (case, pinned[case].mask_digest + pinned[case].scan_digest, *pinned[case].undrawn_labels)
        for case in cases
    ]
    return hashlib.sha256(json.dumps([pins, settings]).encode()).hexdigest()[:16]
