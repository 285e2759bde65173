"""Pairing goes by names alone, so these files are empty."""

import json

import pytest

from engine.importing.discovery import propose
from engine.importing.file_names import described_channel


def touch(root, names):
    for name in names.split():
        path = root / f"{name}.nii.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return root


def pairing(proposal):
    """Each case as `id: channels + masks`, a mask by its structure or else by its file's name."""
    return [
        f"{case.id}: {' '.join(scan.name or 'image' for scan in case.scans)}"
        + "".join(f" + {mask.name or mask.source.name}" for mask in case.masks)
        for case in proposal.cases()[0]
    ]


LAYOUTS = {
    "decathlon": ("imagesTr/a_1 labelsTr/a_1 imagesTs/a_2", ["a_1: image + a_1", "a_2: image"]),
    "nnunet": (
        "imagesTr/a_0000 imagesTr/a_0001 imagesTr/b_0000 imagesTr/b_0001 labelsTr/a",
        ["a: channel 0 channel 1 + a", "b: channel 0 channel 1"],
    ),
    "nnunet with one channel": ("imagesTr/a_001_0000 labelsTr/a_001", ["a_001: image + a_001"]),
    "four digits that number cases": (
        "images/p_0000 images/p_0001 labels/p_0000 labels/p_0001",
        ["p_0000: image + p_0000", "p_0001: image + p_0001"],
    ),
    "four digits without masks": ("amos_0001 amos_0004", ["amos_0001: image", "amos_0004: image"]),
    "suffixes": ("a a_seg b b-MASK c1 c1seg", ["a: image + a_seg", "b: image + b-MASK", "c1: image + c1seg"]),
    "numbers that begin alike": (
        "c1 c10 c10_seg c1_1 c1_1_seg",
        ["c1: image", "c10: image + c10_seg", "c1_1: image + c1_1_seg"],
    ),
    "prefixes": (
        "volume-0 volume-1 segmentation-0 segmentation-1",
        ["volume-0: image + segmentation-0", "volume-1: image + segmentation-1"],
    ),
    "glued prefixes": (
        "img/img0001 img/img0002 label/label0002",
        ["img0001: image", "img0002: image + label0002"],
    ),
    "channel suffixes": (
        "a_t1 a_t1ce a_T2_FLAIR a_seg b_T1w b_t1_post b_flair",
        ["a: FLAIR T1 T1c + a_seg", "b: FLAIR T1 T1c"],
    ),
    "channel prefixes": ("T1_07 T2_07 seg_07 T1_08 T2_08", ["07: T2 T1 + seg_07", "08: T2 T1"]),
    "channel folders": ("T1/x1 T2/x1 masks/x1 T1/x2 T2/x2", ["x1: T2 T1 + x1", "x2: T2 T1"]),
    "unknown channels": ("a_early a_late a_seg", ["a: early late + a_seg"]),
    "unknown channels in folders": (
        "p1/early p1/late p2/early p2/late",
        ["p1: early late", "p2: early late"],
    ),
    "a channel's word within the id": (
        "images/PD_01 images/CT_01 labels/PD_01 labels/CT_01",
        ["CT_01: image + CT_01", "PD_01: image + PD_01"],
    ),
    "names without numbers": ("ct_anna ct_ben ct_ben_seg", ["ct_anna: CT", "ct_ben: CT + ct_ben_seg"]),
    "names that differ in a word for scan": ("a1 a1_orig", ["a1: image", "a1_orig: image"]),
    "scans with a word for mask": ("roi_1 roi_1_mask roi_2", ["roi_1: image + roi_1_mask", "roi_2: image"]),
    "a folder a case": (
        "case_0/imaging case_0/segmentation case_1/imaging",
        ["case_0: image + segmentation", "case_1: image"],
    ),
    "long names in a case's folder": (
        "p7/FLAIR_N4_regtoFLAIR p7/T1_N4_regtoFLAIR p7/GOLD_STANDARD_regtoMNI",
        ["p7: FLAIR T1 + GOLD_STANDARD_regtoMNI"],
    ),
    "a file a structure": (
        "s1/ct s1/segmentations/liver s1/segmentations/vertebrae_T1 s1/segmentations/vertebrae_T2 "
        "s2/ct s2/segmentations/liver",
        ["s1: CT + liver + vertebrae_T1 + vertebrae_T2", "s2: CT + liver"],
    ),
    "structures after the id": (
        "images/c1 images/c2 labels/c1_liver labels/c1_left_kidney labels/c2_liver",
        ["c1: image + left_kidney + liver", "c2: image + liver"],
    ),
    "a folder a structure": (
        "images/c1 images/c2 labels/liver/c1 labels/spleen/c1 labels/spleen/c2",
        ["c1: image + liver + spleen", "c2: image + spleen"],
    ),
    "a folder of masks a case": (
        "images/c1 images/c2 labels/c1/liver labels/c1/spleen",
        ["c1: image + liver + spleen", "c2: image"],
    ),
    "a brain mask": ("p1/flair p1/brainmask p1/lesion_mask", ["p1: FLAIR + lesion"]),
    "several readers": (
        "p1/t2 p1/mask_rater1 p1/mask_rater2 p1/consensus",
        ["p1: T2 + consensus + mask_rater1 + mask_rater2"],
    ),
    "namesakes at two sites": (
        "north/images/7 north/images/8 north/labels/7 south/images/7 south/images/9 south/labels/8",
        ["8: image", "9: image", "north_7: image + 7", "south_7: image", "south_8:  + 8"],
    ),
    "namesakes in qualified folders": (
        "north_images/7 south_images/7 south_labels/7",
        ["north_images_7: image", "south_images_7: image + 7"],
    ),
    "another case's mask": ("images/h_118 labels/h_010", ["h_010:  + h_010", "h_118: image"]),
    "a lone structure keeps its name": (
        "images/c1 images/c2 images/c3 labels/c1_spleen labels/c2_PSMA+_seg labels/c3_seg_final",
        ["c1: image + spleen", "c2: image + PSMA+", "c3: image + c3_seg_final"],
    ),
    "folders named for structures": (
        "images/c1 liver_masks/c1 spleen_masks/c1",
        ["c1: image + liver + spleen"],
    ),
    "ids that differ in letter case": (
        "images/P1 images/p1 labels/P1 labels/p1",
        ["P1: image + P1", "p1_2: image + p1"],
    ),
    "time points that look like channels": (
        "a1_t0 a1_t1 a1_t2 a1_t0_seg a1_t1_seg",
        ["a1_t0: image + a1_t0_seg", "a1_t1: image + a1_t1_seg", "a1_t2: image"],
    ),
    "groups of people that look like channels": (
        "PD/7 CT/7 PD/8",
        ["8: image", "CT_7: image", "PD_7: image"],
    ),
    "one group that looks like a channel": ("CT_1 CT_2 AD_1", ["AD_1: image", "CT_1: image", "CT_2: image"]),
    "CT and MR with masks of their own": (
        "CT/images/7 CT/labels/7 MRI/images/7 MRI/labels/7",
        ["CT_7: CT + 7", "MRI_7: MR + 7"],
    ),
    "a mask above its scan": ("a/native/t2 a/mask b/native/t2", ["a_native: T2 + mask", "b_native: T2"]),
    "CT and MR with one mask": ("ct_7 mr_7 seg_7", ["7: CT MR + seg_7"]),
    "bids with two runs": (
        "sub-1/anat/sub-1_run-1_T1w sub-1/anat/sub-1_run-2_T1w derivatives/x/sub-1/anat/sub-1_run-2_dseg",
        ["sub-1: T1 + sub-1_run-2_dseg"],
    ),
    "bids": (
        "sub-01/ses-a/anat/sub-01_ses-a_T1w sub-01/ses-a/anat/sub-01_ses-a_FLAIR "
        "sub-01/ses-a/func/sub-01_ses-a_task-x_bold sub-01/ses-b/anat/sub-01_ses-b_T1w "
        "derivatives/prep/sub-01/ses-a/anat/sub-01_ses-a_desc-preproc_T1w "
        "derivatives/prep/sub-01/ses-a/anat/sub-01_ses-a_desc-brain_mask "
        "derivatives/manual/sub-01/ses-a/anat/sub-01_ses-a_label-L_mask",
        ["sub-01_ses-a: T1 FLAIR + L", "sub-01_ses-b: T1"],
    ),
}


@pytest.mark.parametrize(("names", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_pairs_the_files(tmp_path, names, expected):
    proposal = propose([touch(tmp_path / "cohort", names)])
    assert (pairing(proposal), proposal.questions) == (expected, [])


@pytest.mark.parametrize(("names", "_"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_file_is_used_or_named(tmp_path, names, _):
    cases, problems = propose([touch(tmp_path / "cohort", names)]).cases()
    told = [str(e.source.path) for case in cases for e in (*case.scans, *case.masks)] + [
        p.path for p in problems
    ]
    assert sorted(told) == sorted(map(str, tmp_path.rglob("*.nii.gz")))


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        ("p4/study1_T1W p4/study2_T1W", {"p4_study1": "p4", "p4_study2": "p4"}),
        ("anna/baseline/t2 anna/followup/t2", {"anna_baseline": "anna", "anna_followup": "anna"}),
        (
            "patient001_frame01 patient001_frame12",
            dict.fromkeys(["patient001_frame01", "patient001_frame12"], "patient001"),
        ),
        ("sub-1/ses-a/anat/sub-1_ses-a_T1w", {"sub-1_ses-a": "sub-1"}),
        ("case3_left case3_right case4", {"case3_left": "case3", "case3_right": "case3", "case4": ""}),
        ("images/a_T1 images/a_T2 labels/a_T1 labels/a_T2", {"a_T1": "a", "a_T2": "a"}),
        ("site1/x1 site1/x2", {"x1": "", "x2": ""}),
    ],
)
def test_visits_of_one_patient_share_it(tmp_path, names, patients):
    cases, _ = propose([touch(tmp_path / "cohort", names)]).cases()
    assert {case.id: case.patient for case in cases} == patients


def test_folders_and_files_may_be_chosen_one_by_one(tmp_path):
    touch(tmp_path, "x/imagesTr/a1 x/imagesTr/a2 y/labelsTr/a1 z/scan")
    assert pairing(propose([tmp_path / "x/imagesTr", tmp_path / "y/labelsTr"])) == [
        "a1: image + a1",
        "a2: image",
    ]
    assert pairing(propose([tmp_path / "z/scan.nii.gz"])) == ["scan: image"]


def test_a_cohort_may_lie_in_a_folder_named_for_masks(tmp_path):
    root = touch(tmp_path / "liver_segmentation", "a a_seg b")
    assert pairing(propose([root])) == ["a: image + a_seg", "b: image"]
    root = touch(tmp_path / "segmentation", "p1/ct p2/ct")
    assert pairing(propose([root])) == ["p1: CT", "p2: CT"]


def test_for_a_model_of_one_channel_a_plain_name_is_a_case_of_its_own(tmp_path):
    touch(tmp_path, "x1 x1_ct")
    assert pairing(propose([tmp_path], channels=["image"])) == ["x1: image", "x1_ct: image"]


def test_a_model_decides_whether_four_digits_are_channels(tmp_path):
    touch(tmp_path, "p_0000 p_0001 p_0002")
    assert pairing(propose([tmp_path], channels=["image"])) == [f"p_000{n}: image" for n in range(3)]
    assert pairing(propose([tmp_path], channels=["T2", "ADC", "DWI"])) == ["p: T2 ADC DWI"]


@pytest.mark.parametrize(
    "description",
    [
        {"modality": {"0": "t2w", "1": "ADC"}, "labels": {"0": "background", "1": "PZ", "2": "TZ"}},
        {
            "channel_names": {"1": "ADC", "0": "T2"},
            "labels": {"background": 0, "all": [1, 2], "PZ": 1, "TZ": [2]},
        },
    ],
)
def test_dataset_json_names_channels_and_labels(tmp_path, description):
    touch(tmp_path, "imagesTr/a_0000 imagesTr/a_0001 labelsTr/a")
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    proposal = propose([tmp_path])
    assert pairing(proposal) == ["a: T2 ADC + a"]
    assert proposal.label_names == {1: "PZ", 2: "TZ"}


def test_a_damaged_dataset_json_is_named_and_stops_nothing(tmp_path):
    touch(tmp_path, "imagesTr/a labelsTr/a")
    (tmp_path / "dataset.json").write_text('{"labels": [1')
    cases, problems = propose([tmp_path]).cases()
    assert [case.id for case in cases] == ["a"]
    assert [problem.path for problem in problems] == [str(tmp_path / "dataset.json")]


@pytest.mark.parametrize(
    ("description", "channel"),
    [
        ("t2_tse_tra", "T2"),
        ("Ax T2 FLAIR", "FLAIR"),
        ("t2_tirm_tra_dark-fluid", "FLAIR"),
        ("Sag T1 FLAIR", "T1"),
        ("AX T1 +C", "T1c"),
        ("ep2d_diff_tra_ADC", "ADC"),
        ("ep2d_diff_tra", "DWI"),
        ("Thorax 3.0 B31f", ""),
    ],
)
def test_series_descriptions(description, channel):
    assert described_channel(description) == channel


def test_the_real_ms_folders(real_data):
    for folder, first in (("ms-lesions", "patient07"), ("ms-raw", "patient04")):
        cases, problems = propose([real_data / folder]).cases()
        assert (cases[0].id, problems) == (first, [])
        assert all([scan.name for scan in case.scans] == ["FLAIR", "T2", "T1"] for case in cases)
        assert all(len(case.masks) == (folder == "ms-lesions") for case in cases)
