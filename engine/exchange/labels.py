"""Gives each structure one label value across a project, by name."""

import itertools
import re
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from engine.errors import UserError
from engine.exchange.words import name_key
from engine.imaging.limits import MAX_LABEL
from engine.imaging.volume import Mask
from engine.project.project import Project
from engine.project.records import Label, default_colour

_PLACEHOLDER = re.compile(r"Label \d+")


def parse_label_names(text: str) -> dict[int, str]:
    """Reads `1=Anterior,2=Posterior`."""
    names: dict[int, str] = {}
    for part in filter(str.strip, re.split(r"[,;](?=\s*\d+\s*[=:])|[,;]\s*$", text)):
        match = re.fullmatch(r"\s*(\d{1,5})\s*[=:]\s*([^=]*[^=\s])\s*", part)
        if not match or int(match[1]) > MAX_LABEL or int(match[1]) in names:
            raise UserError(
                f"Labels: {part.strip()!r} is not a new value up to {MAX_LABEL} with a name. "
                "Write them as 1=Anterior,2=Posterior."
            )
        names[int(match[1])] = match[2]
    names.pop(0, None)
    return names


def format_label_names(names: Mapping[int, str]) -> str:
    return ", ".join(f"{value}={name}" for value, name in sorted(names.items()))


class LabelBook:
    """The project's labels during an import. `names` are for the values that a mask does not name itself."""

    def __init__(self, project: Project, names: Mapping[int, str], colours: Mapping[int, str]) -> None:
        self._project = project
        self._names = {value: name for value, name in names.items() if not _PLACEHOLDER.fullmatch(name)}
        self._colours = colours
        self.labels = {label.value: label for label in project.info.labels}
        # Labels that came in without a name get theirs, even if no mask is new.
        for value, name in self._names.items():
            if value in self.labels and self._is_free(value):
                self._value_for(name, value, colours.get(value))

    def is_named(self, mask: Mask, value: int) -> bool:
        return value in mask.names or value in self._names

    def renumber(self, mask: Mask, values: Iterable[int]) -> NDArray[np.unsignedinteger]:
        """The voxels with the project's values. `values` are those that occur in the mask."""
        new_values = {}
        for value in values:
            own_name = mask.names.get(value, "")
            name = (
                self._names.get(value, "") if _PLACEHOLDER.fullmatch(own_name) or not own_name else own_name
            )
            colour = mask.colours.get(value) or self._colours.get(value)
            new_values[value] = self._value_for(name, value, colour) if name else self._unnamed(value)
        voxels = mask.volume.voxels
        if all(old == new for old, new in new_values.items()):
            return voxels
        table = np.zeros(max(new_values) + 1, np.min_scalar_type(max(new_values.values())))
        table[list(new_values)] = list(new_values.values())
        return table[voxels.T].T

    def _unnamed(self, value: int) -> int:
        if value not in self.labels:
            self._put(value, f"Label {value}", None)
        return value

    def _value_for(self, name: str, own_value: int, colour: str | None) -> int:
        key = name_key(name)
        for label in self.labels.values():
            if name_key(label.name) == key:
                return label.value
        declared = [value for value, text in self._names.items() if name_key(text) == key]
        unused = (value for value in itertools.count(1) if value not in self.labels)
        candidates = itertools.chain(declared, [own_value], unused)
        value = next(v for v in candidates if self._is_free(v) and (v in declared or v not in self._names))
        self._put(value, name, colour)
        return value

    def _is_free(self, value: int) -> bool:
        return value not in self.labels or bool(_PLACEHOLDER.fullmatch(self.labels[value].name))

    def _put(self, value: int, name: str, colour: str | None) -> None:
        self.labels[value] = Label(value=value, name=name, colour=colour or default_colour(value))
        self._project.put_labels([self.labels[value]])
