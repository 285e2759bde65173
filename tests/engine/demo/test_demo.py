"""The default demo. `measured_ladder.csv` holds columns of the demo's own report-cases.csv."""

from dataclasses import replace
from pathlib import Path

from engine.curves.answer import answer_from
from engine.curves.table import read_curves
from engine.demo.outlining import prompt_a_phantom
from engine.demo.running import COHORTS


def test_no_caveat_applies_to_the_demos_measured_ladder():
    request = COHORTS["organ"].study
    (ladder,) = read_curves(Path(__file__).with_name("measured_ladder.csv")).ladders
    assert tuple(point.size for point in ladder.points) == request.sizes
    # A study's ranges, unlike a table's, are for new patients.
    answer = answer_from(replace(ladder, own_test_set=False), request.target)
    assert answer.notes == ()
    assert answer.required.verdict == "reached"
    assert 4 < answer.required.size <= 16  # these sizes scored 0.954 and 0.975


def test_a_box_outlines_a_phantom_without_any_model():
    assert prompt_a_phantom("organ").dice > 0.85  # the box itself would score about 0.65
    assert prompt_a_phantom("brain") is None
