"""Regions: labels that include others."""

from collections.abc import Iterable, Mapping

from engine.core import UserError, listed
from engine.project.records import Label


def with_region(labels: Mapping[int, Label], outer: int, parts: Iterable[int]) -> dict[int, Label]:
    """The labels by value, with `outer` including `parts` and all that is inside them, and nothing else.

    The regions around `outer` grow with it.
    """
    inside = {value for part in parts if part != outer for value in labels[part].values}
    if outer in inside:
        raise UserError(
            f"'{labels[outer].name}' lies inside one of these labels, so it cannot include them. "
            "Remove that region first.",
            code="circular-region",
        )
    inside = {value for value in inside if not labels[value].is_union}
    changed = dict(labels)
    for value, label in labels.items():
        if outer in label.values:
            includes = inside if value == outer else inside.union(label.includes)
            changed[value] = label.model_copy(update={"includes": tuple(sorted(includes))})
    return changed


def nesting_of(labels: Iterable[Label]) -> dict[int, tuple[int, ...]]:
    """The labels inside each region that can hold voxels, as the editing tools take them."""
    return {label.value: label.includes for label in labels if label.includes and not label.is_union}


def drawable_values(labels: Iterable[Label], values: Iterable[int]) -> set[int]:
    """These label values, with each union's parts in its place."""
    unions = {label.value: label.includes for label in labels if label.is_union}
    return {part for value in values for part in unions.get(value, [value])}


def region_text(label: Label, labels: Iterable[Label]) -> str:
    """What a region is made of, as a clause: "'Liver' includes 'Tumour'"."""
    parts = listed(f"'{each.name}'" for each in labels if each.value in label.includes)
    return f"'{label.name}' {'is made of' if label.is_union else 'includes'} {parts}"
