"""The metrics that a study's target can be set on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from engine.core import UserError
from engine.metrics.comparison import MaskComparison
from engine.metrics.lesions import add_tallies, tally_lesions
from engine.metrics.overlap import Overlap
from engine.metrics.table import METRICS

# A sum of scores and their number: one score a case, or one a lesion. (0, 0) where there is none.
ScoreSum = tuple[float, float]
NO_SCORE: ScoreSum = (0, 0)
_LESION_RULE = "A lesion was a connected component, and was found if a predicted one shared a voxel with it."


@dataclass(frozen=True, slots=True)
class TargetMetric:
    """A score of one label in one case: from its voxel counts where those suffice, else from its masks."""

    key: str  # as `--metric` takes it
    name: str
    unit: str = ""
    higher_is_better: bool = True
    of_overlap: Callable[[Overlap], float | None] | None = None
    # It is also given the scan's diagonal, the worst distance that there can be.
    of_masks: Callable[[MaskComparison, float], ScoreSum] | None = None
    counts_lesions: bool = False
    needs_whole_structure: bool = True  # so it is undefined where part of one was not drawn
    # If set, a case scores 1 where its Dice is above this, and else 0.
    dice_threshold: float | None = None
    definition: str = ""  # for the report's methods. {length} is a unit

    def of_labels(self, sums: Sequence[ScoreSum]) -> ScoreSum:
        """A case's score over several labels: their mean, or all their lesions together."""
        total, count = sum(each[0] for each in sums), sum(each[1] for each in sums)
        if self.counts_lesions or not count:
            return total, count
        return total / count if self.dice_threshold is None else float(total / count > self.dice_threshold), 1


def one_score(score: float | None) -> ScoreSum:
    return NO_SCORE if score is None else (score, 1)


def _volume_error_percent(overlap: Overlap) -> float | None:
    return 100 * abs(overlap.predicted_voxels / overlap.truth_voxels - 1) if overlap.truth_voxels else None


def _hd95(masks: MaskComparison, diagonal: float) -> ScoreSum:
    """HD95. A miss or a false alarm counts as the diagonal: leaving it out would reward finding nothing."""
    if masks.overlap.dice is None:
        return NO_SCORE
    return one_score(diagonal if masks.surfaces.hd95_mm is None else masks.surfaces.hd95_mm)


def _lesion_sensitivity(masks: MaskComparison, _: float) -> ScoreSum:
    tally = add_tallies(tally_lesions(masks.predicted, masks.reference, masks.voxel_ul))
    return tally.found, tally.true


def _lesion_f1(masks: MaskComparison, _: float) -> ScoreSum:
    """2 TP / (2 TP + FP + FN), where a true positive is a reference lesion that was found."""
    tally = add_tallies(tally_lesions(masks.predicted, masks.reference, masks.voxel_ul))
    return 2 * tally.found, tally.found + tally.true + tally.false


TARGET_METRICS = {
    each.key: each
    for each in (
        TargetMetric("dice", "Dice", of_overlap=lambda overlap: overlap.dice, needs_whole_structure=False),
        TargetMetric(
            "surface-dice",
            "surface Dice",
            of_masks=lambda masks, _: one_score(METRICS["surface_dice"].of_case(masks)),
            definition=METRICS["surface_dice"].definition,
        ),
        TargetMetric(
            "hd95",
            "HD95",
            "mm",
            higher_is_better=False,
            of_masks=_hd95,
            definition="A missed or falsely found structure counted as the scan's diagonal.",
        ),
        TargetMetric(
            "volume-error",
            "volume error",
            "%",
            higher_is_better=False,
            of_overlap=_volume_error_percent,
            definition="It had no sign, and cases without the structure were left out.",
        ),
        TargetMetric(
            "lesion-sensitivity",
            "lesion sensitivity",
            of_masks=_lesion_sensitivity,
            counts_lesions=True,
            definition=_LESION_RULE,
        ),
        TargetMetric(
            "lesion-f1", "lesion F1", of_masks=_lesion_f1, counts_lesions=True, definition=_LESION_RULE
        ),
    )
}
# As `evaluate` calls them.
_OTHER_KEYS = {"hd95-mm": "hd95", "absolute-volume-error-percent": "volume-error"}


def target_metric(name: str) -> TargetMetric:
    """The metric of this name, in any letter case, such as "hd95" or "dice-above-0.8"."""
    key = re.sub(r"[\s_:=]+", "-", name.strip().casefold())
    if metric := TARGET_METRICS.get(_OTHER_KEYS.get(key, key)):
        return metric
    if (share := re.fullmatch(r"(?:dice|share)-above-(0?\.\d+)", key)) and (threshold := float(share[1])):
        return replace(
            TARGET_METRICS["dice"],
            key=f"dice-above-{threshold:g}",
            name=f"share of cases with Dice above {threshold:g}",
            dice_threshold=threshold,
        )
    raise UserError(
        f"There is no metric {name[:40]!r}. Choose from: {', '.join(TARGET_METRICS)}; or dice-above-0.8, for "
        "the share of cases whose Dice is above 0.8 or any other number between 0 and 1."
    )
