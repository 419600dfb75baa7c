"""Choosing the number of components by the Bayesian information criterion (Schwarz 1978)."""

import math
from dataclasses import dataclass

import numpy as np

from densemeans.engine.progress import announce
from densemeans.engine.rows import Array
from densemeans.mixture.em import Run
from densemeans.mixture.guards import rows_needed
from densemeans.mixture.search import Search

_LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# Many groups may show no gain until most have a component. So the climb goes at least this far,
# and this many times as far as the best so far.
_FIRST_RANGE, _BEYOND = 12, 2


@dataclass(frozen=True, eq=False)
class BicSelection:
    """The numbers of components that were tried, the BIC of each on the sample, and the best."""

    candidates: Array
    bics: Array
    n_clusters: int
    runner_up: int | None


def bic(mean_log_likelihood: float, n_rows: float, n_parameters: int) -> float:
    """The criterion. Lower is better."""
    return n_parameters * math.log(n_rows) - 2 * n_rows * mean_log_likelihood


def aic(mean_log_likelihood: float, n_rows: float, n_parameters: int) -> float:
    """Akaike's criterion, which charges less for each parameter."""
    return 2 * n_parameters - 2 * n_rows * mean_log_likelihood


def choose_components(search: Search, n_rows: float) -> tuple[Run, BicSelection]:
    """Climb a ladder of k from k-means starts, then merge down through the rungs about the best.

    ``n_rows`` is the number of rows for which the sample counts.
    """
    runs: dict[int, Run] = {}
    bics: dict[int, float] = {}

    def note(run: Run) -> None:
        k = len(run.mixture.weights)
        score = bic(run.log_likelihood, n_rows, run.mixture.n_parameters)
        if score < bics.get(k, math.inf):
            runs[k], bics[k] = run, score

    def ranked() -> list[int]:
        return sorted(bics, key=bics.__getitem__)

    needed = rows_needed(search.covariance_type, search.rows.n_columns)
    most = max(min(search.rows.n_rows, int(n_rows / (2 * needed))), 1)
    for k in sorted({min(rung, most) for rung in _LADDER}):
        announce(f"Trying {k} components")
        note(search.advance(search.from_kmeans(k)))
        if k >= max(_FIRST_RANGE, _BEYOND * ranked()[0]):
            break
    best = ranked()[0]
    run = runs[min((k for k in runs if k > best), default=best)]
    while (k := len(run.mixture.weights) - 1) >= max(min(best, ranked()[0]) - 2, 2):
        announce(f"Trying {k} components")
        note(search.merged(run))
        run = runs[k]
    (best, *others), candidates = ranked(), sorted(bics)
    scores = np.array([bics[k] for k in candidates])
    return runs[best], BicSelection(np.array(candidates), scores, best, next(iter(others), None))
