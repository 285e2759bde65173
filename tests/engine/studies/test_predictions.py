import numpy as np
import pytest

from engine.assist.assistance import Assistance
from engine.core.errors import UserError
from engine.imaging.grid import Grid
from engine.project.records import Channel
from engine.studies.prepared import pack_classes
from tests.cohorts import blob_case, blob_project
from tests.engine.report.made_studies import made_study


def test_a_prediction_comes_back_with_label_values_on_the_cases_own_axes(tmp_path):
    project = blob_project(tmp_path / "project", count=4)
    scan, mask = blob_case(99)
    # i runs superior, j to the left, k anterior.
    grid = Grid.from_affine(scan.shape, [[0, -1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]])
    project.add_case("turned", "other", [(Channel(name="image", grid=grid), scan)], mask)
    study = made_study(project, finished=False, sizes=(2,), test_cases=("turned",))
    run = study.runs[0]
    with pytest.raises(UserError, match="missing or damaged"):
        Assistance(study.project).scored_prediction(study, run, "turned")

    classes_zyx = np.zeros((16, 12, 16), np.uint8)
    classes_zyx[1, 2, 3] = 2
    run.folder.mkdir(parents=True)
    np.savez(run.predictions_path, **pack_classes(classes_zyx, "0_"))
    predicted = Assistance(study.project).scored_prediction(study, run, "turned")
    assert predicted.grid == grid
    assert np.argwhere(predicted.voxels).tolist() == [[1, 12, 2]] and predicted.voxels.max() == 5
