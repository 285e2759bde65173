"""Pairs predicted masks with reference masks by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.core import Notice, Progress, UserError
from engine.imaging import Source, find_sources, readable_formats_text, without_stray_pictures
from engine.importing import File, Found, Key, folder_role, key_of, parse_name, scans_and_masks

_PREDICTION_WORD = re.compile(r"(?<![a-z])pred(icted|ictions?|s)?(?![a-z])|_0000$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class MaskPair:
    """A predicted mask and its reference."""

    id: str
    predicted: Source
    truth: Source


@dataclass(frozen=True, slots=True)
class _MaskFile:
    """One mask, with the keys by which it may find its partner."""

    source: Source
    id: str
    case_key: Key  # the case alone, without its channel
    whole_key: Key  # its folders and its name, without the words for mask and prediction


def find_mask_pairs(predicted: Path, truth: Path, progress: Progress) -> tuple[list[MaskPair], list[Notice]]:
    """The pairs in two files or two folders, and the problems. A name that fits several masks gets none."""
    problems: list[Notice] = []
    predicted_masks, reference_masks = (_candidates(path, problems, progress) for path in (predicted, truth))
    if len(predicted_masks) == len(reference_masks) == 1 and not (predicted.is_dir() and truth.is_dir()):
        return [
            MaskPair(predicted_masks[0].id, predicted_masks[0].source, reference_masks[0].source)
        ], problems
    partners = _partners(predicted_masks, reference_masks, lambda each: each.whole_key)
    taken = set(partners.values())
    for one, other in _partners(predicted_masks, reference_masks, lambda each: each.case_key).items():
        if other not in taken:
            partners.setdefault(one, other)
    paired = {*partners, *partners.values()}
    for side, other_side in ((predicted_masks, truth), (reference_masks, predicted)):
        message = f"Not scored: no single mask in {other_side} has this name. Name partners alike."
        problems += [
            Notice("unpaired", message, str(each.source.path), each.id) for each in side if each not in paired
        ]
    is_ambiguous = len({each.id for each in partners}) < len(partners)
    pairs = [
        MaskPair(_relative_name(one.source, predicted) if is_ambiguous else one.id, one.source, other.source)
        for one, other in partners.items()
    ]
    return sorted(pairs, key=lambda pair: pair.id), problems


def _partners(
    first: Sequence[_MaskFile], second: Sequence[_MaskFile], key: Callable[[_MaskFile], Key]
) -> dict[_MaskFile, _MaskFile]:
    groups: dict[Key, tuple[list[_MaskFile], ...]] = defaultdict(lambda: ([], []))
    for side, candidates in enumerate((first, second)):
        for each in candidates:
            groups[key(each)][side].append(each)
    return {ones[0]: others[0] for ones, others in groups.values() if len(ones) == len(others) == 1}


def _candidates(path: Path, problems: list[Notice], progress: Progress) -> list[_MaskFile]:
    if not path.exists():
        raise UserError("does not exist. Check the name.", path=path)
    sources, unreadable = find_sources(path, progress)
    problems += unreadable
    others, masks = scans_and_masks(
        Found(each, path) for each in without_stray_pictures(sources) if each.role != "scan"
    )
    candidates = [_candidate(each, path) for each in masks]
    # A name need not say "mask"; but beside one that does, it is the scan.
    keys = {each.case_key for each in candidates}
    candidates += [each for file in others if (each := _candidate(file, path)).case_key not in keys]
    if not candidates:
        cause = unreadable[0] if unreadable else f"{path}: holds no mask."
        raise UserError(f"{cause} These formats are read: {readable_formats_text()}.")
    return candidates


def _candidate(file: File, root: Path) -> _MaskFile:
    source = file.source
    bare = _PREDICTION_WORD.sub("", source.name).strip("_-. ")
    name = parse_name(bare)
    inside = source.path.relative_to(root).parts[:-1] if source.path.is_relative_to(root) else ()
    folders = [part for part in inside if not folder_role(part)[0]]
    is_named_by_folder = folders and not re.search(r"\d", name.stem)
    case_id = folders[-1] if is_named_by_folder else name.stem or source.name
    shown_id = bare if bare and not (folders or name.says_mask) else case_id
    return _MaskFile(source, shown_id, key_of(case_id), key_of(" ".join([*folders, name.plain])))


def _relative_name(source: Source, root: Path) -> str:
    return source.path.relative_to(root).with_name(source.name).as_posix()
