"""Writes the arrays that a study's workers read."""

from collections.abc import Iterable
from contextlib import suppress
from multiprocessing import TimeoutError as StillWorking
from multiprocessing.pool import ThreadPool

from engine.errors import UserError
from engine.preprocessing.pipeline import classes_from_labels, prepare_image, spacing_zyx_mm, to_zyx
from engine.progress import Progress
from engine.project.brain_cache import case_cache
from engine.studies.cohort import load_channels, load_classes
from engine.studies.prepared import PreparedCase
from engine.studies.study import Study

# Each thread holds one scan, which may be large.
_MAX_THREADS = 4
_POLL_S = 0.2


def prepare_cases(study: Study, case_ids: Iterable[str], threads: int, progress: Progress) -> None:
    missing = [case for case in dict.fromkeys(case_ids) if not study.prepared(case).exists()]
    # Unlike an executor, this pool does not wait for its threads, so a large scan does not delay a pause.
    with ThreadPool(min(threads, _MAX_THREADS)) as pool:
        ended = pool.imap_unordered(lambda case: prepare_case(study, case, study.prepared(case)), missing)
        done = 0
        while done < len(missing):
            with suppress(StillWorking):
                ended.next(_POLL_S)
                done += 1
            progress(done, len(missing), "Preparing the scans")


def prepare_case(study: Study, case_id: str, destination: PreparedCase) -> None:
    project, record = study.project, study.record
    case = project.case(case_id)
    channels = load_channels(project, case, record.channels)
    grid = channels[0].grid
    try:
        image = prepare_image(channels, record.plan.preprocessing, cache=case_cache(project, case))
    except UserError as error:
        raise UserError(f"{case_id}: {error}") from error
    version = record.cases[case_id].mask_version
    if brain := record.plan.preprocessing.brain:
        from engine.studies.brains import aligned_mask, open_head

        mask = aligned_mask(project, case, open_head(project, case, brain), version)
        truth = classes_from_labels(to_zyx(mask), record.label_values)
    else:
        truth = load_classes(project, case, record.label_values, grid, version)
    destination.write(image, truth, spacing_zyx_mm(grid))
