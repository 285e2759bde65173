"""Decides whether a word in the name of a case's only mask file names its structure."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from engine.imaging import label_values
from engine.importing.binary_masks import WHITE
from engine.importing.case_masks import sampled_masks
from engine.importing.label_names import is_ignore_name, label_key
from engine.importing.proposal import Entry, ImportProposal
from engine.project import Label


def settle_lone_names(proposal: ImportProposal, labels: Iterable[Label]) -> None:
    """Drops such a name where the files are label maps, or where the proposal names their value."""
    masks = [entry for entry in proposal.entries if entry.role == "mask"]
    counts = Counter((entry.case_id, entry.reader) for entry in masks)
    by_name: dict[str, list[Entry]] = defaultdict(list)
    for entry in (entry for entry in masks if entry.name):
        by_name[label_key(entry.name)].append(entry)
    known = {label_key(name) for name in (*proposal.label_names.values(), *(label.name for label in labels))}
    for key, entries in by_name.items():
        if any(counts[each.case_id, each.reader] > 1 for each in entries):
            continue
        ignored = {value for value, name in proposal.label_names.items() if is_ignore_name(name)}
        held = [
            set(label_values(mask.volume.voxels)) - {*ignored, proposal.ignore_value}
            for mask in sampled_masks(entries)
        ]
        values = set[int]().union(*held)
        are_label_maps = any(len(each) > 1 for each in held) or len(values - {WHITE}) > 1
        is_overruled = len(by_name) == 1 and key not in known and not values.isdisjoint(proposal.label_names)
        if are_label_maps or is_overruled:
            for entry in entries:
                entry.name = ""
