"""Refits constants of forecaster.json, and measures the refit on cohorts that it left out.

    python -m engine.curves.calibration CURVES.csv... [--try NAME=1,2,3]... [--write]

Tables with a row for each test case refit the "cases." constants; tables of means refit the others. A series
is named after its cohort: "cohort", "cohort-scratch", "cohort-pretrained" or "cohort/curve".
"""

import argparse
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.curves.constants import CONSTANTS_FILE, Constants
from engine.curves.forecaster import Forecast
from engine.curves.measure import Floats
from engine.curves.papers import PowerLaw
from engine.curves.trials import (
    BIAS,
    COVER,
    ERROR,
    INTERVAL_SCORE,
    WIDTH,
    ForecastTrial,
    advice_counts,
    measure,
    trials_of,
)
from engine.storage import write_text

# A handful of cohorts can settle few constants: freeing more did worse on those left out.
_TRIED_ON_MEANS = (
    "low_score_stretch=1,0.75,0.5,0.25",
    "future_noise_fade=0,0.25,0.5",
    "rough.weight=0.15,0.1",
)
_TRIED_ON_CASES = (
    "cases.slope_per_gap=0.12,0.16,0.2,0.25,0.32,0.4",
    "cases.decay=0.4,0.55,0.75",
    "cases.noise_per_paired=0.8,1,1.25",
)


def measure_forecasts(values: Mapping[str, float], trials: Sequence[ForecastTrial]) -> Floats:
    """The measures of each trial's forecast with these constants, [trial, measure]."""
    constants = Constants(values)
    return np.array([measure(Forecast(trial.seen, constants), trial) for trial in trials])


def best_candidate(results: Floats, cohorts: NDArray[np.str_]) -> int:
    """The index of the candidate with the least weighted interval score (Bracher et al. 2021).

    `results` is [candidate, trial, measure]. Each cohort's scores are scaled to a mean of 1, so that the
    noisy ones do not decide alone.
    """
    losses = results[..., ERROR] + 0.1 * results[..., INTERVAL_SCORE]
    scales = [losses[:, cohorts == name].mean() for name in cohorts]
    return int(np.argmin((losses / scales).mean(axis=1)))


def report(title: str, curves: Sequence[Forecast | PowerLaw], trials: Sequence[ForecastTrial]) -> None:
    """Prints the measures of one curve for each trial: overall, and the error on each cohort."""
    results = np.array(list(map(measure, curves, trials)))
    line = f"{title}: error {100 * results[:, ERROR].mean():.2f}, bias {100 * results[:, BIAS].mean():+.2f}"
    if isinstance(curves[0], Forecast):
        enough, advised, named, within_reach = np.sum(list(map(advice_counts, curves, trials)), axis=0)
        line += (
            f", cover {results[:, COVER].mean():.1%}, median width {100 * np.median(results[:, WIDTH]):.2f}; "
            f"advised size enough {enough} of {advised}, size named {named} of {within_reach}"
        )
    cohorts = np.array([trial.cohort for trial in trials])
    errors = (f"{name} {100 * results[cohorts == name, ERROR].mean():.2f}" for name in np.unique(cohorts))
    print(f"{line}\n    {', '.join(errors)}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("curves", type=Path, nargs="+")
    parser.add_argument("--try", dest="tried", action="append", metavar="NAME=1,2,3")
    parser.add_argument("--write", action="store_true", help="save the best values")
    options = parser.parse_args(arguments)

    trials = trials_of(options.curves)
    cohorts = np.array([trial.cohort for trial in trials])
    if len(set(cohorts)) < 2:
        parser.error("cross-validation needs curves from two or more cohorts")
    shipped = json.loads(CONSTANTS_FILE.read_bytes())
    usual = _TRIED_ON_CASES if trials[0].seen.test_patients else _TRIED_ON_MEANS
    tried = dict(each.split("=") for each in options.tried or usual)
    if unknown := tried.keys() - shipped.keys():
        parser.error(f"{CONSTANTS_FILE.name} has no constant named {', '.join(unknown)}")
    grid = itertools.product(*(map(float, values.split(",")) for values in tried.values()))
    candidates = [dict(zip(tried, values, strict=True)) for values in grid]

    results = np.array([measure_forecasts(shipped | candidate, trials) for candidate in candidates])
    without = {
        name: candidates[best_candidate(results[:, cohorts != name], cohorts[cohorts != name])]
        for name in np.unique(cohorts)
    }
    best = candidates[best_candidate(results, cohorts)]

    print(f"{len(trials)} forecasts on {len(without)} cohorts. Errors are in points, the score times 100.")
    report("Power law", [PowerLaw(trial.seen) for trial in trials], trials)
    for title, changes in (
        ("As shipped", {}),
        ("Refitted without the cohort that is scored", without),
        (f"Refitted on all {best}", dict.fromkeys(without, best)),
    ):
        constants = {name: Constants(shipped | changes.get(name, {})) for name in without}
        report(title, [Forecast(trial.seen, constants[trial.cohort]) for trial in trials], trials)
    if options.write:
        write_text(CONSTANTS_FILE, json.dumps(shipped | best, indent=1) + "\n")


if __name__ == "__main__":
    main()
