"""Gives each structure one label value across a project, by name."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from engine.core import Notice, UserError, listed
from engine.imaging import MAX_LABEL, Mask, colour_name
from engine.importing.label_names import compare_label_names, is_ignore_name, is_placeholder, label_key
from engine.importing.proposal import ImportProposal
from engine.project import IGNORE_NAME, Label, Project, default_colour, region_text, with_region

_USUAL_IGNORE_VALUE = 255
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
    """The project's labels during an import. Changes reach the project only with `save`.

    A value that has no name is never taken to be a structure that some other file names, since files
    number their structures as they like. The exception is a cohort with only one structure.
    """

    def __init__(self, project: Project, proposal: ImportProposal) -> None:
        self._project, self._colours = project, proposal.label_colours
        self._names = {
            value: name for value, name in proposal.label_names.items() if not is_placeholder(name)
        }
        if proposal.ignore_value:
            self._names[proposal.ignore_value] = IGNORE_NAME
        file_names = {
            label_key(entry.name) for entry in proposal.entries if entry.role == "mask" and entry.name
        }
        self._may_be_lone, self._has_file_name = len(file_names) <= 1, len(file_names) == 1
        self._saved = self._earlier = project.info
        self._assumed: set[int] = set()  # the earlier labels that a value without a name was taken for
        self.former_names: dict[str, int] = {}  # what these files call labels that were renamed or merged
        self.discard()
        # Labels that came in without a name get theirs, even if no mask is new. So do those yet to be drawn.
        is_blank = not self.labels and all(entry.role != "mask" for entry in proposal.entries)
        for value, name in self._names.items():
            if (is_blank or self._is_nameless(value)) and not is_ignore_name(name):
                self._named(name, value, self._colours.get(value), is_lone=False)
        self.save()

    def save(self) -> None:
        """Stores the labels that were added or changed."""
        changed = [label for label in self.labels.values() if label not in self._saved.labels]
        if changed or self._arbitrary != set(self._saved.file_named_values):
            self._project.put_labels(changed)
            self._saved = self._project.update_info(
                lambda info: info.model_copy(update={"file_named_values": tuple(sorted(self._arbitrary))})
            )

    def discard(self) -> None:
        """Forgets the changes since the last `save`, so that a mask that is not used leaves no label."""
        self.labels = {label.value: label for label in self._saved.labels}
        self._arbitrary = set(self._saved.file_named_values)

    @property
    def saved_ignore_value(self) -> int | None:
        return self._saved.ignore_value

    def ignore_value(self, wanted: int = _USUAL_IGNORE_VALUE) -> int:
        """The project's ignore value. If it has none yet, that becomes `wanted`, or another free value."""
        if self._saved.ignore_value is None:
            named = {value for value, name in self._names.items() if not is_ignore_name(name)}
            candidates = (wanted, *range(_USUAL_IGNORE_VALUE, 0, -1), *range(MAX_LABEL, 0, -1))
            free = next(value for value in candidates if not self._is_taken(value) and value not in named)
            self._project.reserve_ignore_value(free)
            self._saved = self._saved.model_copy(update={"ignore_value": self._project.info.ignore_value})
        assert self._saved.ignore_value
        return self._saved.ignore_value

    def name_of(self, mask: Mask, value: int) -> str:
        """The name that the mask, or else the import, gives one of the mask's values. It may be empty."""
        name = mask.names.get(value, "")
        if not name or name == f"Label {value}":
            return self._names.get(value, "")
        if _is_known_by_colour(mask, value):
            colour = mask.colours[value]
            listed_as = next((own for own, each in self._colours.items() if each == colour), None)
            # A label file's own colours say more than the value that a colour happens to get.
            return self._names.get(listed_as or (0 if value in self._colours else value), name)
        default = _SLICER_DEFAULT.fullmatch(name)
        return self._names.get(int(default[1]), name) if default else name

    def project_values(self, mask: Mask, values: Collection[int], is_all: bool = True) -> dict[int, int]:
        """The project's value for each of these values of the mask, which may be all that it holds."""
        names = {value: self.name_of(mask, value) for value in values}
        ignored = [value for value, name in names.items() if is_ignore_name(name)]
        structures = [value for value in names if value not in ignored]
        is_lone = is_all and self._may_be_lone and len(structures) == 1 and list(self.labels) == structures
        found = {}
        for value in structures:
            name, colour = names[value], mask.colours.get(value) or self._colours.get(value)
            if _is_known_by_colour(mask, value) and name == mask.names[value]:
                # By its colour, so that it stays one label when someone gives it a proper name.
                name = next((each.name for each in self.labels.values() if each.colour == colour), name)
            found[value] = (
                self._named(name, value, colour, is_lone) if name else self._unnamed(value, is_lone)
            )
        return found | {value: self.ignore_value(value) for value in ignored}

    def value_in(self, mask: Mask, name: str) -> int:
        """The project's value for a structure that the mask names, though it may hold no voxel of it."""
        own = next((value for value, text in mask.names.items() if text == name), None)
        return self.value_for(name) if own is None else self.project_values(mask, [own], is_all=False)[own]

    def value_for(self, name: str) -> int:
        """The value of the structure with this name, which is added if the project lacks it."""
        return self._named(name, 1, None, is_lone=False)

    def add_regions(self, regions: Mapping[str, Collection[int]], mask: Mask) -> None:
        """Defines regions, which are given by name as values of this mask."""
        for name, values in sorted(regions.items(), key=lambda region: len(region[1])):
            parts = self.project_values(mask, values, is_all=False).values()
            if (outer := self.value_of(name)) is None:
                outer = self._put(self._unused(max(self.labels) + 1), name, None, is_arbitrary=True)
                self.labels[outer] = self.labels[outer].model_copy(update={"is_union": True})
            self.nest(outer, parts)

    def nest(self, outer: int, parts: Iterable[int]) -> None:
        """Makes a label include others, unless the project has it inside them."""
        parts = [part for part in parts if part in self.labels and outer not in self.labels[part].includes]
        self.labels = with_region(self.labels, outer, [*self.labels[outer].includes, *parts])

    def value_of(self, name: str) -> int | None:
        key = label_key(name)
        names = (*((label.name, value) for value, label in self.labels.items()), *self.former_names.items())
        return next((value for each, value in names if label_key(each) == key), None)

    def notes(self) -> Iterator[Notice]:
        """What was decided about the labels that the masks' owner should know."""
        labels, earlier = self._saved.labels, self._earlier.labels
        nested = {label.value: label.includes for label in earlier}
        regions = [each for each in labels if each.includes and each.includes != nested.get(each.value)]
        if regions:
            clauses = "; ".join(region_text(label, labels) for label in regions)
            yield Notice(
                "regions",
                f"Nested regions were kept: {clauses}. Each is measured and scored with what is inside it.",
            )
        renamed = [
            f"'{name}' as '{self.labels[value].name}'"
            for name, value in self.former_names.items()
            if name != f"Label {value}"
        ]
        if renamed:
            yield Notice(
                "former-names", f"Labels were read as in the cases that came in earlier: {listed(renamed)}."
            )
        if len(earlier) > 1 and self._assumed:
            assumed = format_label_names(
                {each.value: each.name for each in earlier if each.value in self._assumed}
            )
            yield Notice("values-assumed", f"Values without a name were read as the project's: {assumed}.")

    def problems(self) -> Iterator[Notice]:
        """The new labels that may be others under another name."""
        labels, earlier = self._saved.labels, {label.name for label in self._earlier.labels}
        new = [label for label in labels if label.name not in earlier]
        seen = [label.name for label in labels if label.name in earlier and not is_placeholder(label.name)]
        for name in (label.name for label in new if not is_placeholder(label.name)):
            for other in (other for other in seen if compare_label_names(name, other) == "near"):
                yield Notice(
                    "near-spelling",
                    f"'{name}' and '{other}' are spelled nearly alike, and were kept as two structures. "
                    f"If they are one: {_merge_command(name, other)}.",
                )
            seen.append(name)
        if len(self._earlier.labels) == len(new) == 1 and self._has_file_name and len(seen) == 2:
            yield Notice(
                "second-structure",
                f"The files' names call their structure '{seen[1]}', so it was kept apart from the project's "
                f"'{seen[0]}'. If they are one: {_merge_command(seen[1], seen[0])}.",
            )
        for label in (label for label in new if is_placeholder(label.name)):
            own = int(label.name.split()[1])
            if own == self._saved.ignore_value:
                yield Notice(
                    "unnamed-value",
                    f"The value {own} has no name, and became the structure '{label.name}'. If it means "
                    f"'not drawn', as in other masks here, import again with the ignore value {own}.",
                )
            elif own != label.value and own in self.labels and not self._is_nameless(own):
                yield Notice(
                    "unnamed-value",
                    f"The value {own} has no name, and other files name their structures, so it became "
                    f"'{label.name}'. If it is one of those: {_merge_command(label.name, 'NAME')}.",
                )

    def _unnamed(self, value: int, is_lone: bool) -> int:
        name = f"Label {value}"
        if known := self.value_of(name):
            return known
        is_named = value in self.labels and not (self._is_nameless(value) or self.labels[value].is_union)
        if is_named and (is_lone or value not in self._arbitrary):
            self._assumed.add(value)
            return value
        free = self._unused(value)
        return self._put(free, name, self._colours.get(value), is_arbitrary=free != value)

    def _named(self, name: str, own_value: int, colour: str | None, is_lone: bool) -> int:
        if known := self.value_of(name):
            if self.labels[known].is_union:  # no longer, now that a mask holds it
                self.labels[known] = self.labels[known].model_copy(update={"is_union": False})
            return known
        declared = [value for value, text in self._names.items() if label_key(text) == label_key(name)]
        for value in declared or ([own_value] if is_lone else []):
            nameless = self.value_of(f"Label {value}")
            if nameless or not self._is_taken(value):
                return self._put(nameless or value, self._names.get(value, name), colour, not declared)
        # A mixed colour's value is a hash, too large for an 8-bit picture.
        return self._put(self._unused(1 if name == colour else own_value), name, colour, is_arbitrary=True)

    def _is_taken(self, value: int) -> bool:
        return value in self.labels or value in self._saved.taken_values

    def _unused(self, wanted: int) -> int:
        candidates = itertools.chain([min(wanted, MAX_LABEL)], itertools.count(1))
        return next(value for value in candidates if not self._is_taken(value) and value not in self._names)

    def _is_nameless(self, value: int) -> bool:
        return value in self.labels and is_placeholder(self.labels[value].name)

    def _put(self, value: int, name: str, colour: str | None, is_arbitrary: bool) -> int:
        includes = self.labels[value].includes if value in self.labels else ()
        colour = colour or default_colour(value)
        self.labels[value] = Label(value=value, name=name, colour=colour, includes=includes)
        if is_arbitrary:
            self._arbitrary.add(value)
        return value


def _is_known_by_colour(mask: Mask, value: int) -> bool:
    """Whether a colour-coded mask calls this value only by its colour."""
    return value in mask.colours and mask.names.get(value) == colour_name(mask.colours[value])


def _merge_command(name: str, into: str) -> str:
    return f'merge them in the viewer, or with `segladder labels PROJECT --merge "{name}={into}"`'
