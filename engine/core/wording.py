"""Counts, lists, durations and sizes as they read in a sentence."""

import math
from collections.abc import Collection, Iterable


def counted(count: int, noun: str) -> str:
    """The count with its noun, in the singular or the plural: "1 case", "1,200 cases"."""
    return f"{count:,} {noun if count == 1 else f'{noun}s'}"


def cases_text(count: int) -> str:
    return counted(count, "case")


def listed(words: Iterable[str]) -> str:
    """The words as a list in a sentence: "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def some_of(names: Collection[str], most: int = 3) -> str:
    """The first few of these names in alphabetical order, as in "a, b, c, …"."""
    return ", ".join(sorted(names)[:most] + (["…"] if len(names) > most else []))


def duration_text(seconds: float) -> str:
    """A rounded duration in seconds, minutes or hours."""
    for unit, unit_s, shown_from_s in (("hours", 3600, 5400), ("minutes", 60, 90)):
        if seconds >= shown_from_s:
            count = seconds / unit_s
            return f"{count:.1f} {unit}" if unit == "hours" and count < 10 else f"{count:,.0f} {unit}"
    return f"{max(5, round(seconds / 5) * 5)} seconds"


def disk_text(size_bytes: float) -> str:
    """A size on disk in MB or GB."""
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{math.ceil(size_bytes / 1e6)} MB"


def number_text(value: float) -> str:
    """A measurement to three digits, or whole if it has more: "0.125", "10610"."""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
