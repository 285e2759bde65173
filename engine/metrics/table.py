"""The table of metrics. `evaluate`, the report and the window's analyses show whatever it holds."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from engine.imaging import Grid, Labels
from engine.metrics.comparison import MaskComparison, label_comparisons
from engine.metrics.lesions import LesionTally, tally_lesions
from engine.metrics.overlap import Members, mean_of_defined
from engine.metrics.surfaces import DEFAULT_TOLERANCE_MM


@dataclass(frozen=True, slots=True)
class Metric:
    """One way to score one label in one case."""

    name: str
    unit: str
    # The direction of a better score; None for a plain measurement, which the report leaves out.
    better: Literal["higher", "lower", "nearer zero"] | None
    of_case: Callable[[MaskComparison], float | None]  # None where it is undefined
    number_format: str
    # A sentence for the report, unless the name says it all. {size} is volume or area; {length} is a unit.
    definition: str = ""
    pool: Callable[[Iterable[float | None]], float | None] = mean_of_defined  # over cases
    needs_whole_structure: bool = True  # so it is undefined where part of one was not drawn

    def unit_on(self, grid: Grid) -> str:
        """Its unit for masks on this grid, which may be a picture's, or have no voxel size."""
        return {"mm": grid.length_unit, "ml": grid.size_unit}.get(self.unit, self.unit)

    def title_on(self, grid: Grid) -> str:
        name = self.name.replace("Volume", "Area") if grid.is_picture else self.name
        return f"{name} ({self.unit_on(grid)})" if self.unit else name

    def format_on(self, grid: Grid) -> str:
        is_count = self.unit == "ml" and not grid.calibrated
        return self.number_format.replace(".3f", ".0f") if is_count else self.number_format


def _absolute_volume_error_percent(masks: MaskComparison) -> float | None:
    return None if masks.volume_error_percent is None else abs(masks.volume_error_percent)


# By the key that JSON and CSV output give each.
METRICS = {
    "dice": Metric(
        "Dice", "", "higher", lambda masks: masks.overlap.dice, ".3f", needs_whole_structure=False
    ),
    "hd95_mm": Metric(
        "HD95",
        "mm",
        "lower",
        lambda masks: masks.surfaces.hd95_mm,
        ".2f",
        "HD95 is the distance within which 95% of either surface lies from the other.",
    ),
    "surface_dice": Metric(
        "Surface Dice",
        "",
        "higher",
        lambda masks: masks.surfaces.surface_dice,
        ".3f",
        f"Surface Dice is the share of both surfaces that lies within {DEFAULT_TOLERANCE_MM:g} {{length}} of "
        f"the other.",
    ),
    "truth_ml": Metric("Reference", "ml", None, lambda masks: masks.reference_ml, ".3f"),
    "predicted_ml": Metric("Predicted", "ml", None, lambda masks: masks.predicted_ml, ".3f"),
    "volume_error_ml": Metric(
        "Volume bias",
        "ml",
        "nearer zero",
        lambda masks: masks.predicted_ml - masks.reference_ml,
        "+.3f",
        "The {size} bias is the predicted {size} minus the reference's.",
    ),
    "volume_error_percent": Metric(
        "Volume bias", "%", None, lambda masks: masks.volume_error_percent, "+.1f"
    ),
    "absolute_volume_error_percent": Metric(
        "Volume error", "%", "lower", _absolute_volume_error_percent, ".1f", "The {size} error has no sign."
    ),
}


class LabelScores(NamedTuple):
    """Every metric of one label in one case."""

    metrics: dict[str, float | None]  # by the keys of `METRICS`
    lesions: tuple[LesionTally, ...] = ()  # by bin, where they were asked for


def compare_masks(
    predicted: Labels,
    reference: Labels,
    spacing_mm: Sequence[float],
    values: Sequence[Members],
    lesion_values: Collection[Members] = (),
    tolerance_mm: float = DEFAULT_TOLERANCE_MM,
    voxel_ul: float | None = None,
    ignore_value: int | None = None,
) -> tuple[LabelScores, ...]:
    """The scores of each of `values` in two masks on one grid. `voxel_ul` is for a grid with slanted axes.

    Voxels where the reference holds `ignore_value` were not drawn, and count for nothing.
    """
    voxel_ul = voxel_ul or float(np.prod(spacing_mm))
    comparisons = label_comparisons(
        predicted, reference, values, spacing_mm, voxel_ul, tolerance_mm, ignore_value
    )
    return tuple(
        _scores(masks, members in lesion_values) for members, masks in zip(values, comparisons, strict=True)
    )


def unscored(is_lesion: bool) -> LabelScores:
    """The scores of a structure that was not drawn in a case."""
    nothing = np.zeros((1, 1, 1), bool)
    return LabelScores(dict.fromkeys(METRICS), tally_lesions(nothing, nothing, 1) if is_lesion else ())


def _scores(masks: MaskComparison, is_lesion: bool) -> LabelScores:
    if not masks.is_whole:
        partial = {
            key: each.of_case(masks) for key, each in METRICS.items() if not each.needs_whole_structure
        }
        nothing = unscored(is_lesion)
        return nothing._replace(metrics=nothing.metrics | partial)
    return LabelScores(
        {key: metric.of_case(masks) for key, metric in METRICS.items()},
        tally_lesions(masks.predicted, masks.reference, masks.voxel_ul) if is_lesion else (),
    )


def pooled(key: str, scores: Iterable[LabelScores]) -> float | None:
    """One metric over several cases."""
    return METRICS[key].pool(each.metrics[key] for each in scores)
