import pytest
from openpyxl import Workbook

from engine.core.errors import UserError
from engine.curves import table
from engine.curves.table import read_curves

POINTS = [(8, 0.5), (16, 0.655), (1000, 0.8)]


def read(tmp_path, text):
    path = tmp_path / "curves.csv"
    path.write_text(text, encoding="utf-8")
    return read_curves(path)


def points(found):
    return {
        ladder.name: [(point.size, round(point.score, 9)) for point in ladder.points]
        for ladder in found.ladders
    }


@pytest.mark.parametrize(
    "text",
    [
        "series,size,score\na,8,0.5\na,16,0.655\na,1000,0.8",
        "series,size,score\nLiver,1000,0.8\nliver,8,0.4\nLIVER.,16,0.655\nLiver,8,0.6",
        "N;Dice\n8;0,5\n16;0,655\n1.000;0,8",
        'cases,DSC (%)\n8,50\n16,65.5\n"1,000",80',
        "Training size\tMean Dice\n8.0\t50 %\n16.0\t65,5 %\n1e3\t80%",
        "n_train,dice\n8.000,0.500 ± 0.1\n16.000,0.655 (0.02)\n1000.000,0.800",
        "Pilot study\n\nlabel,n,dice,hd95\nLiver,8,.5,12\n,16,.655,9\n,32,n/a,8\n,1 000,.8,4\n* rerun",
        "size,fold_0,fold_1\n8,0.4,0.6\n16,0.655,0.655\n1000,0.8,",
        "size,liver,updates\n8,0.5,1000\n16,0.655,1000\n1000,0.8,1000",
        "size,fold,Liver,Liver SD,epochs\n8,0,0.5,0.1,100\n16,0,0.655,0.1,100\n1000,0,0.8,0.1,100",
    ],
)
def test_ways_of_writing_one_curve(tmp_path, text):
    assert list(points(read(tmp_path, text)).values()) == [POINTS]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cases,GM,Lesion (%),notes\n8,0.5,0.4,x\n9,0.6,20,", {"GM": [0.5, 0.6], "Lesion (%)": [0.004, 0.2]}),
        ("n,dice,dice_1,dice_sd\n8,0.5,0.4,0.1", {"dice": [0.5], "dice_1": [0.4]}),
        (
            "model,label,n,dice\n2d,a,8,0.5\n3d,a,8,0.6\n3d,b,8,0.7",
            {"2d / a": [0.5], "3d / a": [0.6], "3d / b": [0.7]},
        ),
        ("n,Upper lobe,Upper lobe lower\n8,0.5,0.4", {"Upper lobe": [0.5]}),
        ("series,size,score\nST,8,0.5\nST++,8,0.6", {"ST": [0.5], "ST++": [0.6]}),
    ],
)
def test_several_curves_stay_apart(tmp_path, text, expected):
    found = points(read(tmp_path, text))
    scores = {name: [score for _, score in rows] for name, rows in found.items()}
    assert scores == expected


def test_a_workbook_reads_like_a_csv(tmp_path):
    workbook = Workbook()
    for row in [("Cases", "Liver"), *POINTS]:
        workbook.active.append(row)
    workbook.save(tmp_path / "curves.xlsx")
    assert points(read_curves(tmp_path / "curves.xlsx")) == {"Liver": POINTS}


def test_what_was_assumed_is_said(tmp_path):
    found = read(tmp_path, "size,score,sd,scanner\n8,50,10,a\n8,60,10,b\n16,,,a")
    assert found.ladders[0].points[0].stated_sd == 0.1
    percent, skipped, averaged = found.remarks
    assert "percent" in percent and skipped.endswith(": 4.") and "'scanner'" in averaged
    assert read(tmp_path, "size,Liver,epochs\n8,0.5,100").remarks == ("Not read as scores: 'epochs'.",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "size,score\n8,50\n16,0.65\n32,70",
            "line 3: score '0.65' and '50' on line 2 are on different scales",
        ),
        ("size,score\n8,0.5\n16,1.2\n32,0.7", "line 3: score '1.2'"),
        ("size,score\n8,-0.5", "line 2: score '-0.5' is not a score"),
        ("size,score\n8,inf", "is not a score"),
        ("size,score\n0,0.5", "line 2: size '0' is not a number of cases"),
        ("size,score\n0.25,0.5", "is not a number of cases"),
        ("size,score\n10%,0.5", "is not a number of cases"),
        ("size,score\n8,0,5", "3 cells"),
        ("size,loss\n8,0.5", "has no scores"),
        ("size,score\n", "no rows"),
        ("series,size,score\na,8,0.5\na,16,0.6\n,32,0.7\nb,8,0.5", "line 4 has no 'series'"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("limit", ["MAX_SERIES", "MAX_SIZES"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(table, limit, 1)
    with pytest.raises(UserError, match=r"limit|more than"):
        read(tmp_path, "size,a,b\n8,0.5,0.5\n16,0.6,0.6")


BY_CASE = """series,size,repeat,case,patient,score,train_score
a,4,1,x1,x,0.2,0.99
a,4,1,x2,x,0.4,0.99
a,4,1,y1,y,0.9,0.99
a,4,2,x1,x,0.3,0.97
a,4,2,x2,x,0.5,0.97
a,4,2,y1,y,1.0,0.97
a,8,1,y1,y,0.9,
a,8,1,x2,x,0.7,
a,8,1,x1,x,0.8,
"""


@pytest.mark.parametrize("repeat_column", ["repeat", "Seed", "anything"])
def test_rows_of_test_cases_make_runs_and_patients(tmp_path, repeat_column):
    (ladder,) = read(tmp_path, BY_CASE.replace("repeat", repeat_column)).ladders
    small, large = ladder.points
    assert (small.score, small.runs, small.train_score) == pytest.approx((0.55, 2, 0.98))
    assert (large.score, large.runs, large.train_score) == pytest.approx((0.8, 1, None))
    assert (ladder.test_patients, ladder.test_cases, ladder.covers_patients) == (2, 3, False)
    assert ladder.by_patient.scores[0] == pytest.approx([0.35, 0.95])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a,8,1,x1,x,0.8,", "line 11 has 2 scores"),
        ("a,16,1,x1,y,0.8,", "line 11 gives its case another patient"),
        ("a,16,1,,,0.8,", "line 11 names no case"),
        ("a,16,1,x1,x,0.8,high", "line 11: train_score 'high'"),
    ],
)
def test_a_faulty_row_of_a_test_case_is_named(tmp_path, line, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, BY_CASE + line)


def test_a_share_of_cases_and_an_error_are_read_on_request(tmp_path):
    read(tmp_path, BY_CASE)
    assert points(read_curves(tmp_path / "curves.csv", share_above=0.75)) == {
        "a": [(4, round(1 / 3, 9)), (8, round(2 / 3, 9))]
    }
    assert points(read(tmp_path, "cases;Dice;HD95 (mm)\n4;0,7;120,5\n8;0,8;0,9")) == {
        "Dice": [(4, 0.7), (8, 0.8)]
    }
    errors = read_curves(tmp_path / "curves.csv", lower_is_better=True)
    assert points(errors) == {"HD95 (mm)": [(4, 120.5), (8, 0.9)]}
    with pytest.raises(UserError, match="no 'case' column"):
        read_curves(tmp_path / "curves.csv", share_above=0.75)
