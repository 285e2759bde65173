import pytest

from engine.importing.label_names import compare_label_names

PAIRS = {
    "same": "Liver|LIVER, left-kidney|Left_Kidney, Kidney (left)|kidney left, rib_1|Rib1, PSMA\u2212|psma(-)",
    "near": "Tumor|Tumour, oedema|Edema, Kidney_L|left kidney, lesions|lesion, Läsion|Lasion, "
    "Esophagus|Esophgaus, mandible|mandble, rib-1|rib_1",
    "different": "PSMA+|PSMA-, PSMA|PSMA-, T1-2|T12, T1_2|T12, left lung|right lung, Lung_L|Lung_R, "
    "rib_1|rib_2, ER+ PR-|ER- PR+, ileum|ilium, abductor|adductor, typical|atypical, GTV|GTVn, "
    "segment VII|segment VIII, tumour|tumour core, 肝|脾, Label 1|Label 11, PTV+3|PTV-3",
}


@pytest.mark.parametrize("likeness", PAIRS)
def test_names_are_compared_in_either_order(likeness):
    for pair in PAIRS[likeness].split(", "):
        first, second = pair.split("|")
        assert compare_label_names(first, second) == compare_label_names(second, first) == likeness, pair
