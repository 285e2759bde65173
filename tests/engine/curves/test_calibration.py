import json
from pathlib import Path

import numpy as np

from engine.curves import calibration as refit
from engine.curves.constants import CONSTANTS_FILE
from engine.curves.papers import PowerLaw
from engine.curves.trials import measure, trials_of


def test_the_shipped_constants_keep_their_accuracy(real_data):
    trials = trials_of(sorted((real_data / "curves").glob("seg_*.csv")))
    results = refit.measure_forecasts(json.loads(CONSTANTS_FILE.read_bytes()), trials)
    assert len(trials) == 85
    assert results[:, refit.ERROR].mean() <= 0.0175
    assert results[:, refit.COVER].mean() >= 0.88
    assert np.median(results[:, refit.WIDTH]) < 0.06


def test_a_refit_finds_that_straight_curves_keep_rising(tmp_path, monkeypatch):
    constants = tmp_path / "forecaster.json"
    constants.write_bytes(CONSTANTS_FILE.read_bytes())
    monkeypatch.setattr(refit, "CONSTANTS_FILE", constants)
    rows = [
        f"{dataset}/unet,{4 * 2**step},{1 / (1 + np.exp(-slope * step)):.4f}"
        for dataset, slope in (("a", 0.3), ("b", 0.4))
        for step in range(6)
    ]
    (tmp_path / "curves.csv").write_text("\n".join(["series,size,score", *rows]))
    refit.main([str(tmp_path / "curves.csv"), "--try", "smooth.future_decay=9,0.1", "--write"])
    assert json.loads(constants.read_bytes())["smooth.future_decay"] == 0.1


def test_on_real_ladders_the_forecast_beats_the_power_law_and_its_intervals_hold():
    trials = trials_of(sorted(Path(__file__).parents[2].glob("benchmarks/ladders/*.csv")))
    ours = refit.measure_forecasts(json.loads(CONSTANTS_FILE.read_bytes()), trials).mean(axis=0)
    power = np.mean([measure(PowerLaw(trial.seen), trial) for trial in trials], axis=0)
    assert ours[refit.ERROR] < 0.7 * power[refit.ERROR]
    assert abs(ours[refit.BIAS]) < 0.005 and 0.85 <= ours[refit.COVER] <= 0.95
