"""Refits constants of forecaster.json, and measures the refit on datasets that it left out.

    python -m engine.curves.calibration CURVES.csv... [--try NAME=1,2,3]... [--write]

Series are named "dataset/curve". Each is fitted up to 1/2, 1/4 and 1/8 of its largest size, and scored on
the rest. Six datasets can settle few constants: freeing all of them did worse on left-out datasets.
"""

import argparse
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.curves.constants import CONSTANTS_FILE, constants_of
from engine.curves.curve import Curve
from engine.curves.forecaster import Forecast
from engine.curves.ladder import MIN_SIZES, CurvePoint, Ladder
from engine.curves.measure import Floats
from engine.curves.papers import PowerLaw
from engine.curves.table import read_curves
from engine.storage import write_text

# The first value of each is the plain model that the refit is compared with.
DEFAULT_TRIALS = (
    "low_score_stretch=1,0.75,0.5,0.25",
    "future_noise_fade=0,0.25,0.5",
    "rough.weight=0.15,0.1",
)
ERROR, COVER, WIDTH, INTERVAL_SCORE = range(4)
LEAST_COVER = 0.89


@dataclass(frozen=True, slots=True)
class ForecastTask:
    """The start of a ladder to fit, and the rest of it to forecast."""

    dataset: str
    seen: Ladder
    hidden: list[CurvePoint]


def tasks_of(paths: Sequence[Path]) -> list[ForecastTask]:
    """The forecast tasks in these tables: each curve cut at 1/2, 1/4 and 1/8 of its largest size."""
    tasks = []
    for ladder in (ladder for path in paths for ladder in read_curves(path).ladders):
        for share in (2, 4, 8):
            seen = ladder.up_to(1.02 * ladder.points[-1].size / share)
            if len(seen.usable) >= MIN_SIZES:
                tasks.append(
                    ForecastTask(ladder.name.split("/")[0], seen, list(ladder.points[len(seen.points) :]))
                )
    return tasks


def measure(curve: Curve, task: ForecastTask) -> list[float]:
    """A forecast's error, coverage, width, and interval score: width plus 20 times any miss."""
    observed = np.array([point.score for point in task.hidden])
    band = curve.predict([point.size for point in task.hidden])
    error = np.abs(np.clip(band.score, 0, 1) - observed).mean()
    if band.low is None or band.high is None:
        return [error, np.nan, np.nan, np.nan]
    miss = np.maximum(band.low - observed, 0) + np.maximum(observed - band.high, 0)
    width = band.high - band.low
    return [error, np.mean(miss == 0), width.mean(), np.mean(width + 20 * miss)]


def measure_forecasts(values: Mapping[str, float], tasks: Sequence[ForecastTask]) -> Floats:
    """The measures of each task's forecast with these constants, [task, measure]."""
    constants = constants_of(values)
    return np.array([measure(Forecast(task.seen, constants), task) for task in tasks])


def best_candidate(results: Floats, datasets: NDArray[np.str_]) -> int:
    """The index of the candidate with the least error and interval score.

    `results` is [candidate, task, measure]. Logs let each dataset count alike, however noisy.
    """
    means = np.array([results[:, datasets == name].mean(axis=1) for name in np.unique(datasets)])
    loss = np.mean(np.log(means[..., ERROR]) + 0.5 * np.log(means[..., INTERVAL_SCORE]), axis=0)
    cover = results[..., COVER].mean(axis=1)
    # Narrowing may not cost cover, unless the plain model was already short of it.
    return int(np.argmin(np.where(cover >= min(LEAST_COVER, cover[0]), loss, np.inf)))


def report(title: str, results: Floats, datasets: NDArray[np.str_]) -> None:
    """Prints the measures overall, and the error on each dataset."""
    cover, width = results[:, COVER].mean(), np.median(results[:, WIDTH])
    interval = "" if np.isnan(width) else f", cover {cover:.1%}, median width {100 * width:.2f} points"
    print(f"{title}: error {100 * results[:, ERROR].mean():.2f} points{interval}")
    errors = (f"{name} {100 * results[datasets == name, ERROR].mean():.2f}" for name in np.unique(datasets))
    print("   ", ", ".join(errors))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("curves", type=Path, nargs="+")
    parser.add_argument("--try", dest="trials", action="append", metavar="NAME=1,2,3")
    parser.add_argument("--write", action="store_true", help="save the best values")
    options = parser.parse_args(arguments)

    shipped = json.loads(CONSTANTS_FILE.read_bytes())
    trials = dict(trial.split("=") for trial in options.trials or DEFAULT_TRIALS)
    if unknown := trials.keys() - shipped.keys():
        parser.error(f"{CONSTANTS_FILE.name} has no constant named {', '.join(unknown)}")
    grid = itertools.product(*(map(float, values.split(",")) for values in trials.values()))
    candidates = [dict(zip(trials, values, strict=True)) for values in grid]

    tasks = tasks_of(options.curves)
    datasets = np.array([task.dataset for task in tasks])
    if len(set(datasets)) < 2:
        parser.error("cross-validation needs curves from two or more datasets")
    results = np.array([measure_forecasts(shipped | candidate, tasks) for candidate in candidates])
    left_out = np.empty_like(results[0])
    for name in np.unique(datasets):
        rest = datasets != name
        left_out[~rest] = results[best_candidate(results[:, rest], datasets[rest]), ~rest]
    best = best_candidate(results, datasets)

    report("Power law", np.array([measure(PowerLaw(task.seen), task) for task in tasks]), datasets)
    report(f"Plain {candidates[0]}", results[0], datasets)
    report("Refitted without the dataset that is scored", left_out, datasets)
    report(f"Refitted on all {candidates[best]}", results[best], datasets)
    if options.write:
        write_text(CONSTANTS_FILE, json.dumps(shipped | candidates[best], indent=1) + "\n")


if __name__ == "__main__":
    main()
