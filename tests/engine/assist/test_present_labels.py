"""A model's drafts follow what has happened to the project's labels."""

import numpy as np
import pytest

from engine.assist.predictions import Prediction
from engine.project.label_list import retire_labels
from engine.project.records import Label, ProjectInfo
from tests.engine.importing.cohorts import imported, write_cohort, write_model


def label(value, name):
    return Label(value=value, name=name, colour="#ff0000")


@pytest.fixture
def project(tmp_path):
    project, _ = imported(tmp_path / "project", write_cohort(tmp_path / "in", 1, masks=False))
    write_model(tmp_path / "model.onnx")  # its Block has the value 3
    return project


def accept(cli, project):
    model = project.root.with_name("model.onnx")
    return cli("draft", project.root, "--accept", "--include-test", "--model", model)


def test_a_draft_does_not_bring_a_merged_label_back(cli, project):
    project.put_labels([label(1, "Cube"), label(2, "Box"), label(3, "Block")])
    retire_labels(project, [3], heir=2)
    retire_labels(project, [2], heir=1)
    assert accept(cli, project).code == 0
    assert project.case("case0").mask.voxels_by_label == {1: 48}
    assert [each.name for each in project.info.labels] == ["Cube"]


def test_probabilities_follow_merges_and_deletions():
    info = ProjectInfo(retired_labels=(label(2, "B"), label(3, "C")), heirs={2: 1, 3: 0})
    levels = np.uint8([[10, 0], [100, 0], [120, 5], [25, 251]]).reshape(4, 2, 1, 1)
    present = Prediction(np.uint8([2, 3]).reshape(2, 1, 1), [1, 2, 3], levels).in_present_labels(info)
    assert (present.values, present.labels.ravel().tolist()) == ([1], [1, 0])
    assert present.probabilities.reshape(2, 2).tolist() == [[35, 251], [220, 5]]


def test_a_models_structure_is_not_taken_for_what_was_not_drawn(cli, project):
    project.update_info(lambda info: info.model_copy(update={"ignore_value": 3}))
    assert "not drawn" in accept(cli, project).err
    assert project.case("case0").mask is None
