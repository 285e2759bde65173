"""Decides which label of a predicted mask is which of its reference's."""

from collections.abc import Iterable, Mapping
from itertools import count

from engine.core import Notice, listed
from engine.importing import compare_label_names, is_placeholder, label_key
from engine.prediction.described_masks import DescribedMask

Names = Mapping[int, str]


def real_names(names: Names) -> dict[int, str]:
    return {value: name for value, name in names.items() if not is_placeholder(name)}


def match_labels(predicted: DescribedMask, reference: DescribedMask) -> tuple[dict[int, int], list[Notice]]:
    """For each predicted value, the reference's value, or an unused one if it has no partner.

    Names decide where the masks share any, since the numbers are often just an order.
    """
    names, reference_names, values = (
        real_names(predicted.names),
        real_names(reference.names),
        sorted(predicted.mentioned_values),
    )
    by_key = {label_key(name): value for value, name in reference_names.items()}
    matched = {value: by_key[label_key(name)] for value, name in names.items() if label_key(name) in by_key}
    spare = {value: name for value, name in reference_names.items() if value not in matched.values()}
    near = [
        (value, other)
        for value in names.keys() - matched.keys()
        for other in spare
        if compare_label_names(names[value], spare[other]) == "near"
    ]
    warnings = []
    for value, other in sorted(near):
        if sum(value == one or other == two for one, two in near) == 1:
            matched[value] = other
            text = f"'{names[value]}' was scored against '{spare.pop(other)}', as two spellings of one name."
            warnings.append(Notice("near-spelling", text))
    if not matched:
        if shared := sorted(predicted.values & names.keys() & reference_names.keys()):
            pairs = listed(f"'{names[value]}' against '{reference_names[value]}'" for value in shared[:5])
            text = f"The masks share no label name, so they were scored by value: {pairs}."
            warnings.append(Notice("paired-by-value", text))
        return {value: value for value in values}, warnings
    unused, claimed = count(max([*reference.mentioned_values, *values]) + 1), set(matched.values())
    for value in (value for value in values if value not in matched):
        has_other_name = value in names and value in reference_names
        if has_other_name and value in spare and value in predicted.values:
            text = (
                f"Label {value} is '{names[value]}' in the prediction but '{spare[value]}' in the reference, "
                "so they were scored as two structures. If they are one, name them alike."
            )
            warnings.append(Notice("other-name", text))
        matched[value] = next(unused) if has_other_name or value in claimed else value
    return matched, warnings


def common_values(cases: Iterable[tuple[Iterable[int], Names]]) -> list[dict[int, int]]:
    """New values for each case's labels, so that a name has one value in all, and a value one name."""
    labelled = [(list(values), real_names(names)) for values, names in cases]
    unused = count(max((value for values, _ in labelled for value in values), default=0) + 1)
    by_key: dict[str, int] = {}
    for values, names in labelled:
        for value in (value for value in values if value in names):
            if label_key(names[value]) not in by_key:
                by_key[label_key(names[value])] = next(unused) if value in by_key.values() else value
    renumbered = []
    for values, names in labelled:
        own = {value: by_key[label_key(names[value])] for value in values if value in names}
        own |= {
            value: next(unused) if value in own.values() else value for value in values if value not in own
        }
        renumbered.append(own)
    return renumbered
