"""How closely readers agree with each other: the ceiling on any learning curve."""

import itertools
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from engine.core import UserError, cases_text
from engine.curves import score_text
from engine.imaging import MAX_LABEL, Labels, renumbered
from engine.importing import label_key
from engine.metrics import count_overlaps, mean_of_defined
from engine.project import (
    CASE_FILE,
    PROJECT_FILE,
    Case,
    Label,
    Project,
    Reading,
    folders_with_readings,
    load_reading,
    read_case,
    readings_of,
    why_unusable,
)
from engine.storage import INTEGRITY_LOG, read_intact

MIN_CASES = 3


@dataclass(frozen=True, slots=True)
class Agreement:
    """Inter-rater Dice, counted as a study counts it: the mean over cases of the mean over labels."""

    case_dice: dict[str, float]

    @property
    def dice(self) -> float:
        return statistics.fmean(self.case_dice.values())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the mean."""
        from scipy.special import stdtrit

        count = len(self.case_dice)
        margin = (
            float(stdtrit(count - 1, 0.975)) * statistics.stdev(self.case_dice.values()) / math.sqrt(count)
        )
        return max(0, self.dice - margin), min(1, self.dice + margin)

    @property
    def sentence(self) -> str:
        low, high = map(score_text, self.interval)
        return (
            f"The readers agree with each other at Dice {score_text(self.dice)} "
            f"(95% interval {low} to {high}, from {cases_text(len(self.case_dice))})."
        )


def second_reader_folder(project: Project) -> Path:
    """The second reader's folder: a project of its own, so that they see no mask and no model."""
    return project.root / "second-reader"


def second_readings(project: Project) -> list[Case]:
    """The cases of the second reader's project, finished or not."""
    folder = second_reader_folder(project)
    return list(Project(folder).saved_snapshot().cases.values()) if (folder / PROJECT_FILE).exists() else []


def is_finished(reading: Case) -> bool:
    """Whether a second reading counts: approved or imported, and made without a model.

    A mask that is half drawn would lower the ceiling, and a model's is no second opinion.
    """
    if reading.mask is None or why_unusable(reading) or reading.mask.model_help != "none":
        return False
    return reading.state == "approved" or reading.mask.origin == "imported"


def cases_read_twice(project: Project, second_ids: Iterable[str] = ()) -> list[Case]:
    """The cases that came with readers' masks, and these others. No other case's record is read."""
    listed = (project.case_folder(case_id) for case_id in second_ids if project.has_case(case_id))
    folders = sorted({*folders_with_readings(project), *listed})
    return read_intact((folder / CASE_FILE for folder in folders), read_case)


def independent_readings(project: Project, case: Case) -> list[Reading]:
    """The imported readings of a case that can be compared: with each other, or a lone one with its mask."""
    kept = readings_of(project, case.id)
    own = [reading for reading in kept if reading.is_independent]
    if len(own) == 1:
        # The mask is another reader's, unless it came from this reading or from a consensus with it.
        is_related = len(kept) > 1 or any(version.digest == own[0].digest for version in case.versions)
        return [] if is_related or case.mask is None or case.mask.model_help == "draft" else own
    return own


def reader_agreement(project: Project, values: Sequence[int]) -> Agreement | None:
    """The readers' agreement on these labels; None until enough cases with them have been read twice.

    A case with more than two readings counts as the mean over its pairs of readers.
    """
    second = {reading.id: reading for reading in second_readings(project) if is_finished(reading)}
    snapshot = project.saved_snapshot(cases_read_twice(project, second))
    scores = {}
    for case in snapshot.labelled().values():
        masks = _masks_to_compare(project, case, second.get(case.id))
        pairs = _pair_dice(project, case.id, masks, snapshot.labels) if masks else []
        dice = mean_of_defined(mean_of_defined(pair.get(value) for value in values) for pair in pairs)
        if dice is not None:
            scores[case.id] = dice
    return Agreement(scores) if len(scores) >= MIN_CASES else None


class _ComparedMask(NamedTuple):
    """Where one reader's mask of a case lies. Its digest tells a cache when it has changed."""

    project: Project
    reading: Reading
    version: int | None = None  # None for a reading that was imported beside the case's mask

    @classmethod
    def latest(cls, project: Project, case: Case) -> Self:
        mask = case.versions[-1]
        values = tuple(mask.voxels_by_label)
        reading = Reading(reader="", drawn_labels=case.drawn_labels, digest=mask.digest, values=values)
        return cls(project, reading, mask.number)


def _masks_to_compare(project: Project, case: Case, second: Case | None) -> tuple[_ComparedMask, ...]:
    if second and (case.scan_digest, case.grid) == (second.scan_digest, second.grid):
        return _ComparedMask.latest(project, case), _ComparedMask.latest(
            Project(second_reader_folder(project)), second
        )
    masks = tuple(_ComparedMask(project, reading) for reading in independent_readings(project, case))
    return (_ComparedMask.latest(project, case), *masks) if len(masks) == 1 else masks


# Cached, since a curve asks again after every run.
@lru_cache(maxsize=5000)
def _pair_dice(
    project: Project, case_id: str, masks: tuple[_ComparedMask, ...], labels: tuple[Label, ...]
) -> list[dict[int, float | None]]:
    """For each pair of readers, the Dice of the labels that both looked for, where both drew."""
    ignore_value, pairs = project.info.ignore_value or MAX_LABEL, []
    try:
        loaded = [_loaded(case_id, mask, labels, ignore_value) for mask in masks]
    except UserError as error:
        INTEGRITY_LOG.warning("Warning: left out %s", error)
        return []
    for (first, first_unknown), (second, second_unknown) in itertools.combinations(loaded, 2):
        second = np.where(first == ignore_value, first, second)
        known = [label for label in labels if label.value not in first_unknown | second_unknown]
        overlaps = count_overlaps(first, second, [label.values for label in known], ignore_value)
        pairs.append({label.value: overlap.dice for label, overlap in zip(known, overlaps, strict=True)})
    return pairs


def _loaded(
    case_id: str, mask: _ComparedMask, labels: Sequence[Label], ignore_value: int
) -> tuple[Labels, set[int]]:
    """A reader's voxels with the values of `labels`, and the labels that the reader did not draw.

    The second reader's project numbers its labels itself, so they are matched by name, or else by value.
    """
    project, reading, info = mask.project, mask.reading, mask.project.info
    if mask.version:
        voxels = project.load_mask(project.case(case_id), mask.version).voxels
    else:
        voxels = load_reading(project, case_id, reading)
    by_name = {label_key(label.name): label.value for label in labels}
    named = {by_name.get(label_key(label.name)) for label in info.labels}
    values = {
        each.value: by_name.get(label_key(each.name), 0 if each.value in named else each.value)
        for each in info.labels
    }
    values |= {info.ignore_value: ignore_value} if info.ignore_value else {}
    unknown: set[int] = set()
    if reading.drawn_labels is not None:
        known = {values.get(value) for value in (*reading.drawn_labels, *reading.values)}
        unknown = {
            each.value
            for each in labels
            if not known.issuperset(each.includes if each.is_union else [each.value])
        }
    shared = set(reading.shared_labels)
    unknown |= shared | {
        each.value for each in labels if each.is_union and shared.intersection(each.includes)
    }
    return renumbered(voxels, values), unknown
