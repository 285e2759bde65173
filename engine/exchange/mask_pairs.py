"""Pairs predicted masks with true ones by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.errors import Problem, UserError
from engine.exchange.layouts.files import File, Found, scans_and_masks
from engine.exchange.words import Key, folder_role, key_of, parse_name
from engine.imaging.sources import Source, find_sources
from engine.progress import Progress

_PREDICTION_WORD = re.compile(r"(?<![a-z])pred(icted|ictions?|s)?(?![a-z])|_0000$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class MaskPair:
    id: str
    predicted: Source
    truth: Source


@dataclass(frozen=True, slots=True)
class _Candidate:
    source: Source
    id: str
    case_key: Key  # the case alone, without its channel
    whole_key: Key  # its folders and its name, without the words for mask and prediction


def find_mask_pairs(predicted: Path, truth: Path, progress: Progress) -> tuple[list[MaskPair], list[Problem]]:
    """Two masks, or two folders. A name that fits several masks pairs with none."""
    problems: list[Problem] = []
    said, true = (_candidates(path, problems, progress) for path in (predicted, truth))
    if len(said) == len(true) == 1 and not (predicted.is_dir() and truth.is_dir()):
        return [MaskPair(said[0].id, said[0].source, true[0].source)], problems
    partners = _partners(said, true, lambda each: each.whole_key)
    taken = set(partners.values())
    for one, other in _partners(said, true, lambda each: each.case_key).items():
        if other not in taken:
            partners.setdefault(one, other)
    paired = {*partners, *partners.values()}
    for side, other_side in ((said, truth), (true, predicted)):
        message = f"Not scored: no single mask in {other_side} has this name. Name partners alike."
        problems += [Problem(str(each.source.path), message, each.id) for each in side if each not in paired]
    is_ambiguous = len({each.id for each in partners}) < len(partners)
    pairs = [
        MaskPair(_relative_name(one.source, predicted) if is_ambiguous else one.id, one.source, other.source)
        for one, other in partners.items()
    ]
    return sorted(pairs, key=lambda pair: pair.id), problems


def _partners(
    first: Sequence[_Candidate], second: Sequence[_Candidate], key: Callable[[_Candidate], Key]
) -> dict[_Candidate, _Candidate]:
    groups: dict[Key, tuple[list[_Candidate], ...]] = defaultdict(lambda: ([], []))
    for side, candidates in enumerate((first, second)):
        for each in candidates:
            groups[key(each)][side].append(each)
    return {ones[0]: others[0] for ones, others in groups.values() if len(ones) == len(others) == 1}


def _candidates(path: Path, problems: list[Problem], progress: Progress) -> list[_Candidate]:
    if not path.exists():
        raise UserError(f"{path}: does not exist. Check the name.")
    sources, unreadable = find_sources(path, progress)
    problems += unreadable
    others, masks = scans_and_masks(Found(each, path) for each in sources if each.role != "scan")
    candidates = [_candidate(each, path) for each in masks]
    # A name need not say "mask"; but beside one that does, it is the scan.
    keys = {each.case_key for each in candidates}
    candidates += [each for file in others if (each := _candidate(file, path)).case_key not in keys]
    if not candidates:
        cause = f"{unreadable[0].path}: {unreadable[0].message}" if unreadable else f"{path}: holds no mask."
        raise UserError(f"{cause} Masks may be NIfTI, NRRD, MetaImage, DICOM SEG or RTSTRUCT.")
    return candidates


def _candidate(file: File, root: Path) -> _Candidate:
    source = file.source
    bare = _PREDICTION_WORD.sub("", source.name).strip("_-. ")
    name = parse_name(bare)
    inside = source.path.relative_to(root).parts[:-1] if source.path.is_relative_to(root) else ()
    folders = [part for part in inside if not folder_role(part)[0]]
    is_named_by_folder = folders and not re.search(r"\d", name.stem)
    case_id = folders[-1] if is_named_by_folder else name.stem or source.name
    shown_id = bare if bare and not (folders or name.says_mask) else case_id
    return _Candidate(source, shown_id, key_of(case_id), key_of(" ".join([*folders, name.plain])))


def _relative_name(source: Source, root: Path) -> str:
    return source.path.relative_to(root).with_name(source.name).as_posix()
