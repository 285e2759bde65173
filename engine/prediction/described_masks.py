"""A mask file with all that is declared about its values: in the file, in its provenance, or beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from engine.imaging import MAX_LABEL, Labels, Mask, Region, Source, label_values
from engine.importing import (
    ImportProposal,
    Provenance,
    folder_role,
    label_key,
    read_descriptions,
    read_provenance,
)
from engine.project import IGNORE_NAME


@dataclass(frozen=True, slots=True)
class MaskDescription:
    """What a dataset.json, a label file or a mask's provenance says about its values."""

    names: dict[int, str]
    regions: dict[str, tuple[int, ...]]
    ignore_value: int | None
    drawn_structures: tuple[str, ...] | None  # by name, if not all were looked for


def describe_masks(sources: Sequence[Source]) -> dict[Path, MaskDescription]:
    @cache
    def described_in(folder: Path) -> ImportProposal:
        found = ImportProposal()
        read_descriptions(found, [folder, folder.parent] if folder_role(folder.name)[0] else [folder])
        return found

    recorded = read_provenance({source.path: source.name for source in sources})
    descriptions = {}
    for path in (source.path for source in sources):
        # segladder's own masks describe themselves, whatever lies beside them.
        beside = ImportProposal() if path in recorded else described_in(path.absolute().parent)
        own = recorded.get(path, Provenance())
        descriptions[path] = MaskDescription(
            beside.label_names, own.regions or beside.regions, beside.ignore_value, own.drawn_structures
        )
    return descriptions


@dataclass(frozen=True, slots=True)
class DescribedMask:
    """A mask whose voxels that were not drawn are set apart from its labels."""

    voxels: Labels  # background where `unknown`
    values: set[int]  # those that it holds
    names: dict[int, str]
    regions: dict[str, tuple[int, ...]]
    unknown: Region | None

    @classmethod
    def of(cls, mask: Mask, description: MaskDescription) -> Self:
        names, voxels = mask.names or description.names, mask.volume.voxels
        ignored = {value for value, name in names.items() if label_key(name) == IGNORE_NAME}
        ignored |= {description.ignore_value} if description.ignore_value else set()
        values, unknown = set(label_values(voxels)), None
        if values & ignored:
            unknown = np.isin(voxels, list(values & ignored))
            voxels = np.where(unknown, 0, voxels)
        names = {value: name for value, name in names.items() if value not in ignored}
        return cls(voxels, values - ignored, names, description.regions, unknown)

    @property
    def mentioned_values(self) -> set[int]:
        """The values that it holds, names, or counts in a region."""
        return self.values.union(self.names, *self.regions.values())

    def renumbered(self, new_values: Mapping[int, int]) -> Self:
        table = np.arange(MAX_LABEL + 1, dtype=np.uint16)
        table[list(new_values)] = list(new_values.values())
        moves = any(table[value] != value for value in self.values)
        return replace(
            self,
            voxels=table[self.voxels] if moves else self.voxels,
            values=set(table[list(self.values)].tolist()),
            names={int(table[value]): name for value, name in self.names.items()},
            regions={name: tuple(table[list(own)].tolist()) for name, own in self.regions.items()},
        )
