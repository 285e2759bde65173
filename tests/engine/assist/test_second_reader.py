import nibabel as nib
import numpy as np
import pytest

from engine.assist.second_reader import draw_sample
from engine.project.project import Project
from engine.project.records import Label
from engine.project.review_state import set_state
from engine.studies.inter_rater import reader_agreement
from engine.studies.results import study_answers
from engine.studies.study import Study
from tests.cohorts import write_blob_files
from tests.engine.assist.modelled import put_mask, truth
from tests.engine.importing.cohorts import imported, mask_voxels
from tests.engine.importing.test_undrawn_masks import write_cases
from tests.engine.report.made_studies import TEST_CASES


def test_the_second_reader_gets_scans_alone_and_their_agreement_caps_the_curve(cli, project):
    listed = cli("second-reader", project.root, "--sample", 5, "--json").json
    second = Project.open(project.root / "second-reader")
    sample = second.cases()
    assert [row["id"] for row in listed["cases"]] == [case.id for case in sample]
    assert len({case.patient for case in sample}) == 5
    assert len({case.id for case in sample} & set(TEST_CASES)) == 2
    assert not any(case.mask for case in sample)

    for case in sample:
        put_mask(second, case.id, truth(case.id) * (truth(case.id) == 1))
    assert cli("second-reader", project.root, "--json").json["dice"] is None
    for case in sample[:3]:
        set_state(second, case.id, "approved")
    # One label agrees exactly and the other was left out.
    assert cli("second-reader", project.root, "--json").json["dice"] == pytest.approx(0.5)

    study = Study.open(project)
    answers = study_answers(study, study.results(), 0.89)
    assert [each.ceiling for each in answers] == pytest.approx([0.5, 1, 0])
    assert [any("exceeds the agreement" in note.text for note in each.notes) for each in answers] == [
        True,
        False,
        True,
    ]

    put_mask(second, sample[0].id, truth(sample[0].id))
    set_state(second, sample[0].id, "approved")
    assert cli("second-reader", project.root, "--json").json["dice"] == pytest.approx(2 / 3)


def test_masks_drawn_elsewhere_can_be_imported_as_the_second_reading(cli, tmp_path):
    files, root = write_blob_files(tmp_path / "files", 3), tmp_path / "project"
    cli("import", root, files)
    assert cli("second-reader", root, "--sample", 2).code == 2
    cli("second-reader", root, "--sample", 3)
    for path in (files / "labels").iterdir():
        image = nib.load(path)
        nib.save(nib.Nifti1Image(np.roll(np.asarray(image.dataobj), 1, axis=0), image.affine), path)
    assert cli("import", root / "second-reader", files).code == 0
    # A cube of 4 moved by 1 keeps 3/4; the shell of 448 voxels around it keeps 7*64 - 5*16.
    assert cli("second-reader", root, "--json").json["dice"] == pytest.approx((3 / 4 + 368 / 448) / 2)


def test_the_second_readers_labels_are_matched_by_name(tmp_path):
    liver, node = mask_voxels(), mask_voxels(block=0)
    files = write_cases(tmp_path / "first", **dict.fromkeys("abc", liver))
    project, _ = imported(tmp_path / "project", files, labels={1: "Liver"})
    second = draw_sample(project, 3)
    later = write_cases(tmp_path / "second", **dict.fromkeys("abc", liver + 2 * node))
    imported(second.root, later, labels={1: "Liver", 2: "Node"})
    project.put_labels(
        [Label(value=2, name="Cyst", colour="#ffffff"), Label(value=3, name="node", colour="#ffffff")]
    )
    for case in project.cases():
        project.save_mask(case.id, liver + 3 * node, "edited", parent=1)
    assert reader_agreement(project, [1, 2, 3]).dice == 1
