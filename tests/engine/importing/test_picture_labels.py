import numpy as np
import pytest
from PIL import Image

from engine.workflows.label_edits import find_label, rename_label
from tests.engine.importing.cohorts import imported
from tests.engine.importing.test_importer import label_names, voxels_by_name

RED, GREEN, PURPLE, WHITE = (255, 0, 0), (0, 255, 0), (128, 0, 128), (255, 255, 255)


def write_pictures(root, ground=0, suffix="png", **cases):
    """For each case a colour picture, and a mask with a square of 256 pixels in each level or colour."""
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for case, paints in cases.items():
        noise = np.random.default_rng(ord(case)).integers(0, 255, (48, 80, 3), np.uint8)
        Image.fromarray(noise).save(root / f"images/{case}.png")
        mask = np.full((48, 80, *np.shape(paints[0])), ground, np.uint8)
        for index, paint in enumerate(paints):
            mask[16:32, 16 + 32 * index : 32 + 32 * index] = paint
        Image.fromarray(mask).save(root / f"masks/{case}.{suffix}")
    return root


def names_by_case(project):
    held = [voxels_by_name(project, case.id) for case in project.cases()]
    assert {count for each in held for count in each.values()} == {256}
    return [sorted(each) for each in held]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_grey_level_is_one_label_even_where_it_is_alone(tmp_path, suffix):
    source = write_pictures(tmp_path / "in", suffix=suffix, a=[255], b=[128], c=[255], d=[128])
    project, result = imported(tmp_path / "project", source)
    assert names_by_case(project) == [["Label 255"], ["Label 128"]] * 2
    assert not (result.problems or any(case.warnings for case in project.cases()))


def test_a_colour_is_one_label_under_any_name(tmp_path):
    source = write_pictures(tmp_path / "in", a=[WHITE], b=[PURPLE, RED], c=[GREEN], d=[RED])
    project, _ = imported(tmp_path / "project", source)
    assert names_by_case(project) == [["Label 255"], ["#800080", "Red"], ["Green"], ["Red"]]
    assert max(label_names(project)) == 255
    rename_label(project, find_label(project, "Red").value, "Tumour")
    imported(project.root, write_pictures(source, e=[RED, PURPLE]))
    assert names_by_case(project)[-1] == ["#800080", "Tumour"]


def test_a_label_file_names_colours(tmp_path):
    source = write_pictures(tmp_path / "in", a=[RED], b=[GREEN])
    (source / "labels.label").write_text('1 0 255 0 1 1 1 "Liver"\n2 255 0 0 1 1 1 "Tumour"\n')
    assert names_by_case(imported(tmp_path / "project", source)[0]) == [["Tumour"], ["Liver"]]


def test_a_mask_of_1_joins_masks_of_255(tmp_path):
    project, _ = imported(tmp_path / "project", write_pictures(tmp_path / "in", b=[255], c=[255]))
    imported(project.root, write_pictures(tmp_path / "in", a=[1]))
    assert names_by_case(project) == [["Label 255"]] * 3


def test_structures_that_are_drawn_on_white(tmp_path):
    source = write_pictures(tmp_path / "in", ground=255, a=[128, 0], b=[128], c=[0])
    project, result = imported(tmp_path / "project", source, labels={128: "Disc"})
    assert names_by_case(project) == [["Disc", "Label 255"], ["Disc"], ["Label 255"]]
    assert [note.code for note in result.notes] == ["white-background"]
