import itertools

import nibabel as nib
import numpy as np
import pytest

from engine.assist.second_reader import read_twice
from engine.imaging.io.label_files import LabelTable, caret_labels_xml
from engine.imaging.io.reading import one_source, read_scan
from engine.imaging.io.writing import write_mask
from engine.imaging.volume import Mask, Volume
from engine.project.project import Project
from engine.project.readings import readings_of
from tests.engine.importing.cohorts import AFFINE, imported, mask_voxels, save, scan_voxels, write_dicom
from tests.engine.importing.test_importer import label_names, voxels_by_name

# Rows of 8 voxels: 2 to 5, 3 to 6, and 3 to 8.
DRAWN = [mask_voxels(block=np.s_[start:stop, 3:7, 2:4]) for start, stop in ((2, 6), (3, 7), (3, 9))]
AGREED = mask_voxels(block=np.s_[3:8, 3:7, 2:4])
PAIR_DICE = [6 / 8, 6 / 10, 8 / 10]


def write_layout(root, scan, reading, consensus="", readers=(1, 2, 3)):
    for case in ("case01", "case02", "case03"):
        save(root / f"{scan.format(case)}.nii.gz", scan_voxels(case))
        for reader in readers:
            save(root / f"{reading.format(case, reader)}.nii.gz", DRAWN[reader - 1])
        if consensus:
            save(root / f"{consensus.format(case)}.nii.gz", AGREED)
    return root


@pytest.mark.parametrize(
    ("scan", "reading", "consensus", "name"),
    [
        ("images/{0}", "rater{1}/{0}", "", "Label 1"),
        ("images/{0}", "labels/reader_{1}/{0}", "labels/consensus/{0}", "Label 1"),
        ("images/{0}", "labels_rater{1}/{0}", "", "Label 1"),
        ("{0}", "{0}_expert{1}", "", "Label 1"),
        ("{0}/ct", "{0}/masks/liver_rater{1}", "", "liver"),
        ("{0}/ct", "{0}/rater{1}/liver", "", "liver"),
        ("{0}/ct", "{0}/seg_r{1}", "", "Label 1"),
        ("{0}/image", "{0}/task01_seg0{1}", "", "task01"),
        ("{0}/FLAIR", "{0}/Masks/ManualSegmentation_{1}", "{0}/Masks/Consensus", "Label 1"),
        ("{0}/flair", "{0}/ground_truth_expert{1}", "{0}/ground_truth", "Label 1"),
        ("preprocessed/{0}_flair", "masks/{0}_mask{1}", "", "Label 1"),
        (
            "{0}/imaging",
            "{0}/segmentations/kidney_instance-1_annotation-{1}",
            "{0}/aggregated_MAJ_seg",
            "kidney",
        ),
    ],
)
def test_readers_masks_are_readings_of_one_structure(tmp_path, scan, reading, consensus, name):
    project, result = imported(tmp_path / "project", write_layout(tmp_path / "in", scan, reading, consensus))
    assert [len(case.channels) for case in project.cases()] == [1, 1, 1]
    assert label_names(project) == {1: name}
    assert np.array_equal(project.load_mask(project.cases()[0]).voxels, AGREED if consensus else DRAWN[0])
    assert ([note.code for note in result.notes], result.problems) == (["readings"], [])
    assert read_twice(project).agreement.dice == pytest.approx(np.mean(PAIR_DICE))


@pytest.mark.parametrize(
    "layout",
    ["{0}/rater{1}/{2}", "labels/rater{1}/{0}_{2}", "labels/{2}/rater{1}/{0}", "labels/rater{1}/{2}/{0}"],
)
def test_each_reader_may_have_several_structures(tmp_path, layout):
    for case, reader in itertools.product(("p1", "p2"), (1, 2)):
        save(
            tmp_path / "in" / (f"{case}/ct.nii" if layout[0] == "{" else f"images/{case}.nii"),
            scan_voxels(case),
        )
        for name, voxels in (("liver", DRAWN[reader]), ("spleen", mask_voxels(block=0))):
            save(tmp_path / f"in/{layout.format(case, reader, name)}.nii.gz", voxels)
    project, _ = imported(tmp_path / "project", tmp_path / "in")
    assert voxels_by_name(project, "p2") == {"liver": 32, "spleen": 80}
    assert [reading.reader for reading in readings_of(project, "p2")] == ["rater1", "rater2"]


def test_a_structure_that_was_drawn_once_is_kept_but_is_no_agreement(tmp_path):
    source = write_layout(tmp_path / "in", "{0}/ct", "{0}/masks/tumour_rater{1}")
    for folder in source.iterdir():
        save(folder / "masks/spleen.nii.gz", mask_voxels(block=0))
    project, _ = imported(tmp_path / "project", source)
    assert voxels_by_name(project, "case01") == {"tumour": 32, "spleen": 80}
    assert read_twice(project).agreement.dice == pytest.approx(np.mean(PAIR_DICE))


def test_the_reading_can_be_chosen_and_changed(tmp_path, cli):
    source, root = write_layout(tmp_path / "in", "images/{0}", "labels/{0}_rater{1}"), tmp_path / "project"
    rows = {"rater3": (3, 9), "majority": (3, 7), "union": (2, 9), "intersection": (3, 6), "1": (2, 6)}
    for reading, (start, stop) in rows.items():
        assert cli("import", root, source, "--reading", reading).code == 0
        project = Project.open(root)
        expected = mask_voxels(block=np.s_[start:stop, 3:7, 2:4])
        assert np.array_equal(project.load_mask(project.case("case02")).voxels, expected)
    refused = cli("import", root, source, "--reading", "rater4")
    assert (refused.code, "rater1, rater2, rater3" in refused.err) == (2, True)
    listed = cli("second-reader", root, "--json").json
    assert listed["dice"] == pytest.approx(np.mean(PAIR_DICE))
    assert listed["cases"][0]["readers"] == ["rater1", "rater2", "rater3"]


def test_a_second_readers_masks_may_come_later(tmp_path):
    project, _ = imported(tmp_path / "project", write_layout(tmp_path / "in", "{0}", "{0}_seg", readers=[1]))
    assert read_twice(project).agreement is None
    _, result = imported(
        project.root, write_layout(tmp_path / "later", "{0}", "{0}_seg_reader{1}", readers=[2])
    )
    assert (result.labelled, result.problems) == ([], [])
    assert read_twice(project).agreement.dice == pytest.approx(PAIR_DICE[0])


def test_numbered_masks_of_different_things_are_no_readings(tmp_path):
    save(tmp_path / "in/a/ct.nii.gz", scan_voxels(0))
    save(tmp_path / "in/a/mask1.nii.gz", mask_voxels())
    save(tmp_path / "in/a/mask2.nii.gz", mask_voxels(block=0))
    project, _ = imported(tmp_path / "project", tmp_path / "in")
    assert sum(voxels_by_name(project, "a").values()) == 48 + 80
    assert readings_of(project, "a") == ()


def test_agreement_is_of_whole_regions_where_both_readers_drew(tmp_path, cli):
    liver, node = mask_voxels(block=np.s_[:8, :8, :4]), mask_voxels(block=np.s_[10:, 8:, 2])
    sparse = np.arange(8) == 2
    for case in "abc":
        save(tmp_path / f"in/{case}/ct.nii.gz", scan_voxels(case))
        files = {"liver_rater1": liver, "tumour_rater1": DRAWN[0], "node_rater1": node}
        files |= {"liver_rater2": liver * sparse, "tumour_rater2": DRAWN[1] * sparse}
        for name, voxels in files.items():
            save(tmp_path / f"in/{case}/masks/{name}.nii.gz", voxels)
    unknown = ("--empty-slices", "unknown", "--missing-labels", "unknown")
    cli("import", tmp_path / "project", tmp_path / "in", *unknown, "--reading", "intersection")
    project = Project.open(tmp_path / "project")
    assert read_twice(project).agreement.dice == pytest.approx((1 + PAIR_DICE[0]) / 2)
    # On slice 3 and about the node, only the first reader has a vote.
    assert voxels_by_name(project, "a")["node"] == 4
    assert project.case("a").mask.unknown_voxels == 4 * 120


def write_segs(folder, masks):
    series = one_source(write_dicom(folder / "ct"))
    grid = read_scan(series).volumes[0].grid
    for number, (name, voxels) in enumerate(masks):
        write_mask(Mask(Volume(voxels, grid), {1: name}), folder / f"seg{number}.dcm", "dicom-seg", series)
    return folder


@pytest.mark.parametrize("name", ["Nodule", "Nodule {0} - Annotation 3{0}{1}"])
def test_dicom_segs_of_one_target_are_readings_and_of_two_are_pieces(tmp_path, name):
    masks = [(name.format(1, reader), DRAWN[reader]) for reader in range(2)]
    masks.append((name.format(2, 0), mask_voxels(block=np.s_[11, :2, :2])))
    masks.append(("Rib", mask_voxels(block=0)))
    project, _ = imported(tmp_path / "project", write_segs(tmp_path / "in", masks))
    (case,) = project.cases()
    assert voxels_by_name(project, case.id) == {"Nodule": 36, "Rib": 80}
    assert [(each.reader, each.shared_labels) for each in readings_of(project, case.id)] == [
        ("1", (2,)),
        ("2", (2,)),
    ]


def test_readers_named_within_one_file(tmp_path):
    save(tmp_path / "in/a.nii.gz", scan_voxels(0))
    names = {1: "GTV_reader1", 2: "GTV_reader2", 3: "Lung"}
    layers = np.stack([DRAWN[0], DRAWN[1], mask_voxels(block=np.s_[:, :, 1:5])], axis=3)
    table = caret_labels_xml(LabelTable(names, {})).encode()
    image = nib.Nifti1Image(layers, AFFINE)
    image.header.extensions.append(nib.nifti1.Nifti1Extension(0, table))
    image.to_filename(tmp_path / "in/a_seg.nii.gz")
    project, _ = imported(tmp_path / "project", tmp_path / "in")
    assert voxels_by_name(project, "a") == {"GTV": 32, "Lung": 480 - 32}
    assert [reading.reader for reading in readings_of(project, "a")] == ["reader1", "reader2"]
