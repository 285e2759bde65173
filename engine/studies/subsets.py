"""Which cases each run of a study trains on, and which it is scored on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from engine.studies.folds import held_out_sets
from engine.studies.records import StudyRecord
from engine.studies.split import Groups, apart_from, early_forecast_order, training_order

# Each costs a run, so only the largest sites are left out.
_MOST_LEFT_OUT_SITES = 5
_MIN_SITE_PATIENTS = 2


class Subset(NamedTuple):
    """The cases of one run."""

    repeat: int  # from 1; 0 for a pilot run
    train: Sequence[str]
    test: Sequence[str]
    fold: int = 0
    left_out_site: str = ""


def ladder_subsets(record: StudyRecord, groups: Groups) -> Iterator[Subset]:
    """The subsets behind the curve, in the order of training."""
    split, picked = record.split, record.chosen_by_model
    is_independent = record.request.independent_subsets
    intake = {case: number for number, added in enumerate(split.additions, start=1) for case in added}

    @cache
    def fold_order(draw: str, fold: int) -> list[str]:
        """An order for each fold, or all of them would share one lucky or unlucky subset."""
        order = training_order(split.pool, groups, record.seed, f"{draw}/fold{fold}")
        return sorted(order, key=lambda case: (case in picked, intake.get(case, 0)))

    for repeat, order in enumerate(record.orders, start=1):
        for size in early_forecast_order(record.sizes):
            draw = f"{repeat}/{size}" if is_independent else str(repeat)
            run_count = record.runs_per_size.get(size, len(split.folds))
            for fold, held_out in enumerate(held_out_sets(split.folds, run_count), start=1):
                yield Subset(
                    repeat, apart_from(held_out, fold_order(draw, fold), groups)[:size], held_out, fold
                )
            if not split.folds:
                own = training_order(order, groups, record.seed, draw, picked) if is_independent else order
                yield Subset(repeat, own[:size], _scored_cases(record, own[:size], groups))


def final_subsets(record: StudyRecord) -> list[Subset]:
    """Under cross-validation, the subset of the study's model: every case, and so none to score it on."""
    return [Subset(1, record.orders[0], ())] if record.split.folds and not record.trained_by else []


def scored_by_site(record: StudyRecord) -> dict[str, list[str]]:
    """The scored cases of each site that has enough, the largest first; none unless there are two sites."""
    if len({pinned.site for pinned in record.cases.values()} - {""}) < 2:
        return {}
    cases = defaultdict(list)
    for case in record.split.scored:
        cases[record.cases[case].site].append(case)
    sites = sorted(cases, key=lambda site: (-len(cases[site]), site))
    return {
        site: cases[site]
        for site in sites
        if site and record.patient_count(cases[site]) >= _MIN_SITE_PATIENTS
    }


def site_subsets(record: StudyRecord, groups: Groups) -> Iterator[Subset]:
    """For each large site, a subset of the other sites, at the ladder's largest size that they fill."""
    request, picked = record.request, record.chosen_by_model
    if not request.leave_sites_out or record.trained_by or record.plan.training.prescribes_length:
        return
    for site, scored in list(scored_by_site(record).items())[:_MOST_LEFT_OUT_SITES]:
        # A case whose site is unknown may be from this one.
        doubtful = [case for case, pinned in record.cases.items() if pinned.site in (site, "")]
        others = [case for case in apart_from(doubtful, record.orders[0], groups) if case not in picked]
        if sizes := [size for size in record.sizes if size <= len(others)]:
            yield Subset(1, others[: sizes[-1]], scored, left_out_site=site)


def _scored_cases(record: StudyRecord, train_cases: Sequence[str], groups: Groups) -> Sequence[str]:
    split = record.split
    if not record.scored_on_remaining:
        return split.test
    return sorted({*split.test, *apart_from(train_cases, split.pool, groups)} - record.chosen_by_model)
