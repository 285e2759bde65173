import csv

import pytest
from openpyxl import Workbook

from engine.core.errors import UserError
from engine.storage import tables
from engine.storage.tables import read_table, write_csv

COLUMNS = {"case": ["case id", "id"], "patient": ["patient id"], "site": []}
EXPECTED = [{"case": "007", "patient": "Zoë"}, {"case": "008", "patient": "B"}]


def read(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, COLUMNS, ["case", "patient"])


@pytest.mark.parametrize(
    "text",
    [
        "case,patient\n007,Zoë\n008,B\n",
        "\ufeffCase_ID;PATIENT ID\r\n007;Zoë\r\n;\r\n008;B",
        "Our cohort, March, all sites, final\n\npatient\tid\n Zoë \t007\n\nB\t008\n",
        'sep=|\ncase|patient|\n"007"|"Zoë"|\ncase|patient|\n008|B\n',
        "case, patient\r007, Zoë\r008, B\r",
    ],
)
def test_ways_of_saving_give_the_same_rows(tmp_path, text):
    assert [row.cells for row in read(tmp_path, text)] == EXPECTED


def test_rows_know_their_line_and_other_columns(tmp_path):
    (row,) = read(tmp_path, "title\n\nid,case,patient,Age,Age\n1,a,p,61,62\n")
    assert (row.line, row.cells["case"]) == (4, "a")
    assert row.others == {"id": "1", "Age": "61", "Age (column 5)": "62"}


def test_the_table_is_found_on_any_sheet_of_a_workbook(tmp_path):
    workbook = Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in (["Cohort"], [], [None, "Case", "Patient"], [None, "007", "Zoë"], [None, 8, "B"]):
        sheet.append(row)
    workbook.save(tmp_path / "table.xlsx")
    rows = read_table(tmp_path / "table.xlsx", COLUMNS, ["case", "patient"])
    assert [(row.line, row.cells["case"]) for row in rows] == [(4, "007"), (5, "8")]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "t.csv", "header line"),
        ("case,name\n1,2\n", "t.csv", "'patient'"),
        ("case,patient\n1,Doe,Jane\n", "t.csv", "line 2 has 3 cells"),
        ("case,patient,Patient\n1,2,3\n", "t.csv", "two columns"),
        ("case,patient\n1,Zoë\n".encode("cp1252"), "t.csv", "UTF-8"),
        ("case,patient\n", "t.xlsx", "workbook"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, content, name, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, content, name)


@pytest.mark.parametrize(("limit", "value"), [("MAX_TABLE_BYTES", 10), ("MAX_ROWS", 1)])
def test_oversized_tables_are_refused(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(tables, limit, value)
    with pytest.raises(UserError, match="more than"):
        read(tmp_path, "case,patient\n1,2\n3,4\n")


def test_written_text_never_becomes_a_formula(tmp_path):
    write_csv(tmp_path / "out.csv", ["=name", "value"], [["@SUM(A1)", -1.5], ["a,b", None]])
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'=name", "value"], ["'@SUM(A1)", "-1.5"], ["a,b", ""]]
