import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from engine.curves.constants import Constants, Link
from engine.curves.forecaster import Forecast
from engine.curves.ladder import Ladder
from engine.curves.sizing import target_odds
from engine.curves.table import read_curves
from tests.engine.curves.published import LESION, PROSTATE, first
from tests.engine.curves.simulated import TrueCurve

# The reference values below come from an independent implementation with these constants.
PLAIN = Constants(json.loads(Path(__file__).with_name("plain_logit_constants.json").read_bytes()))

# fmt: off
REFERENCES = [
    (LESION, 5, 800, [0.8901, 0.8103, 0.9633], [0.7977, 0.9675], 0.85, 0.807, [80, 184, 743, None]),
    (LESION, 7, 800, [0.8982, 0.8478, 0.9478], [0.8420, 0.9506], 0.85, 0.944, [109, 168, 265, 961]),
    (LESION, 9, 800, [0.8840, 0.8099, 0.9342], [0.8069, 0.9368], 0.85, 0.839, [144, 238, 546, None]),
    (LESION, 16, 1600, [0.8713, 0.8473, 0.8937], [0.8465, 0.8944], 0.88, 0.263, [1093, 2954, None, None]),
    (PROSTATE, 5, 320, [0.8438, 0.7969, 0.8949], [0.7890, 0.9005], 0.85, 0.413, [117, 416, None, None]),
    (PROSTATE, 6, 320, [0.8684, 0.8388, 0.9013], [0.8305, 0.9069], 0.85, 0.856, [111, 183, 276, 583]),
    (PROSTATE, 12, 500, [0.8760, 0.8643, 0.8865], [0.8509, 0.8974], 0.88, 0.257, [401, 591, 805, 1321]),
    (PROSTATE, 12, 1000, [0.8912, 0.8762, 0.9051], [0.8657, 0.9132], 0.90, 0.139, [814, 1639, 3257, None]),
    (PROSTATE, 12, 1000, [0.8912, 0.8762, 0.9051], [0.8657, 0.9132], 0.95, 0.0, [None] * 4),
]
# fmt: on


@pytest.mark.parametrize(("ladder", "count", "size", "true", "point", "target", "odds", "sizes"), REFERENCES)
def test_reference_values(ladder, count, size, true, point, target, odds, sizes):
    curve = Forecast(first(ladder, count), PLAIN)
    assert curve.band([size]).at(0) == approx(true, abs=0.002)
    assert curve.predict([size]).at(0)[1:] == approx(point, abs=0.002)
    assert curve.odds(target, [size]) == approx([odds], abs=0.01)
    size_for = target_odds(curve, target).size_for
    for share, expected in zip((0.05, 0.5, 0.8, 0.95), sizes, strict=True):
        assert size_for(share) == (expected and approx(expected, rel=0.05))


@pytest.mark.parametrize("stretch", [0.25, 0.5, 1])
def test_the_link_inverts(stretch):
    link, scores = Link(stretch), np.linspace(0, 1, 777)
    assert link.score(link.logit(scores)) == approx(scores, abs=1e-5)


def test_the_band_rises_and_has_no_seam_at_the_largest_size():
    curve = Forecast(TrueCurve().ladder(np.random.default_rng(0), patients=20))
    seam = curve.band([127.9, 128, 128.1])
    assert max(np.ptp(values) for values in (seam.score, seam.low, seam.high)) < 5e-4
    band = curve.band(curve.plot_sizes())
    assert (band.sizes[0], band.sizes[-1]) == (4, 2048)
    assert np.all(np.diff(band.score) > 0)
    assert np.all((band.low < band.score) & (band.score < band.high))


def test_the_unit_of_size_does_not_matter():
    scaled = Ladder("", [10 * size for size in PROSTATE.sizes], PROSTATE.scores)
    assert Forecast(scaled).score([500, 10_000]) == approx(Forecast(PROSTATE).score([50, 1000]), abs=1e-5)


def test_one_failed_run_barely_moves_the_forecast():
    sizes, scores = [4, 8, 16, 32, 64, 128], [0.70, 0.777, 0.824, 0.853, 0.871, 0.882]
    failed = Ladder("", sizes, [*scores[:3], 0.55, *scores[4:]])
    assert Forecast(failed).score([512]) == approx(Forecast(Ladder("", sizes, scores)).score([512]), abs=0.01)


def test_the_test_sets_error_is_added_once_and_not_to_predictions():
    sizes, means = np.array([4, 8, 16, 32, 64, 128]), np.array([0.60, 0.677, 0.724, 0.753, 0.771, 0.782])
    each = means[:, None] + np.tile([-0.09, 0.09], 10)
    study, table = (Forecast(Ladder("", sizes, means, each, own_test_set=own)) for own in (False, True))
    _, low, high = study.band([128]).at(0)
    # 20 patients with an SD of 0.0923: Student's 90% interval is 1.729 standard errors each way.
    assert (high - low) / 2 == approx(1.729 * 0.0923 / np.sqrt(20), rel=0.08)
    assert study.predict([256]).at(0) == table.predict([256]).at(0)
    assert study.predict([128], for_new_patients=True).at(0)[1] == approx(low, abs=0.003)
    assert np.ptp(table.predict([128], for_new_patients=True).at(0)) < 0.02
    # A shift common to all sizes cancels out of a gain.
    assert study.doubling_gain([32]).at(0) == approx(table.doubling_gain([32]).at(0), abs=1e-5)


def test_runs_that_disagree_widen_the_band_without_moving_the_curve():
    sizes, means = np.repeat([8, 16, 32, 64], 3), np.repeat([0.777, 0.824, 0.853, 0.871], 3)
    calm, wild = (Forecast(Ladder("", sizes, means + np.tile([-gap, 0, gap], 4))) for gap in (0.001, 0.06))
    calm_band, wild_band = calm.band([32]).at(0), wild.band([32]).at(0)
    assert wild_band[0] == approx(calm_band[0], abs=1e-5)
    assert wild_band[2] - wild_band[1] > 3 * (calm_band[2] - calm_band[1])


def test_every_published_curve_gives_finite_ordered_numbers(real_data):
    for path in (real_data / "curves").glob("*.csv"):
        for ladder in read_curves(path).ladders:
            curve = Forecast(ladder)
            band = curve.predict([curve.smallest, curve.largest, 16 * curve.largest])
            assert np.all((band.low >= 0) & (band.low <= band.score + 1e-3)), ladder.name
            assert np.all((band.score <= band.high + 1e-3) & (band.high <= 1)), ladder.name


def test_hard_patients_who_are_rescued_are_not_taken_for_noise_at_the_largest_size():
    each = np.full((3, 20), 0.93) + np.random.default_rng(0).normal(0, 0.02, (3, 20))
    each[0, :8], each[1, :5] = 0.35, 0.45
    curve = Forecast(Ladder("", [4, 16, 64], each.mean(axis=1), each))
    assert curve.score([64]) == approx([0.93], abs=0.01)
