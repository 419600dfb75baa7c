"""Choosing the number of clusters."""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array, Rows
from densemeans.geometry.nearest import label_rows
from densemeans.geometry.samples import draw_sample
from densemeans.kmeans.moves import add_centers
from densemeans.kmeans.problem import Problem
from densemeans.kmeans.search import Search
from densemeans.selection.clarity import Clarity, baseline
from densemeans.selection.silhouette import SILHOUETTE_ROWS, Silhouette

_FIRST_RANGE, MOST_CLUSTERS = 10, 160
# Beyond the first range, clusters must average this many distinct rows; within it, two.
_ROWS_PER_CLUSTER = 10
_SAMPLE_ROWS = 8192
# A solution is eligible if no cluster has under this share of the rows (less, for large k), and
# its silhouette is within the slack of the best.
_LEAST_SHARE, _SLACK = 0.01, 0.03


@dataclass(frozen=True)
class Selection:
    """The scores of each k that was tried, the one chosen, and how clear its groups are."""

    candidates: Array
    silhouettes: Array
    calinski_harabasz: Array
    n_clusters: int
    runner_up: int | None
    clarity: Clarity


def choose_k(rows: Rows, spherical: bool = False) -> Selection:
    """Among the solutions whose silhouette is near the best, take the best Calinski-Harabasz score.

    Each k starts from the solution before it. The range doubles while either score is still at
    its best near the end, since the silhouette alone has early false peaks.
    """
    problem = Problem(rows, _FIRST_RANGE, spherical)
    sample, scored = problem.sample(_SAMPLE_ROWS), draw_sample(rows.fresh(), SILHOUETTE_ROWS)
    n_distinct = len(sample.weights)
    if n_distinct == 1:
        return Selection(np.array([1]), np.zeros(1), np.zeros(1), 1, None, Clarity(0.0, 0.0))
    search = Search(sample, problem.space(sample.values, sample))
    silhouette, solution = Silhouette(scored, rows.n_jobs), search.refine(sample.values[:1])
    whole, n_rows = solution.error, max(sample.weights.sum(), n_distinct)
    last = int(min(_FIRST_RANGE, max(n_rows // 3, 2), n_distinct))
    most = max(min(MOST_CLUSTERS, n_distinct // _ROWS_PER_CLUSTER), last)
    scores: list[tuple[float, float, bool]] = []
    while (k := len(scores) + 2) <= last:
        announce(f"Trying {k} clusters", k, last)
        worst = solution.errors.argmax(axis=0, keepdims=True)
        with listening(None):
            start = add_centers(sample, search.space, solution, worst, search.rng.random((2, 1)))
            solution = search.improve(start, patience=2.0 if k <= _FIRST_RANGE else 1.0, depth=2)
        within = max(solution.error, whole * 1e-12)
        labels = label_rows(scored.rows(), solution.centers).collect("labels")
        sizable = solution.weights.min() >= min(_LEAST_SHARE, 0.1 / k) * solution.weights.sum()
        variance_ratio = (whole - within) / (k - 1) / within * max(n_rows - k, 1)
        scores.append((silhouette(labels), variance_ratio, sizable))
        if k == last and np.argmax(scores, axis=0)[:2].max() >= len(scores) - 2:
            last = min(2 * last, most)
    silhouettes, ratios, sizables = np.array(scores).T.copy()
    for count in dict.fromkeys([len(scores), min(len(scores), _FIRST_RANGE - 1)]):
        # Where there are no clear groups, a few parts serve better than the many that score best.
        best, *others = _ranked(silhouettes[:count], ratios[:count], sizables[:count] > 0) + 2
        clarity = Clarity(float(silhouettes[best - 2]), baseline(scored, int(best)))
        if clarity.clear:
            break
    runner_up = int(others[0]) if others else None
    return Selection(np.arange(len(scores)) + 2, silhouettes, ratios, int(best), runner_up, clarity)


def _ranked(silhouettes: Array, ratios: Array, sizable: Array) -> Array:
    """Eligible solutions first, by their ratio; then the others, by their silhouette."""
    sizable = sizable if sizable.any() else ~sizable
    eligible = sizable & (silhouettes >= silhouettes[sizable].max() - _SLACK)
    return np.lexsort([-np.where(eligible, ratios, silhouettes), ~eligible, ~sizable])
