"""A study asks before it learns from many masks that look unfinished, and leaves flagged ones out."""

import numpy as np

from engine.project.review_state import set_state
from tests.cohorts import blob_case, blob_project

OPTIONS = ("--sizes", 4, "--steps", 1, "--test-share", 0.2, "--json")


def skip_slices(project, numbers):
    for number in numbers:
        mask = blob_case(number)[1]
        mask[:, :, np.arange(12) % 3 != 0] = 0
        project.save_mask(f"case{number:02}", mask, "imported", parent=1)
    return project


def test_many_unfinished_masks_need_a_yes_once(cli, tmp_path, instant_training):
    root = skip_slices(blob_project(tmp_path), [1, 4, 7]).root
    refused = cli("study", root, "--name", "a", *OPTIONS)
    assert refused.code == 2 and "3 of its 12 masks (case01, case04, case07)" in refused.err
    assert not (root / "studies" / "a" / "study.json").exists()
    assert cli("study", root, "--name", "a", "--accept-unfinished", *OPTIONS).code == 0
    assert len(cli("study", root, "--name", "a", "--sizes", 6, "--json").json["runs"]) == 2


def test_one_unfinished_mask_is_named_and_approval_settles_it(cli, tmp_path, instant_training):
    project = skip_slices(blob_project(tmp_path), [4])
    warned = cli("study", project.root, "--name", "a", *OPTIONS)
    assert warned.code == 0 and "(case04) may be unfinished" in warned.err
    set_state(project, "case04", "approved")
    assert "unfinished" not in cli("study", project.root, "--name", "b", *OPTIONS).err


def test_a_flagged_mask_is_neither_scored_nor_trained_on(cli, tmp_path, instant_training):
    project = blob_project(tmp_path)
    flagged = cli("study", project.root, "--name", "a", *OPTIONS).json["test_cases"][0]
    set_state(project, flagged, "flagged")
    after = cli("study", project.root, "--name", "b", *OPTIONS)
    assert "1 flagged mask" in after.err and flagged not in after.out
    assert [
        each["code"] for each in cli("study", project.root, "--name", "a", "--json").json["outdated"]
    ] == ["unapproved"]
