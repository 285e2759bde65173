import numpy as np
import pytest

from engine.report.analyses.sections import analysis_sections
from engine.report.document import Picture, Table
from engine.report.style import figure_bytes
from engine.studies import analysis
from engine.studies.analysis import analyse, lesion_answers
from engine.studies.validity import Validity
from tests.engine.report.analysed_study import analysed_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return analysed_study(tmp_path_factory.mktemp("project"), names=("$Organ^$", "Spots"))


@pytest.fixture(scope="module")
def blocks(study):
    return [block for section in analysis_sections(study, Validity()) for block in section.blocks]


def rows(blocks, caption):
    (table,) = (each for each in blocks if isinstance(each, Table) and each.caption.startswith(caption))
    return [list(row) for row in table.rows]


def test_every_figure_is_drawn_and_no_case_is_named(blocks):
    pictures = {each.name: each for each in blocks if isinstance(each, Picture)}
    assert list(pictures) == [
        *(
            "measures",
            "lesions-2",
            "lesions-2-curves-1",
            "volumes-1",
            "volumes-2",
            "example-slice",
            "training",
        )
    ]
    drawn = b"".join(figure_bytes(each.figure, "svg") for each in pictures.values())
    assert b"secret" not in drawn and "secret" not in repr(blocks)
    titles = {name: [axes.get_title("left") for axes in each.figure.axes] for name, each in pictures.items()}
    assert titles["volumes-1"][-1] == "8 cases, r = 1.00"
    assert titles["volumes-2"][0] == "1 case, r = –"  # every case has the same spots
    assert [title.split(":")[0] for title in titles["example-slice"]] == [
        *("Scan", "Truth", "1 case", "2 cases", "4 cases", "8 cases")
    ]


def test_accuracy_by_size(blocks):
    smallest, *_, largest = rows(blocks, "$Organ^$")
    # 16 of 20 columns; the organs have 10 to 13 slices of 0.4 ml.
    assert smallest[:5] + smallest[6:] == ["1", f"{32 / 36:.3f}", "0.000", "0.000", "4.00", "-0.920", "20.0"]
    assert largest[4:6] + largest[7:] == ["1.00", "1.000", "5.0"]


def test_lesion_rates_by_bin_and_size(blocks):
    assert rows(blocks, "Lesion-wise Dice")[0] == ["1", "0.50", "1.00", "–", "0.33", "–", "–", "–"]
    assert [row[1] for row in rows(blocks, "True-positive")] == ["0.50", "1.00", "1.00", "1.00"]
    # At size 1 the spot of 100 µl is predicted as 20 µl, and a single voxel is invented.
    assert rows(blocks, "False-positive")[0] == ["1", "0.50", "0.00", "–", "–", "–", "–", "–"]


def test_each_bin_has_its_own_required_size(study, blocks):
    answers = lesion_answers(analyse(study, Validity()), 1)
    np.testing.assert_allclose(answers[3].ladder.usable_scores, [2 / 6, 4 / 7, 6 / 8, 8 / 9])
    assert answers[3].required.verdict == "reached" and 3 <= answers[3].required.size <= 4
    # These lesions are perfect at every size, but so few patients cannot prove it.
    assert "too close to call" in answers[1].sentence
    assert rows(blocks, "The training cases needed")[6][1:] == [
        "0",
        "The test cases have no lesion of this volume.",
    ]


def test_stability_is_the_variance_of_training_dice(blocks):
    assert rows(blocks, "Stability")[0] == ["1", "4", "0.800", "0.1650", "0.0100"]


def test_a_run_is_measured_only_once(study, blocks, monkeypatch):
    monkeypatch.setattr(analysis, "compare_masks", None)
    assert len(analyse(study, Validity()).runs) == 8


def test_a_label_named_as_a_lesion_counts_as_one_and_lost_files_are_owned_up_to(tmp_path):
    study = analysed_study(tmp_path, names=("T2 Läsion", "Spots"))
    study.runs[0].predictions_path.write_bytes(b"damaged")
    study.runs[1].predictions_path.unlink()
    study.runs[2].history_path.unlink()
    sections = analysis_sections(study, Validity())
    assert "2 of the runs" in sections[0].blocks[0].text
    assert [each.title for each in sections[2:4]] == [
        "Lesion-wise scores: T2 Läsion",
        "Lesion-wise scores: Spots",
    ]


def test_a_study_without_results_has_no_analyses(tmp_path):
    assert analysis_sections(analysed_study(tmp_path, finished=False), Validity()) == []
