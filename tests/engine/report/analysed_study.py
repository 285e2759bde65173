"""A study whose predictions are written by rule, so that every analysis is known beforehand."""

import numpy as np

from engine.imaging.grid import Grid
from engine.metrics.overlap import count_overlaps
from engine.project.project import Project
from engine.project.records import Channel, Label
from engine.studies.design import design_study
from engine.studies.prepared import pack_classes
from engine.studies.request import StudyRequest
from engine.studies.runs import RunResult

SIZES = (1, 2, 4, 8)
TEST_CASES = ("secret08", "secret09", "secret10", "secret11")


def truth_zyx(number):
    """Voxels hold 2 µl. An organ of 200 voxels a slice, and spots of 8, 16, 30 and 100 µl."""
    mask = np.zeros((20, 40, 40), np.uint8)
    mask[1 : 3 + number, 2:12, 2:22] = 1
    mask[0, 16:18, 0:2] = mask[5, 20:22, 10:14] = mask[10, 26:29, 20:25] = mask[18:20, 34:39, 34:39] = 2
    return mask


def predicted_zyx(number, size):
    """The organ is 4, 3, 2 and 1 columns short. The 100 µl spot has 1, 2, 3 and 4 of its 5 columns."""
    rank, mask = SIZES.index(size), truth_zyx(number)
    mask[:, 2:12, 18 + rank : 22] = mask[18:20, 34:39, 35 + rank :] = 0
    if size == 1:
        mask[0, 16:18, 0:2] = 0
        mask[15, 30, 5] = 2
    return mask


def write_run(run):
    predictions, overlaps = {}, {}
    for index, case in enumerate(run.test_cases):
        predicted = predicted_zyx(int(case[-2:]), run.size)
        predictions |= pack_classes(predicted, f"{index}_")
        overlaps[case] = count_overlaps(predicted, truth_zyx(int(case[-2:])), (1, 2))
    run.folder.mkdir(parents=True, exist_ok=True)
    np.savez(run.predictions_path, **predictions)
    np.save(run.history_path, np.array([[1, 0.0], [1, 0.0], [0.5, 0.7], [0.4, 0.9]], np.float32))
    RunResult(overlaps=overlaps, seconds=1, device="CPU").write(run.result_path)


def analysed_study(folder, names=("Organ", "Spots"), finished=True):
    project = Project.open_or_create(folder)
    project.put_labels(Label(value=value, name=name, colour="#ff5c5c") for value, name in enumerate(names, 1))
    channel = Channel(name="image", grid=Grid.from_spacing((40, 40, 20), (1, 1, 2)))
    for number in range(12):
        mask = truth_zyx(number).T
        scan = (100 + 50 * mask + np.random.default_rng(number).normal(0, 5, mask.shape)).astype(np.int16)
        project.add_case(f"secret{number:02}", f"patient{number}", [(channel, scan)], mask)
    request = StudyRequest(sizes=SIZES, repeats=2, steps=4, target=0.7, test_cases=TEST_CASES)
    study = design_study(project, request).store()
    for run in study.runs if finished else ():
        write_run(run)
    return study
