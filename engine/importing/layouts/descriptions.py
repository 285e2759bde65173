"""Files that describe a cohort: dataset.json and label files."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine.core import UserError
from engine.imaging import MAX_LABEL, read_label_file
from engine.importing.file_names import usual_spelling
from engine.importing.proposal import LONE_CHANNEL, ImportProposal

DATASET_FILE = "dataset.json"
_MAX_DATASET_BYTES = 20_000_000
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
        names = _label_names(fields.get("labels") or {})
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(
            f"Not used: it could not be read ({error}). Mend it, or name the labels yourself."
        ) from None
    _add_labels(proposal, path, names, {})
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


def _label_names(labels: dict[str, Any]) -> dict[int, str]:
    """Label names by value, from dataset.json.

    The Decathlon maps values to names, and nnU-Net names to values or to regions of several.
    """
    names = {}
    for key, value in labels.items():
        if key.isdigit() and isinstance(value, str):
            names[int(key)] = value
        elif not isinstance(value, list):
            names[int(value)] = key
        elif len(value) == 1:
            names[int(value[0])] = key
    return {value: name for value, name in names.items() if 0 < value <= MAX_LABEL}


def _add_labels(proposal: ImportProposal, path: Path, names: dict[int, str], colours: dict[int, str]) -> None:
    for value, name in names.items():
        if (earlier := proposal.label_names.get(value, name)).casefold() != name.casefold():
            raise UserError(
                f"Its label {value} is '{name}', but another file calls it '{earlier}', which was used. "
                "Import the two cohorts one after the other, so that each keeps its own names."
            )
    proposal.label_names |= names
    proposal.label_colours |= colours
