"""Writes the arrays that a study's workers read."""

from collections.abc import Iterable
from contextlib import closing

import numpy as np

from engine.core import Progress, UserError, parallel_map
from engine.preprocessing import (
    Cache,
    classes_from_labels,
    classes_on_grid,
    native_shape_zyx,
    no_cache,
    prepare_image,
    spacing_zyx_mm,
    to_zyx,
)
from engine.studies.prepared import PreparedCase
from engine.studies.study import Study


def prepare_cases(study: Study, case_ids: Iterable[str], progress: Progress) -> None:
    """Prepares those of the cases that are not in the study's cache yet."""
    missing = [case for case in dict.fromkeys(case_ids) if not study.prepared(case).exists()]
    done = 0

    def report() -> None:
        progress(done, len(missing), "Preparing the scans")

    def prepare(case_id: str) -> None:
        prepare_case(study, case_id, study.prepared(case_id))

    # The threads are not waited for, so that a large scan does not delay a pause.
    with closing(parallel_map(prepare, missing, while_waiting=report, wait_on_stop=False)) as prepared:
        for _ in prepared:
            done += 1
            report()


def prepare_case(study: Study, case_id: str, destination: PreparedCase) -> None:
    """Preprocesses one scan as the plan says, with the version of its mask that the study pinned."""
    project, record, settings = study.project, study.record, study.record.plan.preprocessing
    case, pinned = project.case(case_id), record.cases.get(case_id)
    channels = project.load_channels(case, record.channels)
    grid = channels[0].grid
    values, ignore_value = [label.values for label in record.labels], project.info.ignore_value
    cache: Cache = no_cache
    try:
        if pinned is None:  # an unlabelled scan
            reference = np.zeros(native_shape_zyx(grid), np.uint8)
        elif settings.brain:
            from engine.project import aligned_mask, case_cache, open_head  # SimpleITK is slow to load

            cache = case_cache(project, case)
            mask = aligned_mask(project, case, open_head(project, case, settings.brain), pinned.mask_version)
            reference = classes_from_labels(to_zyx(mask), values, ignore_value)
        else:
            reference = classes_on_grid(
                project.load_mask(case, pinned.mask_version), grid, values, ignore_value
            )
        image = prepare_image(channels, settings, cache=cache)
    except UserError as error:
        raise UserError(error.about(case=case_id).text, case=case_id, code=error.notice.code) from error
    destination.write(image, reference, spacing_zyx_mm(grid), record.unknown_class)
