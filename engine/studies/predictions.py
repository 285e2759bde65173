"""A run's stored predictions, and the grids that they lie on."""

from collections.abc import Collection
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from engine.core import UserError
from engine.imaging import Grid
from engine.project import Case
from engine.studies.prepared import unpack_classes
from engine.studies.runs import Run
from engine.studies.study import Study


def load_predicted_classes(run: Run, case_id: str) -> NDArray[np.uint8]:
    """A run's stored prediction for one of its test cases: [z, y, x] on `study_grid`."""
    prefix = f"{run.test_cases.index(case_id)}_"
    try:
        with np.load(run.predictions_path) as stored:
            return unpack_classes(stored, prefix)
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise UserError(
            f"is missing or damaged, so the prediction for {case_id} cannot be "
            f"shown. Delete {run.result_path.name} beside it and resume the study to score this run again.",
            path=run.predictions_path,
        ) from error


def study_grid(study: Study, case: Case) -> Grid:
    """The grid that a study predicts on: that of its own first channel, which need not be the case's."""
    return next(channel.grid for channel in case.channels if channel.name == study.record.channels[0])


def grids_in_one_unit(study: Study, case_ids: Collection[str]) -> dict[str, Grid]:
    """The grid of each case that is still there. Unless all have one unit of size, they count voxels."""
    grids = {case.id: study_grid(study, case) for case in study.held_cases(case_ids)}
    if len({grid.size_unit for grid in grids.values()}) <= 1:
        return grids
    return {case: Grid.of_picture(grid.to_ras().shape_ijk) for case, grid in grids.items()}
