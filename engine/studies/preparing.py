"""Writes the arrays that a study's workers read."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from engine.errors import UserError
from engine.preprocessing.pipeline import prepare_image, spacing_zyx_mm
from engine.progress import Progress
from engine.studies.cohort import load_channels, load_classes
from engine.studies.prepared import PreparedCase
from engine.studies.study import Study

# Each thread holds one scan, which may be large.
_MAX_THREADS = 4


def prepare_cases(study: Study, case_ids: Iterable[str], threads: int, progress: Progress) -> None:
    missing = [case for case in dict.fromkeys(case_ids) if not study.prepared(case).exists()]
    pool = ThreadPoolExecutor(min(threads, _MAX_THREADS))
    try:
        for done, _ in enumerate(
            pool.map(lambda case: prepare_case(study, case, study.prepared(case)), missing)
        ):
            progress(done + 1, len(missing), "Preparing the scans")
    finally:
        pool.shutdown(cancel_futures=True)


def prepare_case(study: Study, case_id: str, destination: PreparedCase) -> None:
    project, record = study.project, study.record
    case = project.case(case_id)
    channels = load_channels(project, case, record.channels)
    grid = channels[0].grid
    try:
        image = prepare_image(channels, record.plan.preprocessing)
    except UserError as error:
        raise UserError(f"{case_id}: {error}") from error
    truth = load_classes(project, case, record.label_values, grid, record.cases[case_id].mask_version)
    destination.write(image, truth, spacing_zyx_mm(grid))
