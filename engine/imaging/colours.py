"""Label colours, as "#rrggbb" and as numbers."""

from collections.abc import Iterable


def hex_colour(rgb: Iterable[float], full: float = 255) -> str:
    """The "#rrggbb" form of red, green and blue that run from 0 to `full`."""
    red, green, blue = (round(min(max(float(part) / full, 0), 1) * 255) for part in rgb)
    return f"#{red:02x}{green:02x}{blue:02x}"


def rgb_of(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue
