import json

import numpy as np
import pytest

from engine.workflows.label_edits import define_region, find_label
from tests.engine.importing.cohorts import imported, mask_voxels, save, scan_voxels
from tests.engine.importing.test_undrawn_masks import write_cases

WHOLE, CORE, SPOT = (mask_voxels(block=np.s_[2 : 2 + side, 2 : 2 + side, 2:4]) for side in (6, 4, 2))
APART = mask_voxels(block=np.s_[10:, 8:, 6:])


def region_sizes(project, case_id):
    return {label.name: project.case(case_id).mask.voxels_of(label) for label in project.info.labels}


def described(root, labels, **fields):
    (root / "dataset.json").write_text(json.dumps({"labels": {"background": 0} | labels} | fields))
    return root


@pytest.mark.parametrize(
    ("labels", "order", "sizes"),
    [
        ({"a": [1, 2, 3], "b": [2, 3], "c": [3]}, [1, 2, 3], {"a": 72, "b": 32, "c": 8}),
        ({"a": [1, 2, 3], "b": [2, 3], "c": 2}, [1, 3, 2], {"a": 72, "b": 32, "c": 24}),
        ({"c": 3, "b": [3, 2], "a": [1, 2, 3]}, None, {"a": 72, "b": 32, "c": 8}),
        ({"a": [1, 2, 3], "c": 3}, [1, 3], {"a": 72, "Label 2": 24, "c": 8}),
        ({"x": 1, "y": 2, "z": 3, "ends": [1, 3]}, None, {"x": 40, "y": 24, "z": 8, "ends": 48}),
        ({"a": [1, 2], "b": [2, 3]}, [1, 2], {"a": 64, "Label 2": 24, "b": 32}),
    ],
)
def test_regions_in_dataset_json(tmp_path, labels, order, sizes):
    source = described(write_cases(tmp_path / "in", p=WHOLE + CORE + SPOT), labels, regions_class_order=order)
    project, result = imported(tmp_path / "project", source)
    assert region_sizes(project, "p") == sizes
    assert np.array_equal(project.load_mask(project.case("p")).voxels, WHOLE + CORE + SPOT)
    assert [note.code for note in result.notes] == ["regions"]


def test_importing_again_gives_an_earlier_import_its_regions(tmp_path):
    project, _ = imported(tmp_path / "project", write_cases(tmp_path / "in", p=WHOLE + CORE))
    imported(project.root, described(tmp_path / "in", {"organ": [1, 2], "core": 2}))
    assert region_sizes(project, "p") == {"organ": 72, "core": 32}


def test_files_that_lie_inside_each_other_keep_all_their_voxels(tmp_path):
    source = write_cases(
        tmp_path / "in",
        a={"whole": WHOLE, "core": CORE, "spot": SPOT, "node": APART},
        b={"whole": WHOLE, "core": CORE, "spot": CORE},  # no size says which is the inner one
        c={"whole": WHOLE, "core": 0 * CORE, "spot": 0 * CORE},
    )
    for _ in range(2):
        project, result = imported(tmp_path / "project", source)
        assert region_sizes(project, "a") == {"whole": 72, "core": 32, "spot": 8, "node": 8}
        assert region_sizes(project, "b") == {"whole": 72, "core": 32, "spot": 32, "node": 0}
        assert not (result.overlaps or result.problems or any(case.warnings for case in project.cases()))
    assert (result.labelled, result.notes) == ([], [])


def test_regions_survive_an_export(tmp_path, cli):
    source = write_cases(tmp_path / "in", a={"liver": WHOLE, "tumour": CORE, "node": APART})
    first, _ = imported(tmp_path / "first", source)
    define_region(first, "Disease", [find_label(first, name).value for name in ("tumour", "node")])
    cli("export-masks", first.root, tmp_path / "labels")
    second, _ = imported(tmp_path / "second", save(tmp_path / "a.nii.gz", scan_voxels("a")))
    imported(second.root, tmp_path / "labels")
    assert region_sizes(second, "a") == {"liver": 72, "tumour": 32, "node": 8, "Disease": 40}


def test_a_structure_that_lies_outside_in_one_case_is_not_nested(tmp_path):
    cases = {f"p{n}": {"liver": WHOLE, "tumour": CORE} for n in range(3)}
    source = write_cases(tmp_path / "in", **cases, q={"liver": WHOLE, "tumour": APART})
    project, result = imported(tmp_path / "project", source)
    assert region_sizes(project, "q") == {"liver": 72, "tumour": 8}
    assert result.overlaps == {("tumour", "liver"): 3}


def test_a_later_structure_outside_its_region_is_listed(tmp_path):
    source = write_cases(tmp_path / "in", p={"liver": WHOLE, "tumour": CORE})
    imported(tmp_path / "project", source)
    _, result = imported(tmp_path / "project", write_cases(source, q={"liver": WHOLE, "tumour": APART}))
    assert [(each.case, each.code) for each in result.problems] == [("q", "outside-region")]


def test_a_structure_that_was_chosen_to_win_is_no_region(tmp_path):
    source = write_cases(tmp_path / "in", p={"liver": WHOLE, "tumour": CORE})
    project, _ = imported(tmp_path / "project", source, priority=["Liver"])
    assert region_sizes(project, "p") == {"liver": 72, "tumour": 0}


def test_layers_of_one_file_are_nested_too(tmp_path):
    save(tmp_path / "in/p.nii.gz", scan_voxels(0))
    save(tmp_path / "in/p_seg.nii.gz", np.stack([CORE, WHOLE, SPOT], axis=3))
    project, _ = imported(tmp_path / "project", tmp_path / "in", labels={1: "TC", 2: "WT", 3: "ET"})
    assert region_sizes(project, "p") == {"WT": 72, "TC": 32, "ET": 8}
