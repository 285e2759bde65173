"""How closely a second reader agrees with the project's masks: the ceiling on any learning curve."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from engine.core import cases_text
from engine.curves import score_text
from engine.metrics import Overlap, count_overlaps, mean_of_defined
from engine.project import PROJECT_FILE, Case, Project, why_unusable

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
            f"A second reader agrees with the masks at Dice {score_text(self.dice)} "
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


def reader_agreement(project: Project, values: Sequence[int]) -> Agreement | None:
    """The two readers' agreement on these labels; None until enough cases with them have been read twice."""
    scores = {}
    for reading in second_readings(project):
        if not (is_finished(reading) and project.has_case(reading.id)):
            continue
        case = project.case(reading.id)
        if not why_unusable(case) and (case.scan_digest, case.grid) == (reading.scan_digest, reading.grid):
            digests = (case.versions[-1].digest, reading.versions[-1].digest)
            overlaps = _overlaps(project, case.id, digests)
            dice = mean_of_defined(overlaps[value].dice for value in values if value in overlaps)
            if dice is not None:
                scores[case.id] = dice
    return Agreement(scores) if len(scores) >= MIN_CASES else None


@lru_cache(maxsize=1000)
def _overlaps(project: Project, case_id: str, digests: tuple[str, str]) -> dict[int, Overlap]:
    """The overlap of a case's two readings, by label.

    The digests tell the cache when a mask has changed: a curve asks again after every run.
    """
    masks, values = [], set[int]()
    for each in (Project(second_reader_folder(project)), project):
        case = each.case(case_id)
        masks.append(each.load_mask(case).voxels)
        values |= case.versions[-1].voxels_by_label.keys()
    return dict(zip(values, count_overlaps(masks[0], masks[1], values), strict=True))
