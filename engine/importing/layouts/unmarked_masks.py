"""Masks whose names do not say so, such as `case7_pred` or `rater1/case7`, known by their voxels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import UserError, counted
from engine.imaging import Source, holds_labels, read_scan
from engine.importing.channels import is_numbered
from engine.importing.file_names import folder_channel, key_of, name_key
from engine.importing.layouts.files import File
from engine.importing.proposal import Entry, ImportProposal, Interpretation, id_key

_FILES_SAMPLED = 3
_MOST_KINDS = 200
_FEW = 8
_WHITE = 255
_BY_A_MODEL = re.compile(r"pred(icted|ictions?|s)?|auto(matic)?|ai|outputs?|prior|prob(ability|s)?|infer\w*")


def find_unmarked_masks(
    scans: Sequence[File], channels: Sequence[str], has_other_scans: bool
) -> dict[File, str]:
    """The supposed scans that are masks, each with the word or folder that sets it apart.

    Files that end in one word, or lie in folders of one name, are of a kind, and a few of each kind are read.
    """
    expected = {name_key(name) for name in channels}
    last_words = {scan: scan.name.words[-1] for scan in scans if scan.name.words}
    doubtful = [
        s for s, word in last_words.items() if not folder_channel(word) and name_key(word) not in expected
    ]
    by_folder = _by_folder(scan for scan in doubtful if scan.folder_role != "scan")
    kinds = [
        *_kinds_by_word(doubtful),
        *(each for each in by_folder.items() if len(each[1]) >= len(scans) / 20),
    ]
    verdicts: dict[File, bool | None] = {}
    masks: dict[File, str] = {}
    for word, kind in kinds:
        files = [file for file in kind if file not in masks]
        if files and (has_other_scans or len(files) < len(scans)) and _are_masks(files, verdicts):
            masks |= dict.fromkeys(files, word)
    return masks if has_other_scans or len(masks) < len(scans) else {}


def _kinds_by_word(scans: Sequence[File]) -> Iterator[tuple[str, list[File]]]:
    """The files that end in each word. Where a few folders hold them, each folder's are a kind."""
    by_word: dict[str, list[File]] = defaultdict(list)
    for scan in scans:
        # The last letters of a code such as A5TP are no word.
        if words := [
            w for w in key_of(scan.name.whole) if w.isalpha() and (len(w) > 2 or w in scan.name.words)
        ]:
            by_word[words[-1]].append(scan)
    fewest = 1 if sum(len(files) == 1 for files in by_word.values()) <= _FEW else 2
    for word, files in sorted(by_word.items(), key=lambda kind: -len(kind[1]))[:_MOST_KINDS]:
        by_folder = _by_folder(files)
        if 1 < len(by_folder) <= _FEW:
            # Every folder of a cohort may hold the word, as in images/case7 and unet/case7.
            are_namesakes = len({file.name.whole for file in files}) < len(files)
            names_cases = any(map(str.isdigit, files[0].name.whole))
            yield from (
                (name if are_namesakes and names_cases else word, own) for name, own in by_folder.items()
            )
        elif len(files) >= fewest:
            yield word, files


def _by_folder(files: Iterable[File]) -> dict[str, list[File]]:
    by_folder: dict[str, list[File]] = defaultdict(list)
    for file in files:
        by_folder[re.sub(r"\d+$", "", file.parent.name)].append(file)
    return by_folder


def named_for_a_model(entries: Sequence[Entry]) -> dict[Source, str]:
    """The masks that would be a structure such as `pred`, each with that word."""
    masks = (entry for entry in entries if entry.role == "mask")
    return {mask.source: mask.name for mask in masks if _BY_A_MODEL.fullmatch(mask.name.casefold())}


def ask_of_unmarked_masks(proposal: ImportProposal, words: dict[Source, str]) -> None:
    """Asks what each kind of unmarked mask is, unless it can only be a structure or a reader's mask."""
    doubtful: dict[str, list[Entry]] = defaultdict(list)
    for case in proposal.cases()[0]:
        has_whole_mask = any(not mask.name and mask.source not in words for mask in case.masks)
        has_scan = bool(case.scans) or id_key(case.id) in proposal.known_ids
        for mask in (mask for mask in case.masks if mask.source in words and has_scan):
            word = words[mask.source]
            if _BY_A_MODEL.fullmatch(word.casefold()) or (has_whole_mask and not mask.reader):
                doubtful[word].append(mask)
    for word, entries in doubtful.items():
        _ask(proposal, word, entries)


def ask_of_numbered_channels(proposal: ImportProposal, numbered: Sequence[Entry]) -> None:
    """Asks of each channel that is known only by its number and holds masks, as `case7_0001` may."""
    for name in sorted({entry.name for entry in numbered if is_numbered(entry.name)})[1:]:
        entries = [entry for entry in numbered if entry.name == name]
        if all(_is_mask(entry.source) for entry in entries[:_FILES_SAMPLED]):
            _ask(proposal, name, entries)


def _ask(proposal: ImportProposal, word: str, entries: Sequence[Entry]) -> None:
    def answer(text: str, role: str, reader: str = "") -> Interpretation:
        changes = {
            e: {"role": role, "name": "" if reader else e.name or word, "reader": reader} for e in entries
        }
        return Interpretation(text, changes)

    files = entries[0].source.path.name + (
        f" and {counted(len(entries) - 1, 'more file')}" if entries[1:] else ""
    )
    proposal.ask(
        "unmarked-mask",
        f"What is '{word}' ({files})? It looks like a mask, but nothing says that it is the case's own.",
        "role",
        answer("Leave it out.", "ignore"),
        answer(f"It is a mask of the structure '{word}'.", "mask"),
        answer("It is another reader's mask of the case.", "mask", word),
        answer("It is an input channel, which every new scan will have too.", "scan"),
    )


def _are_masks(files: Sequence[File], verdicts: dict[File, bool | None]) -> bool:
    """Whether a sample of the files holds masks. Several blank ones are a rare structure's."""
    places = np.linspace(0, len(files) - 1, min(len(files), _FILES_SAMPLED)).astype(int).tolist()
    sample = [files[place] for place in places]
    for file in sample:
        if file not in verdicts:
            verdicts[file] = _is_mask(file.source)
        if verdicts[file] is False:
            return False
    return len(sample) > 1 or bool(verdicts[sample[0]])


def _is_mask(source: Source) -> bool | None:
    """None for a blank file."""
    try:
        voxels = read_scan(source).volumes[0].voxels
    except UserError:
        return False
    if not voxels.any():
        return None
    return bool(
        0 <= voxels.min() < voxels.max() <= _WHITE and (holds_labels(voxels) or _is_on_or_off(voxels))
    )


def _is_on_or_off(voxels: NDArray[Any]) -> bool:
    """Whether nearly all values are at either end, as in a probability map or a mask saved as JPEG."""
    highest = float(voxels.max())
    on, off = np.mean(voxels > 0.9 * highest), np.mean(voxels < 0.1 * highest)
    return bool(off > 0.2 and on > (1 - off) / 2)
