"""Gives each structure one label value across a project, by name."""

import itertools
import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.core import UserError
from engine.imaging import MAX_LABEL, Mask
from engine.importing.file_names import name_key
from engine.project import Label, Project, default_colour

_PLACEHOLDER = re.compile(r"Label \d+")
_SLICER_DEFAULT = re.compile(r"Segment[_ ](\d{1,5})")


def parse_label_names(text: str) -> dict[int, str]:
    """Label names by value, from text such as `1=Anterior,2=Posterior`."""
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
    """The inverse of `parse_label_names`."""
    return ", ".join(f"{value}={name}" for value, name in sorted(names.items()))


class LabelBook:
    """The project's labels during an import. `names` are for the values that a mask does not name itself.

    A value that has no name is never taken to be a structure that some other file names, since files
    number their structures as they like. The exception is a cohort with only one structure.
    """

    def __init__(self, project: Project, names: Mapping[int, str], colours: Mapping[int, str]) -> None:
        self._project = project
        self._names = {value: name for value, name in names.items() if not _PLACEHOLDER.fullmatch(name)}
        self._colours = colours
        self._named_by_files: set[int] = set()
        self.labels = {label.value: label for label in project.info.labels}
        # Labels that came in without a name get theirs, even if no mask is new.
        for value, name in self._names.items():
            if self._is_nameless(value):
                self._named(name, value, colours.get(value), is_lone=False)

    def is_named(self, mask: Mask, value: int) -> bool:
        """Whether the mask or the import's own names give this value a name."""
        return value in mask.names or value in self._names

    def renumber(self, mask: Mask, values: Sequence[int]) -> NDArray[np.unsignedinteger]:
        """The voxels with the project's values. `values` are those that occur in the mask."""
        is_lone = len(values) == 1 and list(self.labels) == list(values)
        new_values = {}
        for value in values:
            name = mask.names.get(value, "")
            if not name or _PLACEHOLDER.fullmatch(name):
                name = self._names.get(value, "")
            elif default := _SLICER_DEFAULT.fullmatch(name):
                name = self._names.get(int(default[1]), name)
            colour = mask.colours.get(value) or self._colours.get(value)
            new_values[value] = (
                self._named(name, value, colour, is_lone) if name else self._unnamed(value, is_lone)
            )
        voxels = mask.volume.voxels
        if all(old == new for old, new in new_values.items()):
            return voxels
        table = np.zeros(max(new_values) + 1, np.min_scalar_type(max(new_values.values())))
        table[list(new_values)] = list(new_values.values())
        return table[voxels.T].T

    def _unnamed(self, value: int, is_lone: bool) -> int:
        name = f"Label {value}"
        if known := self._value_of(name):
            return known
        if (
            value in self.labels
            and not self._is_nameless(value)
            and (is_lone or value not in self._named_by_files)
        ):
            return value
        return self._put(self._unused(value), name, None)

    def _named(self, name: str, own_value: int, colour: str | None, is_lone: bool) -> int:
        if known := self._value_of(name):
            return known
        declared = [value for value, text in self._names.items() if name_key(text) == name_key(name)]
        for value in declared or ([own_value] if is_lone else []):
            if value not in self.labels or self._is_nameless(value):
                return self._put(
                    self._value_of(f"Label {value}") or value, self._names.get(value, name), colour
                )
        value = self._put(self._unused(own_value), name, colour)
        if not declared:
            self._named_by_files.add(value)
        return value

    def _value_of(self, name: str) -> int | None:
        return next(
            (value for value, label in self.labels.items() if name_key(label.name) == name_key(name)), None
        )

    def _unused(self, wanted: int) -> int:
        candidates = itertools.chain([wanted], itertools.count(1))
        return next(value for value in candidates if value not in self.labels and value not in self._names)

    def _is_nameless(self, value: int) -> bool:
        return value in self.labels and bool(_PLACEHOLDER.fullmatch(self.labels[value].name))

    def _put(self, value: int, name: str, colour: str | None) -> int:
        self.labels[value] = Label(value=value, name=name, colour=colour or default_colour(value))
        self._project.put_labels([self.labels[value]])
        return value
