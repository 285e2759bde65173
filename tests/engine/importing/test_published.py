"""Public data sets, under the names that they are published with. The files are empty."""

import pytest

from engine.importing.discovery import propose
from tests.engine.importing.test_layouts import pairing, touch


def each(template, *words):
    return " ".join(template.format(word) for word in words) + " "


def smir(case, *kinds):
    names = (f"VSD.Brain.XX.O.{kind}.{54512 + number}" for number, kind in enumerate(kinds))
    return each(case + "/{0}/{0}", *names)


VOLUMES = {
    "BraTS 2015": (
        smir("HGG/brats_2013_pat0001_1", "MR_Flair", "MR_T1", "MR_T1c", "MR_T2", "OT"),
        ["brats_2013_pat0001_1: FLAIR T2 T1 T1c + VSD.Brain.XX.O.OT.54516"],
    ),
    "BraTS 2018": (
        each("HGG/Brats18_CBICA_AAB_1/Brats18_CBICA_AAB_1_{}", "flair", "t1", "t1ce", "t2", "seg")
        + each("LGG/Brats18_2013_0_1/Brats18_2013_0_1_{}", "flair", "t1", "t1ce", "t2"),
        [
            "Brats18_2013_0_1: FLAIR T2 T1 T1c",
            "Brats18_CBICA_AAB_1: FLAIR T2 T1 T1c + Brats18_CBICA_AAB_1_seg",
        ],
    ),
    "BraTS 2020": (
        each("BraTS20_Training_355/BraTS20_Training_355_{}", "flair", "t1")
        + "BraTS20_Training_355/W39_1998.09.19_Segm",
        ["BraTS20_Training_355: FLAIR T1 + W39_1998.09.19_Segm"],
    ),
    "BraTS 2023": (
        each("BraTS-GLI-00008-001/BraTS-GLI-00008-001-{}", "t1c", "t1n", "t2f", "t2w", "seg"),
        ["BraTS-GLI-00008-001: FLAIR T2 T1 T1c + BraTS-GLI-00008-001-seg"],
    ),
    "ISLES 2018": (
        smir("case_1", "CT", "CT_4DPWI", "CT_CBF", "CT_Tmax", "OT"),
        ["case_1: CT CBF Tmax + VSD.Brain.XX.O.OT.54516"],
    ),
    "ISLES 2022": (
        each(
            "sub-s01/ses-0001/{}",
            "anat/sub-s01_ses-0001_FLAIR",
            "dwi/sub-s01_ses-0001_adc",
            "dwi/sub-s01_ses-0001_dwi",
        )
        + "derivatives/sub-s01/ses-0001/sub-s01_ses-0001_msk",
        ["sub-s01_ses-0001: FLAIR ADC DWI + sub-s01_ses-0001_msk"],
    ),
    "KiTS23": (
        each("case_00000/{}", "imaging", "segmentation", "instances/kidney_instance-1_annotation-1")
        + each("case_00001/{}", "imaging", "segmentation"),
        ["case_00000: image + segmentation", "case_00001: image + segmentation"],
    ),
    "ACDC": (
        each("training/patient001/patient001_{}", "4d", "frame01", "frame01_gt", "frame12", "frame12_gt"),
        [
            "patient001_frame01: image + patient001_frame01_gt",
            "patient001_frame12: image + patient001_frame12_gt",
        ],
    ),
    "M&Ms": (
        each("Training/Labeled/{0}/{0}_sa Training/Labeled/{0}/{0}_sa_gt", "A0S9V9", "A1D0Q7"),
        ["A0S9V9: image + A0S9V9_sa_gt", "A1D0Q7: image + A1D0Q7_sa_gt"],
    ),
    "M&Ms-2": (
        each("001/001_{}", "SA_CINE", "SA_ED", "SA_ED_gt", "LA_ED", "LA_ED_gt"),
        ["001_LA_ED: image + 001_LA_ED_gt", "001_SA_ED: image + 001_SA_ED_gt"],
    ),
    "MM-WHS": (
        each(
            "{0}_train/{0}_train_1001_image {0}_train/{0}_train_1001_label {0}_test/{0}_test_2001_image",
            "ct",
            "mr",
        ),
        [
            "ct_test_2001: CT",
            "ct_train_1001: CT + ct_train_1001_label",
            "mr_test_2001: MR",
            "mr_train_1001: MR + mr_train_1001_label",
        ],
    ),
    "AMOS": (
        "imagesTr/amos_0001 labelsTr/amos_0001 imagesVa/amos_0008 labelsVa/amos_0008 imagesTs/amos_0002",
        ["amos_0001: image + amos_0001", "amos_0002: image", "amos_0008: image + amos_0008"],
    ),
    "BTCV": (
        "Training/img/img0001 Training/label/label0001 Testing/img/img0061",
        ["img0001: image + label0001", "img0061: image"],
    ),
    "PI-CAI": (
        each("images/10000/10000_1000000_{}", "t2w", "adc", "hbv", "cor", "sag")
        + each(
            "picai_labels/{}/10000_1000000",
            *(
                f"csPCa_lesion_delineations/{kind}"
                for kind in ("AI/Bosma22a", "human_expert/original", "human_expert/resampled")
            ),
            "anatomical_delineations/whole_gland/AI/Bosma22b",
        ),
        ["10000_1000000: T2 ADC DWI + 10000_1000000"],
    ),
    "autoPET": (
        each("PETCT_0011f3deaf/03-23-2003-NA-10445/{}", "CT", "CTres", "PET", "SUV", "SEG"),
        ["03-23-2003-NA-10445: CT PET + SEG"],
    ),
    "HECKTOR 2021": (each("CHGJ007/CHGJ007_{}", "ct", "pt", "gtvt"), ["CHGJ007: CT PET + gtvt"]),
    "HECKTOR 2022": (
        "imagesTr/CHUM-001__CT imagesTr/CHUM-001__PT labelsTr/CHUM-001",
        ["CHUM-001: CT PET + CHUM-001"],
    ),
    "VerSe": (
        each(
            "rawdata/sub-verse400/sub-verse400_{0}_ct derivatives/sub-verse400/sub-verse400_{0}_seg-vert_msk",
            "split-verse090",
            "split-verse155",
        ),
        [
            f"sub-verse400_split-verse{n}: CT + sub-verse400_split-verse{n}_seg-vert_msk"
            for n in ("090", "155")
        ],
    ),
    "WMH": (
        each("Utrecht/0/{}", "orig/FLAIR", "orig/3DT1_mask", "pre/FLAIR", "pre/T1", "pre/3DT1", "wmh"),
        ["0: FLAIR T1 + wmh"],
    ),
    "MSLesSeg": (
        each("P3/{0}/P3_{0}_FLAIR P3/{0}/P3_{0}_T1 P3/{0}/P3_{0}_T2 P3/{0}/P3_{0}_MASK", "T1", "T2"),
        ["T1: FLAIR T2 T1 + P3_T1_MASK", "T2: FLAIR T2 T1 + P3_T2_MASK"],
    ),
    "PROMISE12": (
        "Case00 Case00_segmentation Case01",
        ["Case00: image + Case00_segmentation", "Case01: image"],
    ),
    "CAMUS": (
        each(
            "patient0001/patient0001_2CH_{0} patient0001/patient0001_2CH_{0}_gt", "ED", "ES", "half_sequence"
        ),
        [f"patient0001_2CH_{phase}: image + patient0001_2CH_{phase}_gt" for phase in ("ED", "ES")],
    ),
}


@pytest.mark.parametrize(("names", "expected"), VOLUMES.values(), ids=VOLUMES)
def test_volumes_pair_up_with_no_question(tmp_path, names, expected):
    proposal = propose([touch(tmp_path / "cohort", names)])
    assert (pairing(proposal), proposal.questions) == (expected, [])


@pytest.mark.parametrize(
    ("folder", "cases", "masks"),
    [
        ("hippocampus", 260, 260),
        ("prostate", 50, 50),
        ("glioma", 110, 110),
        ("infarct", 100, 100),
        ("head-neck-ct", 165, 165),
        ("sri24", 1, 1),
    ],
)
def test_the_real_cohorts_raise_no_question(real_data, folder, cases, masks):
    proposal = propose([real_data / folder])
    found, problems = proposal.cases()
    assert (len(found), sum(len(case.masks) for case in found)) == (cases, masks)
    assert (problems, proposal.questions) == ([], [])
    assert not any(case.patient for case in found)
