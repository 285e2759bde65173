"""The masks that a run predicted for its test cases."""

from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from engine.core import UserError
from engine.imaging import Grid, Volume, resample_mask
from engine.preprocessing import from_zyx, labels_from_classes
from engine.project import Case
from engine.studies.prepared import unpack_classes
from engine.studies.runs import Run
from engine.studies.study import Study


def load_prediction(study: Study, run: Run, case_id: str) -> Volume:
    """Label values on the case's grid. The case must be one of `run.test_cases`."""
    labels = labels_from_classes(load_predicted_classes(run, case_id), study.record.label_values)
    case = study.project.case(case_id)
    return resample_mask(from_zyx(labels, study_grid(study, case)), case.grid)


def load_predicted_classes(run: Run, case_id: str) -> NDArray[np.uint8]:
    """[z, y, x] on `study_grid`."""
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
    """A study predicts on its own first channel, which need not be the case's."""
    return next(channel.grid for channel in case.channels if channel.name == study.record.channels[0])
