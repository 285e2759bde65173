"""The cohort check: duplicates, unfinished masks, missing channels and labels, and outliers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.core import Notice, Progress, UserError, no_progress, number_text
from engine.editing import rounded_size_text
from engine.imaging import ChannelProfile, Intensities, measure_intensities
from engine.importing.unfinished.finding import find_unfinished_masks
from engine.project import UNCODED, Case, Label, Project, image_by_case, label_sizes, why_unusable

_FEWEST_TO_COMPARE = 5
# A case stands out if no more than this share of the others lies within a factor of it. A cohort from
# two kinds of scanner thus raises no alarm, where a distance from the median would flag the smaller kind.
_RARE_SHARE = 0.02
_SPACING_FACTOR = 1.8
_INTENSITY_FACTOR = 10
_VOLUME_FACTOR = 2.5
# Lesions vary a hundredfold and organs twofold, so a volume must also be far out for its own structure.
_VOLUME_DEVIATIONS = 4

_Anomaly = tuple[Case, Notice]


def check_cohort(project: Project, progress: Progress = no_progress) -> list[Notice]:
    """A warning for each thing that needs a look, sorted by case. Excluded cases are passed over."""
    snapshot = project.snapshot()
    cases = snapshot.included
    unfinished = find_unfinished_masks(snapshot, progress)
    findings = [
        *_duplicates(cases, image_by_case(project, list(snapshot.cases.values()), progress)),
        *_channels(cases),
        *((snapshot.cases[notice.case], notice) for notice in unfinished),
        *_masks(cases, snapshot.labels, {notice.case for notice in unfinished}),
        *_spacings(cases),
        *_intensities(project, cases, progress),
        *_reading_warnings(cases),
    ]
    findings.sort(key=lambda finding: finding[0].id)
    return [replace(notice, case=case.id) for case, notice in findings]


def doubts_about_masks(
    cases: Sequence[Case], cohort: Iterable[Case], labels: Sequence[Label]
) -> list[Notice]:
    """What to ask before these cases are approved: a volume, or a lack, that is far from the cohort's."""
    asked = {case.id: case.model_copy(update={"state": "edited"}) for case in cases}
    others = [case for case in cohort if case.id not in asked and not why_unusable(case)]
    return [
        replace(notice, case=case.id)
        for case, notice in _masks([*others, *asked.values()], labels, set())
        if case.id in asked and notice.code in ("outlying-volume", "missing-label", "empty-mask")
    ]


def _reading_warnings(cases: Sequence[Case]) -> Iterator[_Anomaly]:
    """The warnings from the import."""
    by_kind: dict[object, list[_Anomaly]] = defaultdict(list)
    for case in cases:
        for place, warning in enumerate(case.warnings):
            # A case may have several with one code, such as one for each pair of structures that overlap.
            earlier = sum(each.code == warning.code for each in case.warnings[:place])
            by_kind[warning if warning.code == UNCODED else (warning.code, earlier)].append((case, warning))
    for alike in by_kind.values():
        yield from _once_if_common(alike, len(cases))


def _once_if_common(alike: list[_Anomaly], case_count: int) -> list[_Anomaly]:
    """These findings; or, if they hold for much of the cohort, the first alone, to bury nothing."""
    if len(alike) < max(_FEWEST_TO_COMPARE, case_count / 3):
        return alike
    case, first = alike[0]
    return [(case, replace(first, text=f"{first.text} The like holds for {len(alike) - 1:,} more cases."))]


def _duplicates(cases: Sequence[Case], images: dict[str, str]) -> Iterator[_Anomaly]:
    first_with_scan: dict[str, Case] = {}
    first_with_image: dict[str, Case] = {}
    first_with_mask: dict[str, Case] = {}
    for case in cases:
        if (first := first_with_scan.setdefault(case.scan_digest, case)) is not case:
            yield (
                case,
                Notice(
                    "duplicate-scan",
                    f"It is the same image as {first.id}. Studies keep the two on one side; exclude one.",
                ),
            )
        elif (first := first_with_image.setdefault(images[case.id], case)).patient != case.patient:
            text = f"It is a near copy of {first.id}: the same image, perhaps cropped, rescaled or flipped."
            yield case, Notice("near-copy", f"{text} Studies keep the two on one side.")
        elif case.mask and case.mask.voxels_by_label:
            first = first_with_mask.setdefault(case.mask.digest, case)
            if first.patient != case.patient:
                yield (
                    case,
                    Notice(
                        "duplicate-mask",
                        f"Its mask is the same as that of {first.id}, though the scans differ.",
                    ),
                )


def _channels(cases: Sequence[Case]) -> Iterator[_Anomaly]:
    counts = Counter(channel.name for case in cases for channel in case.channels)
    usual = [name for name, count in counts.items() if 2 * count >= len(cases)]
    for case in cases:
        own = [channel.name for channel in case.channels]
        if missing := [name for name in usual if name not in own]:
            yield (
                case,
                Notice(
                    "missing-channel", f"It has no {' or '.join(missing)} channel, only {', '.join(own)}."
                ),
            )


def _masks(cases: Sequence[Case], labels: Sequence[Label], unfinished: set[str]) -> Iterator[_Anomaly]:
    """Masks that are unlike the others. What an `unfinished` one lacks has been said already."""
    names = defaultdict(str, {label.value: label.name for label in labels})

    def may_lack(case: Case, value: int) -> bool:
        return case.id in unfinished or case.state == "approved" or value in case.unknown_labels(labels)

    counts = [(case, case.mask.voxels_by_label) for case in cases if case.mask]
    if len(counts) >= 0.8 * len(cases):
        yield from (
            (case, Notice("no-mask", "It has no mask, unlike most cases.")) for case in cases if not case.mask
        )
    empty = [
        (case, Notice("empty-mask", "Its mask is empty."))
        for case, voxels in counts
        if not voxels and not all(may_lack(case, value) for value in list(names) or [1])
    ]
    yield from _once_if_common(empty, len(cases))
    counts = [(case, voxels) for case, voxels in counts if voxels]
    if len(counts) < _FEWEST_TO_COMPARE:
        return
    few = max(1, _RARE_SHARE * len(counts))
    cases_with = Counter(value for _, voxels in counts for value in voxels)
    for case, voxels in counts:
        if rare := [f"'{names[v]}' (value {v})" for v in voxels if cases_with[v] <= few]:
            yield (
                case,
                Notice("rare-label", f"Its mask holds {', '.join(rare)}, which hardly any other mask does."),
            )
        if lacking := [
            f"'{names[v]}'"
            for v, n in cases_with.items()
            if v not in voxels and len(counts) - n <= few and not may_lack(case, v)
        ]:
            yield (
                case,
                Notice(
                    "missing-label",
                    f"Its mask lacks {', '.join(lacking)}, which nearly every other mask has.",
                ),
            )
    sizes: dict[tuple[int, str], list[tuple[Case, float]]] = defaultdict(list)
    for case, _ in counts:
        if case.id not in unfinished and not case.versions[-1].unknown_voxels:
            for value, size in label_sizes(case).items():
                sizes[value, case.grid.size_unit].append((case, size))
    for (value, _), measured in sorted(sizes.items(), key=lambda item: item[0]):
        yield from _outlying_sizes(names[value], measured)


def _outlying_sizes(name: str, measured: Sequence[tuple[Case, float]]) -> Iterator[_Anomaly]:
    logs = np.log([size for _, size in measured])
    deviations = abs(logs - np.median(logs))
    far = deviations > _VOLUME_DEVIATIONS * 1.4826 * np.median(deviations)
    for case, size in compress(measured, far & _isolated(np.exp(logs), _VOLUME_FACTOR)):
        own, usual = (rounded_size_text(each, case.grid) for each in (size, np.exp(np.median(logs))))
        yield case, Notice("outlying-volume", f"Its '{name}' measures {own}; the median is {usual}.")


def _spacings(cases: Sequence[Case]) -> Iterator[_Anomaly]:
    """Voxel sizes that are unlike the others, among volumes and among pictures that have one."""
    for noun, axes in (("voxels", 3), ("pixels", 2)):
        alike = [case for case in cases if case.grid.calibrated and case.grid.is_picture == (axes == 2)]
        spacings_mm = np.array([sorted(case.grid.spacing_ijk_mm[:axes]) for case in alike]).reshape(-1, axes)
        odd = _isolated(spacings_mm[:, 0], _SPACING_FACTOR) | _isolated(spacings_mm[:, -1], _SPACING_FACTOR)
        for index in np.flatnonzero(odd).tolist():
            own, usual = _sizes(spacings_mm[index]), _sizes(np.median(spacings_mm, axis=0))
            yield (
                alike[index],
                Notice("outlying-spacing", f"Its {noun} measure {own} mm; the median is {usual} mm."),
            )


def _sizes(sizes_mm: NDArray[np.float64]) -> str:
    return " × ".join(f"{size_mm:.3g}" for size_mm in sizes_mm)


def _intensities(project: Project, cases: Sequence[Case], progress: Progress) -> Iterator[_Anomaly]:
    by_channel: dict[str, list[tuple[Case, Intensities]]] = defaultdict(list)
    for done, case in enumerate(cases):
        progress(done, len(cases), f"Checking {case.id}")
        for index, channel in enumerate(case.channels):
            try:
                volume = project.load_channel(case, index)
            except UserError as error:
                yield case, error.about()
                continue
            measured = measure_intensities(volume)
            if _holds_only_labels(volume.voxels):
                yield (
                    case,
                    Notice(
                        "scan-like-mask",
                        f"Its {channel.name} holds only a few values, as a mask does. Were they swapped?",
                    ),
                )
            elif measured.high > measured.low:
                by_channel[channel.name].append((case, measured))
            elif volume.voxels.min() == volume.voxels.max():
                yield (
                    case,
                    Notice("blank-scan", f"Its {channel.name} is blank: every voxel is {measured.low:g}."),
                )
    for name, measures in by_channel.items():
        odd = _isolated([own.high - own.low for _, own in measures], _INTENSITY_FACTOR)
        in_hounsfield = [ChannelProfile.of([None], [own]).is_hounsfield for _, own in measures]
        if len(measures) >= _FEWEST_TO_COMPARE and np.mean(in_hounsfield) >= 0.8:
            odd |= [not own.could_be_hounsfield for _, own in measures]
        low, high = np.median([own[:2] for _, own in measures], axis=0)
        for case, own in (measures[index] for index in np.flatnonzero(odd)):
            its, typical = (" to ".join(map(number_text, each)) for each in (own[:2], (low, high)))
            message = f"The values of its {name} run from {its}; in a typical case, from {typical}."
            yield case, Notice("outlying-intensity", message)


def _holds_only_labels(voxels: NDArray[Any]) -> bool:
    sample = voxels[tuple(slice(None, None, max(1, length // 16)) for length in voxels.shape)]
    values = np.unique(sample)
    return 1 < len(values) <= 4 and values[0] == 0 and values[-1] < 8 and not (values % 1).any()


def _isolated(values: ArrayLike, factor: float) -> NDArray[np.bool_]:
    logs = np.log(np.asarray(values, float))
    if len(logs) < _FEWEST_TO_COMPARE:
        return np.zeros(len(logs), bool)
    ordered, reach = np.sort(logs), np.log(factor)
    neighbours = np.searchsorted(ordered, logs + reach, "right") - np.searchsorted(ordered, logs - reach) - 1
    return neighbours <= _RARE_SHARE * len(logs)
