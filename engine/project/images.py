"""A case's images as the tools see them, and their statistics under each label."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from engine.core import Progress
from engine.editing import IntensityStatistics, is_among
from engine.imaging import COLOUR_CHANNELS, Labels, Scan, bounding_box, resample_scan
from engine.project.project import Project
from engine.project.records import Case, Label
from engine.project.store import ProjectStore


class ToolImage(NamedTuple):
    """An image on a case's grid, in RAS order."""

    grey: NDArray[Any]  # a colour picture's brightness
    planes: tuple[NDArray[Any], ...]  # the three colours, or the grey image alone


def load_image(project: ProjectStore, case: Case, channel: str = "") -> ToolImage:
    """The channel of this name; by default the first, or a colour picture as a whole."""
    if not channel and case.channel_names[:3] == COLOUR_CHANNELS:
        colours = tuple(project.load_channels(case, COLOUR_CHANNELS, aligned=True))
        (brightness,) = Scan(colours, is_colour=True).as_grey().volumes
        return ToolImage(brightness.to_ras().voxels, tuple(each.to_ras().voxels for each in colours))
    volume = project.load_channel(case, case.channel_index(channel))
    grey = resample_scan(volume, case.grid).to_ras().voxels
    return ToolImage(grey, (grey,))


class LabelStatistics(NamedTuple):
    """One label of one case, in one channel."""

    case: str
    label: str
    channel: str
    size: float
    size_unit: str
    is_partial: bool  # a part of the scan was not drawn, so the structure may be larger
    intensities: IntensityStatistics


def measure_labels(
    project: ProjectStore, case: Case, mask_ras: Labels, labels: Iterable[Label]
) -> Iterator[LabelStatistics]:
    """The statistics of each label that the mask holds. A region counts with the labels inside it."""
    images = {name: load_image(project, case, name).grey for name in case.channel_names}
    labelled = bounding_box(mask_ras)
    mask, labels = mask_ras[labelled], list(labels)
    is_partial, undrawn = bool(case.mask and case.mask.unknown_voxels), case.unknown_labels(labels)
    for label in labels:
        inside = is_among(mask, label.values)
        box = bounding_box(inside)
        if label.value not in undrawn and inside[box].size:
            for channel, image in images.items():
                values = image[labelled][box].T[inside[box].T]
                size, unit = case.grid.size_of(values.size), case.grid.size_unit
                yield LabelStatistics(
                    case.id, label.name, channel, size, unit, is_partial, IntensityStatistics.of(values)
                )


def measure_cases(project: Project, case_ids: Iterable[str], progress: Progress) -> list[LabelStatistics]:
    """The statistics of these cases' labels; with none given, of every case that is not excluded."""
    snapshot, statistics = project.snapshot(), list[LabelStatistics]()
    cases = [case for case in list(map(snapshot.case, case_ids)) or snapshot.included if case.mask]
    for done, case in enumerate(cases):
        progress(done, len(cases), f"Measuring {case.id}")
        statistics += measure_labels(project, case, project.load_mask(case).to_ras().voxels, snapshot.labels)
    return statistics


def statistics_table(statistics: Sequence[LabelStatistics]) -> tuple[list[str], list[list[object]]]:
    """The header and the rows of a table of these statistics, with figures to six digits."""
    header = ["case", "label", "channel", "size", "unit", *IntensityStatistics._fields, "drawn"]
    return header, [
        [
            *each[:3],
            round(each.size, 6),
            each.size_unit,
            *(float(f"{figure:.6g}") for figure in each.intensities),
            "partly" if each.is_partial else "fully",
        ]
        for each in statistics
    ]
