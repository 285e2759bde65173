"""A DICOM tree: a study is a case, its series are channels, and a mask names the series it was drawn on."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from engine.imaging import Source
from engine.importing.deidentification import may_identify, shared_words, uid_digest
from engine.importing.file_names import MODALITY_BY_CHANNEL, described_channel, folder_role, is_visit, key_of
from engine.importing.layouts.files import Found, Group, folders_from, locate
from engine.importing.proposal import Entry
from engine.project import Case

_LOCALISER = re.compile(r"(?i)locali[sz]er|scout|survey|topogram|surview|3.?pl|dose.?report|screen.?save")
_AXIAL = re.compile(r"(?i)(?<![a-z])(ax|axi|axial|tra|trans|transverse)(?![a-z])")
_MEANINGLESS_FOLDER = re.compile(r"(?i)(se|st|sr|ser|series|im|pa|dir)[-_ ]?\d*|0+\d?|data")
_CHANNEL_BY_MODALITY = {modality: channel for channel, modality in MODALITY_BY_CHANNEL.items()}


def is_dicom(found: Found) -> bool:
    return bool(found.source.series_uid or found.source.study_uid or found.source.files)


def patient_in_header(source: Source) -> str:
    """Where anonymising has removed the patient, the series of one study are still one person's."""
    return source.patient_key or source.study_uid or ""


def dicom_cases(found: Sequence[Found], known: Sequence[Case]) -> list[Group]:
    """Groups DICOM series into cases.

    A series that is left out stays with its study's case, as an entry to ignore.
    """
    drawn_on = {each.source.referenced_series_uid for each in found if each.source.role == "mask"} - {None}
    roots = {each.source.path: each.root for each in found}
    studies: dict[object, list[Source]] = defaultdict(list)
    for source in (each.source for each in found if each.source.role != "mask"):
        studies[source.patient_key, source.study_uid or source.path].append(source)
    groups: list[Group] = []
    for series in studies.values():
        entries = [Entry(source, "scan", "", _channel(source)) for source in series]
        entries.sort(key=lambda entry: _preference(entry.source, drawn_on))
        patient = series[0].patient_key or ""
        groups += [Group("", scans, patient=patient) for scans in _cases(entries, drawn_on)]
        groups[-1].scans += [entry for entry in entries if entry.role == "ignore"]
    _name_and_place(groups, roots, known)
    return groups


def dicom_mask_entries(
    masks: Sequence[Source], groups: Sequence[Group], known: Sequence[Case]
) -> list[Entry]:
    """An entry for each SEG or RTSTRUCT, paired by its referenced series or else its frame of reference."""
    by_series = {case.series_digest: case.id for case in known if case.series_digest}
    by_frame: dict[object, set[str]] = defaultdict(set)
    for group in groups:
        for source in (entry.source for entry in group.scans if entry.role == "scan"):
            by_series[uid_digest(source.series_uid or "")] = group.id
            by_frame[source.patient_key, source.frame_of_reference_uid or source.study_uid].add(group.id)
    entries = []
    for mask in masks:
        beside = by_frame[mask.patient_key, mask.frame_of_reference_uid or mask.study_uid]
        case_id = by_series.get(uid_digest(mask.referenced_series_uid or "-"))
        case_id = case_id or (next(iter(beside)) if len(beside) == 1 else _code(mask))
        entries.append(Entry(mask, "mask", case_id, patient=mask.patient_key or ""))
    return entries


def _channel(source: Source) -> str:
    return _CHANNEL_BY_MODALITY.get(source.modality or "") or described_channel(source.description)


def _preference(source: Source, drawn_on: set[str | None]) -> tuple[bool, bool, int]:
    return source.series_uid not in drawn_on, not _AXIAL.search(source.description), -len(source.files)


def _cases(entries: Sequence[Entry], drawn_on: set[str | None]) -> Iterator[list[Entry]]:
    """One study's cases. Marks the series that it leaves out."""
    labelled = [entry for entry in entries if entry.source.series_uid in drawn_on]
    useful = [e for e in entries if e in labelled or not _LOCALISER.search(e.source.description)] or entries
    for entry in set(entries) - set(useful):
        _leave_out(entry, "it is a localiser or a report")
    if len(labelled) > 1 or len({entry.name for entry in useful} - {""}) <= 1:
        yield from ([entry] for entry in useful)
        return
    channels: dict[str, Entry] = {}
    for entry in useful:
        if not entry.name and entry not in labelled:
            _leave_out(entry, "its description names no known channel")
        elif channels.setdefault(entry.name, entry) is not entry:
            _leave_out(entry, f"the study's {entry.name} is '{channels[entry.name].source.description}'")
    yield list(channels.values())


def _leave_out(entry: Entry, cause: str) -> None:
    entry.role = "ignore"
    entry.reason = (
        f"Series '{entry.source.description}' was not used: {cause}. "
        "To use it, give it a case and a channel in the import window."
    )


def _name_and_place(groups: Sequence[Group], roots: Mapping[Path, Path], known: Sequence[Case]) -> None:
    folders = {group: _folders(group, roots[group.scans[0].source.path]) for group in groups}
    cases_below = Counter(folder for own in folders.values() for folder in own)
    folders = {group: [f for f in own if cases_below[f] == 1] for group, own in folders.items()}
    namesakes = Counter(name for own in folders.values() for name in {_name(folder) for folder in own})
    known_ids: dict[str, list[str]] = defaultdict(list)  # one series may hold several stacks
    for case in reversed(known):
        known_ids[case.series_digest].append(case.id)
    taken = {case.id.casefold() for case in known}
    names_by_patient: dict[str, list[str]] = defaultdict(list)
    for group, own in folders.items():
        source = group.scans[0].source
        names_by_patient[patient_in_header(source) or str(source.path)] += map(_name, own)
    for case in known:
        names_by_patient[case.patient].append(case.id)
    cohort_words = shared_words(names_by_patient.values())
    for group, own in folders.items():
        source = group.scans[0].source
        names = [source.name if folder == source.path else _name(folder) for folder in own]
        group.places = {locate(folder, roots[source.path])[0] for folder in own}
        root = roots[source.path]
        group.folders = folders_from(root, locate(source.path, root)[0])
        group.keys = {key_of(name) for name in names if not _is_meaningless(name)}
        # The pictures of one series share its digest, so each must find its own id again.
        its_own = known_ids[uid_digest(source.series_uid or "-")] if source.is_picture else []
        unique = [n for n in names if namesakes[n] <= 1 and (n.casefold() not in taken or n in its_own)]
        name = next((name for name in unique if not _is_meaningless(name)), unique[0] if unique else "")
        earlier = (known_ids[uid_digest(e.source.series_uid or "-")] for e in group.scans if e.role == "scan")
        if not source.is_picture and (ids := next(filter(None, earlier), None)):
            group.id = ids.pop()
        else:
            group.id = name if name and not may_identify(name, source, cohort_words) else _code(source)


def _folders(group: Group, root: Path) -> list[Path]:
    """A case's folders, from the one that holds all its series up to the one that the user chose."""
    common = Path(os.path.commonpath([entry.source.path for entry in group.scans if entry.role == "scan"]))
    return [common, *(folder for folder in common.parents if folder.is_relative_to(root))]


def _name(folder: Path) -> str:
    return folder.stem if folder.suffix.lower() == ".zip" else folder.name


def _is_meaningless(name: str) -> bool:
    return bool(
        folder_role(name)[0]
        or is_visit(name)
        or described_channel(name)
        or _MEANINGLESS_FOLDER.fullmatch(name)
    )


def _code(source: Source) -> str:
    key = f"{source.series_uid}/{source.name}" if source.is_picture else source.series_uid
    return f"case-{uid_digest(key or str(source.path))[:8]}"
