"""The forecaster's speed and odds on tables of curves, and the coverage of its ranges on simulated ladders.

python -m tests.benchmarks.forecast [CURVES.csv...]
"""

import json
import math
import sys
import time
from pathlib import Path

import numpy as np

from engine.curves.answer import answer_from
from engine.curves.curve import METHOD_TITLES
from engine.curves.fitting import fit_curve
from engine.curves.summary import answer_summary
from engine.curves.table import read_curves
from engine.curves.trials import trials_of
from tests.engine.curves.simulated import TrueCurve

TRIALS = 100
DESIGNS = {
    "table, 1 run": {"repeats": 1},
    "table, 3 noisy runs": {"run_sd": 0.025},
    "study, 3 runs, 20 patients": {"patients": 20},
    "study, 1 run, 8 patients": {"repeats": 1, "patients": 8},
}


def time_fits(paths):
    ladders = [ladder for path in paths for ladder in read_curves(Path(path)).ladders]
    for method in METHOD_TITLES:
        fit_ms, answer_ms = [], []
        for ladder in ladders:
            start = time.process_time()
            fit_curve(ladder, method)
            fitted = time.process_time()
            result = answer_from(ladder, 0.85, method=method)
            fit_ms.append(1000 * (fitted - start))
            answer_ms.append(1000 * (time.process_time() - fitted))
            json.dumps(answer_summary(result, [1, 100, 10**6]), allow_nan=False)
        print(
            f"{method}: {len(ladders)} curves, no NaN; CPU ms median / worst: fit {np.median(fit_ms):.1f} / "
            f"{max(fit_ms):.1f}, whole answer {np.median(answer_ms):.1f} / {max(answer_ms):.1f}"
        )


def check_odds(path):
    """How often a hidden size met the target for which the forecast gave it these odds."""
    came_true = []
    for trial in trials_of([Path(path)]):
        curve = fit_curve(trial.seen)
        sizes, observed = np.array([(point.size, point.score) for point in trial.hidden]).T
        odds = np.array([curve.odds(target, [size])[0] for size, target in zip(sizes, observed, strict=True)])
        came_true.append([np.mean(odds <= stated) for stated in (0.5, 0.8)])
    even, planned = np.mean(came_true, axis=0)
    print(f"{Path(path).name}: {len(came_true)} forecasts; 50% odds came true {even:.0%}, 80% {planned:.0%}")


def holds(estimate, true_size):
    return (estimate.low or 0) <= math.ceil(true_size) and true_size <= (estimate.high or math.inf)


def simulate(title, design, sizes, true_sizes):
    random, held, plateau_held, ratios = np.random.default_rng(0), [], [], []
    for _ in range(TRIALS):
        truth, true_size = TrueCurve.drawn(random), math.exp(random.uniform(*np.log(true_sizes)))
        result = answer_from(truth.ladder(random, sizes, **design), truth(true_size))
        held.append(holds(result.required, true_size))
        if result.plateau:
            plateau_held.append(holds(result.plateau, truth.plateau()))
        if result.required.size:
            ratios.append(result.required.size / math.ceil(true_size))
    print(
        f"  {title}: range holds {np.mean(held):.0%}, plateau's {np.mean(plateau_held):.0%}; size named in "
        f"{len(ratios) / TRIALS:.0%}, median {np.median(ratios):.2f} x true, "
        f"enough in {np.mean(np.array(ratios) >= 1):.0%}"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        time_fits(sys.argv[1:])
    for path in sys.argv[1:]:
        check_odds(path)
    for sizes, true_sizes in [((4, 8, 16, 32, 64, 128), (5, 50)), ((4, 8, 16, 32), (48, 256))]:
        print(f"Sizes {sizes}, true size {true_sizes[0]} to {true_sizes[1]}")
        for title, design in DESIGNS.items():
            simulate(title, design, sizes, true_sizes)
