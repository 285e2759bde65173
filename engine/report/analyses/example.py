"""One slice of one case, segmented at each size, beside the reference."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from numpy.typing import NDArray

from engine.core import cases_text
from engine.imaging import bounding_box
from engine.metrics import count_overlaps, mean_of_defined
from engine.preprocessing import to_zyx
from engine.report import style
from engine.report.analyses.panels import number, panel_grid, repeats_by_size
from engine.report.document import Picture, Section
from engine.studies import Analysis, load_predicted_classes

EXAMPLE_PICTURE = "example-slice"
_COLUMNS = 4
_OPACITY = 0.55
_UNDRAWN_RGBA = (0.5, 0.5, 0.5, 0.4)
_MARGIN_SHARE = 0.35


def example_section(analysis: Analysis) -> Section:
    study, runs = analysis.study, [repeats[0] for repeats in repeats_by_size(analysis).values()]
    record, labels = study.record, study.record.labels
    view_name = "picture" if analysis.grid.is_picture else "slice"
    heading = f"One {view_name} at each size"
    dice = runs[-1].result.case_dice()
    shared = [
        case
        for case in sorted(dice, key=lambda case: dice[case])
        if case not in analysis.withdrawn
        and all(case in each.cases for each in runs)
        and any(each.truth_voxels for each in runs[-1].result.overlaps[case])
    ]
    if not shared:
        return Section(heading, [])
    case = shared[len(shared) // 2]
    prepared = study.prepared(case)
    reference, spacing_mm = prepared.truth()
    z = _clearest_slice(reference, len(labels))
    shown = record.channels if record.plan.is_colour else record.channels[:1]
    channels = study.project.load_channels(study.project.case(case), shown)
    plane = np.stack([to_zyx(channel)[z] for channel in channels], axis=-1).astype(np.float32)
    masks = {"Scan": np.zeros_like(reference[z]), "Truth": reference[z]}
    for each in runs:
        folds = analysis.by_size[each.run.size]
        run = next(fold.run for fold in folds if fold.run.repeat == each.run.repeat and case in fold.cases)
        predicted = load_predicted_classes(run, case)[z].copy()
        drawn = (each for each in record.label_classes if each[0] not in prepared.undrawn_classes)
        overlaps = count_overlaps(predicted, reference[z], drawn, record.unknown_class)
        score = number(mean_of_defined(overlap.dice for overlap in overlaps), ".2f")
        masks[f"{cases_text(each.run.size)}: {score}"] = predicted

    view = _view(
        np.any([(mask > 0) & (mask < record.unknown_class) for mask in masks.values()], axis=0),
        spacing_mm[1:],
    )
    colours = np.array([(0, 0, 0, 0), *(to_rgba(label.colour, _OPACITY) for label in labels), _UNDRAWN_RGBA])
    columns = len(masks) if len(masks) <= _COLUMNS + 1 else _COLUMNS
    height_mm, width_mm = spacing_mm[1:] * plane[view].shape[:2]
    row_height_in = style.WIDTH_IN / columns * min(1.5, height_mm / width_mm) + 0.2
    figure, panels = panel_grid(len(masks), columns, row_height_in)
    for axes, (title, mask) in zip(panels, masks.items(), strict=True):
        _draw(axes, plane[view], colours[mask[view]], spacing_mm[1] / spacing_mm[2])
        style.label_axes(axes, title=title)
    keys = [Patch(color=label.colour) for label in labels]
    names = [style.literal(label.name) for label in labels]
    figure.legend(keys, names, loc="outside lower center", ncols=4, fontsize=style.FONT_PT - 1, frameon=False)
    caption = (
        f"{'The' if analysis.grid.is_picture else 'An axial slice of the'} test case with the median Dice at "
        f"the largest size, segmented by the first repeat of each size. The number is the Dice on this "
        f"{view_name} alone."
    )
    return Section(heading, [Picture(EXAMPLE_PICTURE, figure, caption)])


def _clearest_slice(reference: NDArray[np.uint8], label_count: int) -> int:
    """The slice that shows the labels best, each against its own best slice, so that a small one counts."""
    areas = np.array(
        [np.bincount(plane.ravel(), minlength=label_count + 1)[1 : label_count + 1] for plane in reference]
    )
    return int((areas / np.maximum(1, areas.max(axis=0))).sum(axis=1).argmax())


def _view(used: NDArray[np.bool_], spacing_yx_mm: NDArray[np.float64]) -> tuple[slice, ...]:
    """A square around the masks, as far as the scan reaches."""
    box = bounding_box(used)
    side_mm = (1 + 2 * _MARGIN_SHARE) * max(spacing_yx_mm * used[box].shape)
    middles = [(span.start + span.stop) / 2 for span in box]
    return tuple(
        slice(max(0, int(middle - side_mm / mm / 2)), int(middle + side_mm / mm / 2) + 1)
        for middle, mm in zip(middles, spacing_yx_mm, strict=True)
    )


def _draw(axes: Axes, plane: NDArray[np.float32], overlay: NDArray[np.float64], aspect: float) -> None:
    low, high = np.percentile(plane, [0.5, 99.9])
    scaled = np.clip((plane - low) / max(high - low, 1e-9), 0, 1)
    axes.imshow(np.broadcast_to(scaled, (*plane.shape[:2], 3)), origin="lower", aspect=aspect)
    axes.imshow(overlay, origin="lower", aspect=aspect, interpolation="nearest")
    axes.invert_xaxis()  # as radiologists view it: the patient's right on the left
    axes.set_axis_off()
