"""What the words in masks' names and folders stand for: structures, readers or a template's space."""

import numpy as np
import pytest

from engine.importing.discovery import propose
from engine.importing.layouts.manifest_writing import edit_text, write_manifest
from tests.engine.importing.cohorts import imported, mask_voxels, save, scan_voxels
from tests.engine.importing.test_questions import codes, write

DRAWN = mask_voxels()  # 48 voxels
SHIFTED = mask_voxels(block=np.s_[3:7, 3:7, 2:5])  # shares 36 of its 48
WIDER = mask_voxels(block=np.s_[2:7, 3:7, 2:5])  # 60, with all of the 48
INSIDE = mask_voxels(block=np.s_[3:5, 3:7, 2:5])  # 24 of the 48


def voxels_by_name(project):
    names = {label.value: label.name for label in project.info.labels}
    return [
        {names[value]: count for value, count in case.mask.voxels_by_label.items() if count}
        for case in project.cases()
    ]


@pytest.mark.parametrize(
    ("masks", "readers", "label"),
    [
        ({"c{}/seg_AK": DRAWN, "c{}/seg_JM": SHIFTED}, {"AK", "JM"}, "Label 1"),
        ({"c{}/tumour_AK": DRAWN, "c{}/tumour_JM": WIDER}, {"AK", "JM"}, "tumour"),
        ({"labels_anna/c{}": DRAWN, "labels_ben/c{}": WIDER}, {"anna", "ben"}, "Label 1"),
        ({"c{}/seg": DRAWN, "c{}/seg_old": WIDER}, {"plain", "old"}, "Label 1"),
    ],
)
def test_masks_that_outline_one_thing_are_asked_about(tmp_path, masks, readers, label):
    proposal = propose([write(tmp_path / "in", {"c{}/ct": None, **masks})])
    assert codes(proposal) == ["alike-masks"]
    assert {entry.reader for entry in proposal.entries if entry.role == "mask"} == readers
    (question,) = proposal.questions
    assert "'structure', and clear 'reader'" in edit_text(question, question.answers[1])
    manifest = write_manifest(proposal, tmp_path / "manifest.csv")
    assert codes(propose([manifest])) == []
    assert voxels_by_name(imported(tmp_path / "project", manifest)[0]) == [{label: 48}] * 3


@pytest.mark.parametrize(
    "masks",
    [
        {"c{}/seg_liver": DRAWN, "c{}/seg_tumour": INSIDE},
        {"c{}/seg_TC": WIDER, "c{}/seg_ET": DRAWN},
        {"c{}/seg_PTV_70": WIDER, "c{}/seg_CTV_70": DRAWN},
    ],
)
def test_nested_structures_are_not_taken_for_readers(tmp_path, masks):
    assert codes(propose([write(tmp_path / "in", {"c{}/ct": None, **masks})])) == []


def test_readers_who_read_few_cases_are_found_too(tmp_path):
    for number, readers in enumerate([["AK", "JM"]] * 3 + [["JM", "PW"], ["ZZ"]]):
        save(tmp_path / f"in/c{number}/ct.nii.gz", scan_voxels(number))
        for reader, voxels in zip(readers, (DRAWN, SHIFTED), strict=False):
            save(tmp_path / f"in/c{number}/seg_{reader}.nii.gz", voxels)
    assert voxels_by_name(imported(tmp_path / "project", tmp_path / "in")[0]) == [{"Label 1": 48}] * 5


def write_lone_masks(root, form, words):
    for number, word in enumerate(words):
        save(root / f"images/c{number}.nii.gz", scan_voxels(number))
        save(root / f"{form.format(word, number)}.nii.gz", DRAWN)
    return root


@pytest.mark.parametrize("form", ["{}_masks/c{}", "{}/c{}", "masks/c{1}_{0}"])
def test_each_lone_mask_keeps_its_structure(tmp_path, form):
    organs = ("liver", "spleen", "aorta")
    project, _ = imported(tmp_path / "project", write_lone_masks(tmp_path / "in", form, organs))
    assert voxels_by_name(project) == [{organ: 48} for organ in organs]


@pytest.mark.parametrize(
    ("form", "words"), [("masks/c{1}_{0}", ("JM", "AK", "JM")), ("labels_{}/c{}", ("anna", "carl", "anna"))]
)
def test_what_may_be_readers_of_lone_masks_is_asked_about(tmp_path, form, words):
    folder = write_lone_masks(tmp_path / "in", form, words)
    assert codes(propose([folder])) == ["lone-names"]
    assert voxels_by_name(imported(tmp_path / "project", folder)[0]) == [{"Label 1": 48}] * 3


def test_masks_without_a_word_for_mask_may_come_later(tmp_path):
    project, _ = imported(tmp_path / "project", write(tmp_path / "scans", {"c{}/ct": None}))
    assert codes(propose([write(tmp_path / "drafts", {"c{}_pred": DRAWN})], project)) == ["unmarked-mask"]
    project, _ = imported(tmp_path / "project", write(tmp_path / "later", {"c{}/spleen": DRAWN}))
    assert voxels_by_name(project) == [{"spleen": 48}] * 3


@pytest.mark.parametrize("name", ["c{}/seg_inMNI", "c{}/lesion_mask_std", "c{}/MNI152/masks/seg"])
def test_a_mask_in_standard_space_is_left_out(tmp_path, name):
    proposal = propose([write(tmp_path / "in", {"c{}/T1": None, name: np.pad(DRAWN, 1)})])
    assert [entry.role for entry in proposal.entries] == ["scan", "ignore"] * 3
