"""Files that describe a cohort: dataset.json, label files and BIDS's dseg.tsv."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine.core import UserError
from engine.imaging import MAX_LABEL, read_bids_labels, read_label_file
from engine.importing.file_names import usual_spelling
from engine.importing.label_names import is_ignore_name, label_key
from engine.importing.proposal import LONE_CHANNEL, ImportProposal

DATASET_FILE = "dataset.json"
_MAX_DATASET_BYTES = 20_000_000
_BIDS_TABLE = "dseg.tsv"
_LABEL_FILE_SUFFIXES = (".label", ".ctbl", ".txt")
# nnU-Net's channel names double as the names of its normalisations.
_NO_CHANNEL = {"mri", "mr", "zscore", "nonorm", "noct", "nonct", "rescale_to_0_1"}


def read_descriptions(proposal: ImportProposal, folders: Iterable[Path]) -> None:
    """Fills in the label names and channels that files in `folders` give."""
    for folder in folders:
        with suppress(OSError):  # inside an archive, or already reported as unreadable
            for path in sorted(folder.iterdir()):
                try:
                    if path.name == DATASET_FILE:
                        _read_dataset(proposal, path)
                    elif path.name.endswith(_BIDS_TABLE) and not path.name.startswith("."):
                        _add_labels(proposal, path, *read_bids_labels(path))
                    elif path.suffix.lower() in _LABEL_FILE_SUFFIXES and not path.name.startswith("."):
                        _add_labels(proposal, path, *read_label_file(path))
                except UserError as error:
                    if path.suffix.lower() != ".txt":
                        proposal.problems.append(error.about(path))


def _read_dataset(proposal: ImportProposal, path: Path) -> None:
    try:
        if path.stat().st_size > _MAX_DATASET_BYTES:
            raise ValueError(f"it is over {_MAX_DATASET_BYTES // 10**6} MB")
        fields = json.loads(path.read_bytes())
        listed = fields.get("channel_names") or fields.get("modality") or {}
        given = [str(listed[key]) for key in sorted(listed, key=int)]
        listed_values = _label_values(fields.get("labels") or {})
        names = _own_names(listed_values, list(map(int, fields.get("regions_class_order") or ())))
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(
            f"Not used: it could not be read ({error}). Mend it, or name the labels yourself."
        ) from None
    _add_labels(proposal, path, names, {})
    for name, values in listed_values:
        if len(values) > 1 or name not in names.values():
            proposal.regions[name] = tuple(sorted(values))
    channels = [_channel(text, index, given) for index, text in enumerate(given)]
    proposal.channels_by_number = proposal.channels_by_number or tuple(channels)
    for channel, text in zip(channels, given, strict=True):
        if text.casefold() in ("mr", "mri"):
            proposal.modalities[channel] = "MR"


def _channel(text: str, index: int, given: list[str]) -> str:
    if text.casefold() in _NO_CHANNEL and len(given) == 1:
        return LONE_CHANNEL
    if given.count(text) > 1:
        return f"{text} {index}"
    return usual_spelling(text)


def _label_values(labels: dict[str, Any]) -> list[tuple[str, set[int]]]:
    """Each of dataset.json's names, but for the background's, with its values.

    The Decathlon maps values to names, and nnU-Net names to values or to regions of several.
    """
    found = []
    for key, value in labels.items():
        name, given = (value, key) if key.isdigit() and isinstance(value, str) else (key, value)
        values = map(int, given if isinstance(given, list) else [given])
        found.append((name, {value for value in values if 0 < value <= MAX_LABEL}))
    return [(name, values) for name, values in found if values]


def _own_names(regions: Sequence[tuple[str, set[int]]], class_order: Sequence[int]) -> dict[int, str]:
    """Label names by value. A region names the value that it shares only with the regions around it.

    Where it has several such, `regions_class_order` says which. A region with none is a union of others.
    """
    names: dict[int, str] = {}
    painted = dict(zip((name for name, _ in regions if not is_ignore_name(name)), class_order, strict=False))
    for name, values in regions:
        others = [theirs for _, theirs in regions if not theirs >= values]
        own = values.difference(names, *others)
        if painted.get(name) in own:
            names[painted[name]] = name
        elif len(own) == 1:
            names[own.pop()] = name
    return names


def _add_labels(proposal: ImportProposal, path: Path, names: dict[int, str], colours: dict[int, str]) -> None:
    for value, name in names.items():
        if label_key(earlier := proposal.label_names.get(value, name)) != label_key(name):
            raise UserError(
                f"Its label {value} is '{name}', but another file calls it '{earlier}', which was used. "
                "Import the two cohorts one after the other, so that each keeps its own names."
            )
    proposal.label_names |= names
    proposal.label_colours |= colours
