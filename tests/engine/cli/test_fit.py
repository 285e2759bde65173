import io
import subprocess
import sys

import pytest
from pytest import approx

from main import main
from tests.engine.curves.published import PROSTATE


@pytest.fixture
def table(tmp_path):
    rows = (f"gland,{size},{score},0.01" for size, score in zip(PROSTATE.sizes, PROSTATE.scores, strict=True))
    path = tmp_path / "curves.csv"
    path.write_text("\n".join(["series,size,score,sd", *rows, "pilot,8,0.5,", "pilot,16,0.6,"]))
    return path


def test_json_holds_parameters_predictions_and_the_required_size(cli, table):
    arguments = ("--method", "asymptotic", "--at", "500,1000", "--target", "85", "--json")
    gland, pilot = cli("fit", table, *arguments).json["series"]
    assert (gland["name"], gland["parameters"]) == ("gland", approx({"a": 0.127583, "b": 0.14497}, abs=1e-4))
    assert [row["size"] for row in gland["predictions"]] == [500, 1000]
    assert [row["score"] for row in gland["predictions"]] == approx([0.86809, 0.87404], abs=1e-4)
    assert (gland["required"]["verdict"], gland["required"]["size"]) == ("reached", 196)
    assert pilot["required"] == {"verdict": "too_early", "size": None, "low": None, "high": None}
    assert pilot["predictions"][0] == {"size": 500, "score": None, "low": None, "high": None}


def test_up_to_compares_the_forecast_with_the_later_sizes(cli, table):
    gland = cli("fit", table, "--up-to", 80, "--json").json["series"][0]
    assert [row["size"] for row in gland["predictions"]] == [120, 160, 200, 240, 280, 320]
    last = gland["later_sizes"]["points"][-1]
    assert last["low"] < last["observed"] == 0.867 < last["high"]
    assert (last["observed_low"], last["observed_high"]) == approx((0.8474, 0.8866))
    assert gland["required"] is None


def test_text_gives_the_answer_first(cli, table):
    outcome = cli("fit", table, "--up-to", 80, "--at", 9000, "--target", 0.85)
    assert outcome.out.startswith("gland: Plan on ")
    assert "0.847 to 0.887" in outcome.out and "pilot: It is too early" in outcome.out
    assert "outside 8 to 1,280 cases" in outcome.err


def test_stopping_early_withholds_the_plateau(cli, table):
    gland = cli("fit", table, "--target", 0.99, "--stopped-early", "--json").json["series"][0]
    assert (gland["required"]["verdict"], gland["plateau"]) == ("too_early", None)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--at", "1,000"),
        ("--at", "many"),
        ("--target", "1.2"),
        ("--target", "nan"),
        ("--target", "spleen=0.9"),
        ("--hours", "40"),
        ("--minutes-per-case", "0"),
        ("--up-to", "4"),
        ("--plateau-gain", "2"),
    ],
)
def test_bad_options_are_named(cli, table, option, value):
    outcome = cli("fit", table, option, value)
    assert (outcome.code, outcome.out) == (2, "") and option in outcome.err


def test_a_missing_file_is_named(cli, tmp_path):
    outcome = cli("fit", tmp_path / "absent.csv")
    assert outcome.code == 2 and "absent.csv" in outcome.err


def test_fitting_loads_no_heavy_library(table):
    script = (
        "import sys; from main import main; assert not main(sys.argv[1:]); "
        "assert not {'scipy', 'torch', 'PySide6', 'openpyxl'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "fit", table, "--target", "0.9", "--json"], check=True)


def test_a_name_that_the_outputs_code_page_lacks_is_escaped(tmp_path, monkeypatch):
    (tmp_path / "curve.csv").write_text("series,size,score\n肝,4,0.6\n肝,8,0.7\n肝,16,0.8\n", "utf-8")
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
    assert main(["fit", str(tmp_path / "curve.csv")]) == 0
    assert printed.getvalue().startswith(rb"\u809d: ")


def test_hours_buy_cases_and_minutes_give_the_bill(cli, table):
    options = ("--target", "gland=0.88,pilot=0.5", "--minutes-per-case", 30, "--hours", 40)
    gland = cli("fit", table, *options, "--json").json["series"][0]
    assert [row["size"] for row in gland["predictions"]] == [320 + 80]
    assert gland["bill"]["hours"] == (gland["required"]["size"] - 320) / 2
    assert "After 40 more hours: With 400 cases" in cli("fit", table, *options).out


def test_an_error_is_forecast_downwards(cli, tmp_path):
    path = tmp_path / "errors.csv"
    path.write_text(
        "size,hd95\n" + "".join(f"{size},{2 + 40 / size**0.5}\n" for size in (4, 8, 16, 32, 64, 128))
    )
    # 2 + 40 / sqrt(n) is 5 at 178 cases.
    required = cli("fit", path, "--lower-is-better", "--target", 5, "--json").json["series"][0]["required"]
    assert required["verdict"] == "reachable" and required["low"] < 178 < required["size"] < 300
    outcome = cli("fit", path, "--target", 0.8)
    assert outcome.code == 2 and "lower is better" in outcome.err
