"""Mean Dice by training-set size, from Table 2 of each of the two papers that docs/recipes.md credits."""

from engine.curves.ladder import Ladder

PROSTATE = Ladder(
    "prostate",
    [8, 16, 24, 32, 40, 80, 120, 160, 200, 240, 280, 320],
    [0.424, 0.653, 0.716, 0.724, 0.747, 0.819, 0.793, 0.858, 0.840, 0.855, 0.857, 0.867],
)

_MS_SIZES = [10, 25, 30, 40, 50, 60, 70, 80, 90, 100, 120, 150, 250, 400, 500, 800]
_MS_PERCENT = {
    "GM": [87, 88, 89, 90, 91, 91, 91, 91, 91, 91, 92, 93, 92, 94, 94, 94],
    "WM": [86, 88, 87, 89, 90, 91, 90, 90, 89, 90, 91, 92, 90, 93, 93, 94],
    "CSF": [91, 93, 93, 94, 94, 94, 94, 94, 94, 95, 95, 95, 96, 96, 96, 96],
    "lesion": [0, 0, 60, 68, 75, 77, 78, 79, 79, 79, 78, 80, 84, 85, 85, 86],
}
MS = {name: Ladder(name, _MS_SIZES, [value / 100 for value in row]) for name, row in _MS_PERCENT.items()}
LESION = MS["lesion"]


def first(ladder, count):
    return ladder.up_to(ladder.sizes[count - 1])
