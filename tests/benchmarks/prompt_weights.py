"""Fits the weights in `engine/editing/prompts/error_odds.py` to simulated clicks on pool cases.

    python -m tests.benchmarks.prompt_weights FOLDER [--models FOLDER]

The clicks are made under the present weights. For drafts with errors of the usual size, give models that were
trained on half of the pool.
"""

from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from engine.assist.prompt_network import open_prompt_network
from engine.editing.prompts import error_odds, strokes
from tests.benchmarks import prompts

CELLS_A_CLICK = 1000
RIDGE = 0.3
# No draft is corrected on a single slice, so there these cues take their weights from the volumes.
BORROWED = ("opinion", "opinion_nearby")


class Collector:
    """Keeps, for a sample of the cells around each click, the cues and whether the cell was wrong."""

    def __init__(self):
        self.samples, self.reader, self.chance = {False: [], True: []}, None, np.random.default_rng(0)

    def __call__(self, around, stroke, answer, is_guess):
        odds = error_odds.odds_of_error(around, stroke, answer, is_guess)
        cues, reader = error_odds.cues_to_error(around, stroke, answer, is_guess), self.reader
        wrong = (reader.truth[around.lattice.index] == stroke.inside) & around.open_to_change
        nearness = np.exp(-around.distance_mm / (around.radius_mm / 2 + 1)).astype(float)
        shares = (nearness * around.open_to_change * (1 + 3 * wrong + 3 * (odds > -2))).ravel()
        shares /= shares.sum()
        cells = self.chance.choice(wrong.size, CELLS_A_CLICK, p=shares)
        table = [np.broadcast_to(cues[name], wrong.shape).ravel()[cells] for name in error_odds.WEIGHTS]
        error_voxels = max((reader.region ^ reader.truth).sum(), 0.12 * reader.truth.sum())
        weights = around.lattice.strides.prod() / shares[cells] / CELLS_A_CLICK / error_voxels
        self.samples[wrong.shape[stroke.axis] > 1].append((np.stack(table, 1), wrong.ravel()[cells], weights))
        return odds


def fitted(samples):
    """The coefficients of a weighted logistic regression."""
    cues, wrong, weights = map(np.concatenate, zip(*samples, strict=True))
    cues = cues.astype(float)

    def loss(coefficients):
        odds = cues @ coefficients
        value = weights @ (np.logaddexp(0, odds) - wrong * odds) + RIDGE / 2 * coefficients @ coefficients
        return value, cues.T @ (weights * (expit(odds) - wrong)) + RIDGE * coefficients

    return minimize(loss, np.zeros(cues.shape[1]), jac=True, method="L-BFGS-B", tol=1e-7).x.round(2).tolist()


def refitted(options, network):
    collector, give = Collector(), prompts.Reader.give

    def watched(reader, *given):
        collector.reader = reader
        return give(reader, *given)

    with patch.object(strokes, "odds_of_error", collector), patch.object(prompts.Reader, "give", watched):
        for part in prompts.PARTS.values():
            part(options, network)
    columns = zip(error_odds.WEIGHTS, *map(fitted, collector.samples.values()), strict=True)
    return {name: (carried if name in BORROWED else flat, carried) for name, flat, carried in columns}


if __name__ == "__main__":
    options = prompts.parser().parse_args()
    options.pool = True
    for name, weights in refitted(options, open_prompt_network()).items():
        print(f'    "{name}": {weights},')
