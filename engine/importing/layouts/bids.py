"""BIDS: a case is a subject's session, and its masks are among the derivatives."""

import re
from collections import defaultdict
from collections.abc import Sequence

from engine.importing.file_names import parse_name
from engine.importing.layouts.files import Found
from engine.importing.layouts.named_masks import keep_one_reading
from engine.importing.proposal import Entry

_SUBJECT = re.compile(r"(sub-[A-Za-z0-9]+)(_ses-[A-Za-z0-9]+)?_")
_NOT_ANATOMICAL = {"func", "fmap", "perf", "dwi"}


def is_bids(found: Found) -> bool:
    match = _SUBJECT.match(found.source.name)
    return match is not None and match[1] in found.source.path.parts[-4:-1]


def bids_entries(found: Sequence[Found]) -> list[Entry]:
    """An entry for each BIDS file. Derived and non-anatomical scans are ignored if the case has others."""
    by_case: dict[str, list[Entry]] = defaultdict(list)
    derived = set()
    for each in found:
        source = each.source
        subject, *parts = source.name.split("_")
        entities = dict(part.partition("-")[::2] for part in parts)
        case_id = f"{subject}_ses-{entities['ses']}" if "ses" in entities else subject
        entry = Entry(source, "scan", case_id, patient=subject)
        if source.role == "mask" or parse_name(source.name).says_mask:
            entry.role = "mask"
            entry.name = entities.get("label") or entities.get("desc") or parse_name(parts[-1]).rest
        else:
            entry.name = parse_name(parts[-1]).channel or parts[-1]
            entry.name = "T1c" if entry.name == "T1" and "ce" in entities else entry.name
            if "derivatives" in source.path.parts[len(each.root.parts) :]:
                derived.add(entry)
        by_case[case_id].append(entry)
    for entries in by_case.values():
        _prefer(
            [e for e in entries if e.role == "scan"], derived, "it is derived, and the case has raw scans"
        )
        scans = [entry for entry in entries if entry.role == "scan"]
        other = {entry for entry in scans if entry.source.path.parent.name in _NOT_ANATOMICAL}
        _prefer(scans, other, "it is not an anatomical scan")
        keep_one_reading([entry for entry in entries if entry.role == "mask"])
    return [entry for entries in by_case.values() for entry in entries]


def _prefer(scans: Sequence[Entry], lesser: set[Entry], cause: str) -> None:
    if not lesser.issuperset(scans):
        for entry in lesser.intersection(scans):
            entry.role = "ignore"
            entry.reason = f"Not used: {cause}. To use it, change its role in the import window."
