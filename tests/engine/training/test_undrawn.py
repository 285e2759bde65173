"""What was not drawn teaches nothing and is not scored; a region is trained and scored whole."""

import numpy as np
import pytest
import torch

from engine.core.progress import no_progress
from engine.imaging.grid import Grid
from engine.preprocessing.pipeline import Preprocessing, finish_classes
from engine.preprocessing.scaling import resize_classes
from engine.project.project import Project
from engine.project.records import Channel, Label
from engine.studies.analysis import analyse
from engine.studies.design import design_study
from engine.studies.preparing import prepare_cases
from engine.studies.request import StudyRequest
from engine.studies.results import healthy_cases, study_answers
from engine.training.jobs import run_job
from engine.training.losses import Loss
from tests.cohorts import blob_case

CPU = torch.device("cpu")
IDS = [f"c{number}" for number in range(8)]


def project_of(folder, redraw, **details):
    """Blobs whose masks `redraw(number, mask)` has changed. The box is label 1, and its core label 5."""
    project = Project.open_or_create(folder)
    project.reserve_ignore_value(9)
    for number, case in enumerate(IDS):
        scan, mask = blob_case(number)
        channel = Channel(name="image", grid=Grid.from_spacing(scan.shape, (1, 1, 1)))
        own = {key: value(number) for key, value in details.items()}
        project.add_case(case, case, [(channel, scan)], redraw(number, mask), **own)
    return project


def trained(project, steps=60, **request):
    study = design_study(
        project, StudyRequest(sizes=(6,), steps=steps, test_cases=IDS[:2], **request)
    ).store()
    prepare_cases(study, study.record.cases, no_progress)
    run_job("cpu", study.job(study.runs[0]))
    return study, study.runs[0].result()


def one_hot(classes, count):
    return torch.nn.functional.one_hot(torch.tensor([classes]), count + 1)[..., :count].mT.float()


def test_undrawn_voxels_give_no_gradient_and_leave_the_loss_as_if_cut_out():
    logits, target = torch.randn(1, 3, 6, requires_grad=True), one_hot([0, 1, 2, 1, 3, 3], 3)
    loss = Loss("cross_entropy_and_dice", [(1,), (2,)], CPU)
    value, _ = loss(logits, target)
    value.backward()
    assert not logits.grad[..., 4:].any()
    torch.testing.assert_close(value, loss(logits[..., :4], target[..., :4])[0])


def test_predicting_a_structure_that_was_not_drawn_costs_nothing():
    shown_as = torch.tensor([[[1.0, 0, 1], [0, 1, 0], [0, 0, 1]]])
    loss, drawn = Loss("cross_entropy_and_dice", [(1,), (2,)], CPU), one_hot([0, 0, 1, 1], 3)
    assert loss(50 * one_hot([0, 2, 1, 1], 3), drawn, shown_as)[0] == pytest.approx(0, abs=1e-5)
    assert loss(50 * one_hot([0, 0, 2, 1], 3), drawn, shown_as)[0] > 1


def test_a_regions_dice_counts_the_labels_inside_it():
    _, dice = Loss("cross_entropy_and_dice", [(1, 2), (2,)], CPU)(
        50 * one_hot([1] * 1000 + [2] * 1000, 3), one_hot([2] * 2000, 3)
    )
    assert dice == pytest.approx((1 + 2 / 3) / 2, abs=0.001)


@pytest.mark.parametrize("depth", [6, 12, 24, 48])
def test_lone_drawn_slices_survive_resizing(depth):
    classes = np.full((24, 4, 4), 2, np.uint8)
    classes[1::4] = [0, 0, 1, 1]
    resized = resize_classes(classes, (depth, 4, 4), unknown_class=2)
    drawn = resized[(resized != 2).all(axis=(1, 2))]
    assert len(drawn) == max(6, depth // 4) and (drawn == [0, 0, 1, 1]).all()


def test_a_second_finding_is_kept_and_a_speck_is_not():
    found = np.zeros((10, 10, 30), bool)
    found[:, :, :10] = found[:6, :6, 14:20] = found[:2, :2, 26:28] = True
    settings = Preprocessing(spacing_zyx_mm=(1, 1, 1), windows_hu=(None,), single_component_classes=(1,))
    probabilities = np.stack([~found, found]).astype(np.uint8) * 255
    assert finish_classes(probabilities, found.shape, settings).sum() == 1000 + 216


@pytest.mark.slow
def test_every_fourth_slice_teaches_the_whole_structure(tmp_path):
    def sparse(number, mask):
        if number != 0:
            mask[:, :, np.arange(12) % 4 != number % 4] = 9
        return mask

    study, result = trained(project_of(tmp_path, sparse), steps=150)
    whole, partial = (result.overlaps[case] for case in IDS[:2])
    assert (whole[0].truth_voxels, partial[0].truth_voxels) == (8**3 - 4**3, 2 * 8**2 - 4**2)
    assert min(each.dice for each in (*whole, *partial)) > 0.8
    measured = analyse(study, study.validity(study.project.snapshot())).runs[0].cases
    assert measured["c1"][0].metrics["dice"] == partial[0].dice
    assert measured["c1"][0].metrics["truth_ml"] is None and measured["c0"][0].metrics["truth_ml"] == 0.448


@pytest.mark.slow
def test_a_structure_drawn_in_few_cases_is_learned_and_scored_only_there(tmp_path):
    has_core = {0, 2, 3}
    project = project_of(
        tmp_path,
        lambda number, mask: mask if number in has_core else np.minimum(mask, 1),
        drawn_labels=lambda number: None if number in has_core else (1,),
    )
    project.put_labels([Label(value=1, name="Box", colour="#ff0000", includes=(5,))])
    study, result = trained(project)
    assert [result.overlaps[case][0].truth_voxels for case in IDS[:2]] == [8**3, 8**3]
    assert result.dice(0) > 0.9
    assert list(result.case_dice(1)) == ["c0"] and result.dice(1) > 0.8
    assert healthy_cases(study, result, 1) == (0, 0)

    project.update_case("c1", lambda case: case.model_copy(update={"drawn_labels": None}))
    assert study.validity(project.snapshot()).changed == {"c1"}


@pytest.mark.slow
def test_a_finding_in_a_healthy_case_is_reported(tmp_path):
    study, result = trained(
        project_of(tmp_path, lambda number, mask: np.minimum(mask, 1) if number == 1 else mask)
    )
    assert healthy_cases(study, result, 1) == (1, 1)
    notes = study_answers(study, study.results(), None)[0].notes
    assert any("without Label 5: 1." in note.text and "found it in 1 of them" in note.text for note in notes)


def test_a_region_chosen_alone_takes_in_the_labels_inside_it(tmp_path):
    project = project_of(tmp_path, lambda number, mask: mask)
    project.put_labels([Label(value=2, name="Both", colour="#ff0000", includes=(1, 5), is_union=True)])
    study = design_study(project, StudyRequest(sizes=(6,), test_cases=IDS[:2], labels=(2,)))
    prepare_cases(study, ["c0"], no_progress)
    assert np.bincount(study.prepared("c0").truth()[0].ravel())[1:].tolist() == [8**3]
