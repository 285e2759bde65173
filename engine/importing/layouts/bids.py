"""BIDS: a case is a subject's session, and its masks are among the derivatives."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from engine.imaging import Source, file_exists
from engine.importing.file_names import parse_name
from engine.importing.layouts.files import Found, leave_out
from engine.importing.layouts.named_masks import leave_out_brain_mask
from engine.importing.layouts.spaces import templates_of
from engine.importing.proposal import Entry

_SUBJECT = re.compile(r"(sub-[A-Za-z0-9]+)(_ses-[A-Za-z0-9]+)?_")
_NOT_ANATOMICAL = {"func", "fmap", "perf", "dwi"}
_CASE_ENTITIES = ("ses", "split", "chunk", "sample")
# These tell apart several scans of one kind, and a mask may repeat them to say which it was drawn on.
_SCAN_ENTITIES = ("acq", "run", "rec", "dir", "echo")


def is_bids(found: Found) -> bool:
    match = _SUBJECT.match(found.source.name)
    return match is not None and match[1] in found.source.path.parts[-4:-1]


def is_derived(found: Found) -> bool:
    return "derivatives" in found.source.path.parts[len(found.root.parts) :]


def bids_entries(found: Sequence[Found], unmarked_masks: Collection[Source]) -> list[Entry]:
    """An entry for each BIDS file. Derived and non-anatomical scans are ignored if the case has others."""
    by_case: dict[str, list[Entry]] = defaultdict(list)
    derived = set()
    for each in found:
        source, entities = each.source, _entities(each.source)
        subject, suffix = source.name.split("_")[0], parse_name(source.name.split("_")[-1])
        case_id = "_".join(
            [subject, *(f"{key}-{entities[key]}" for key in _CASE_ENTITIES if key in entities)]
        )
        entry = Entry(source, "scan", case_id, patient=subject)
        says_mask = parse_name(source.name).says_mask or suffix.ends_in_structure
        if source.role == "mask" or says_mask or source in unmarked_masks:
            entry.role = "mask"
            entry.name = entities.get("label") or entities.get("desc") or suffix.rest
        else:
            entry.name = suffix.channel or suffix.whole
            entry.name = "T1c" if entry.name == "T1" and "ce" in entities else entry.name
            if is_derived(each):
                derived.add(entry)
        by_case[case_id].append(entry)
    for entries in by_case.values():
        leave_out_brain_mask([entry for entry in entries if entry.role == "mask"])
        masks = [entry for entry in entries if entry.role == "mask"]
        _choose_scans([entry for entry in entries if entry.role == "scan"], masks, derived)
        if (
            len(masks) == 1
            and "label" not in _entities(masks[0].source)
            and masks[0].source not in unmarked_masks
        ):
            masks[0].name = ""
    return [entry for entries in by_case.values() for entry in entries]


def _entities(source: Source) -> dict[str, str]:
    return dict(part.partition("-")[::2] for part in source.name.split("_")[1:])


def _choose_scans(scans: Sequence[Entry], masks: Sequence[Entry], derived: set[Entry]) -> None:
    """Leaves out the scans that a case is better off without, as long as one remains."""
    if masks and (spaces := frozenset.intersection(*(templates_of(mask.source) for mask in masks))):
        native = {scan for scan in scans if not spaces & templates_of(scan.source)}
        scans = _without(scans, native, f"the masks are in {min(spaces)} space, and it is not")
    scans = _without(scans, derived, "it is derived, and the case has raw scans")
    # Stroke lesions are drawn on the trace and ADC maps, which lie in dwi/ too. Raw diffusion has a .bval.
    maps = {
        scan for scan in scans if scan.name in ("ADC", "DWI") and masks and not _has_b_values(scan.source)
    }
    other = {scan for scan in scans if scan.source.path.parent.name in _NOT_ANATOMICAL} - maps
    scans = _without(scans, other, "it is not an anatomical scan")
    named = {
        (key, own[key])
        for own in (_entities(m.source) for m in masks)
        for key in _SCAN_ENTITIES
        if key in own
    }
    for channel in {scan.name for scan in scans}:
        alike = [scan for scan in scans if scan.name == channel]
        unnamed = {scan for scan in alike if not named <= _entities(scan.source).items()}
        _without(alike, unnamed, f"the mask was drawn on another {channel} scan of this session")


def _has_b_values(source: Source) -> bool:
    return file_exists(source.path.with_name(f"{source.name}.bval"))


def _without(scans: Sequence[Entry], lesser: set[Entry], cause: str) -> Sequence[Entry]:
    if lesser.issuperset(scans):
        return scans
    for entry in scans:
        if entry in lesser:
            leave_out(entry, cause)
    return [entry for entry in scans if entry not in lesser]
