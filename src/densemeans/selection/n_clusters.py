"""Choosing k for the methods with centres: a centre for each group, and more if that pays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.geometry.nearest import label_rows
from densemeans.geometry.samples import Sample, draw_sample
from densemeans.kmeans.lloyd import Solution
from densemeans.kmeans.moves import add_centers
from densemeans.kmeans.problem import Problem
from densemeans.kmeans.search import Search
from densemeans.seeding.starts import run_kmeans
from densemeans.selection.groups import compactness, find_groups, valley_groups
from densemeans.selection.scene import Scene, draw_scene
from densemeans.selection.silhouette import SILHOUETTE_ROWS, Silhouette
from densemeans.selection.verdict import judge

_SAMPLE_ROWS, _FEW_CLUSTERS = 8192, 10
# The counts that are tried past the best one, and scored below the groups' for comparison.
_PATIENCE = 3
_ROWS_PER_CLUSTER = 3
# Slices of even rows have a silhouette of 0.63 at most. Groups too small for a valley have more.
_TIGHT = 0.7


@dataclass(frozen=True)
class Clarity:
    """The chosen clusters' silhouette, and whether sure valleys part them."""

    silhouette: float
    clear: bool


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
    """Start from the number of groups, and add centres while the silhouette rises.

    Round groups that touch have no valley between them, but the silhouette sees them. By itself it
    has false peaks at the smallest counts.
    """
    problem = Problem(rows, _FEW_CLUSTERS, spherical)
    sample, scored = problem.sample(_SAMPLE_ROWS), draw_sample(rows.fresh(), SILHOUETTE_ROWS)
    n_distinct = len(sample.weights)
    if n_distinct == 1:
        return Selection(np.array([1]), np.zeros(1), np.zeros(1), 1, None, Clarity(0.0, False))
    scene, n_rows = draw_scene(rows, spherical), max(sample.weights.sum(), n_distinct)
    n_groups = min(_count_groups(scene), n_distinct)
    first = max(n_groups - _PATIENCE, 2)
    # With a centre for each repeated row, the silhouette would be perfect.
    room = min(n_rows, max(n_distinct, _FEW_CLUSTERS * _ROWS_PER_CLUSTER)) // _ROWS_PER_CLUSTER
    last = min(max(int(room), n_groups), n_distinct)
    silhouette, best = Silhouette(scored, rows.n_jobs), n_groups
    centers, silhouettes, ratios = {}, {}, []
    for k, solution, explained in _solutions(problem, sample, range(first, last + 1)):
        centers[k] = solution.centers
        silhouettes[k] = silhouette(label_rows(scored.rows(), centers[k]).collect("labels"))
        ratios.append(explained / (k - 1) * max(n_rows - k, 1))
        if k > best and silhouettes[k] > silhouettes[best]:
            best = k
        if k == best + _PATIENCE:
            break
    for k in dict.fromkeys([best, n_groups]):  # More centres must not just slice the groups.
        labels = label_rows(ArrayRows(scene.values, None, 1), centers[k]).collect("labels")
        best, clear = k, judge(scene, labels, k, None).kind != "none"
        if clear or silhouettes[k] > _TIGHT:
            break
    runner_up = max(sorted(silhouettes.keys() - {best}), key=silhouettes.__getitem__, default=None)
    candidates, scores = np.array(list(silhouettes)), np.array(list(silhouettes.values()))
    clarity = Clarity(silhouettes[best], clear)
    return Selection(candidates, scores, np.array(ratios), best, runner_up, clarity)


def are_plain(scene: Scene, labels: Array) -> bool:
    """Whether there are groups, and their means alone tell them apart: no mixture need compete."""
    return bool(labels.any()) and compactness(scene, labels) == 1


def _count_groups(scene: Scene) -> int:
    if scene.unrelated or not are_plain(scene, labels := valley_groups(scene.graph)):
        labels = find_groups(scene).labels
    return max(len(np.unique(labels)), 2)


def _solutions(
    problem: Problem, sample: Sample, counts: range
) -> Iterator[tuple[int, Solution, float]]:
    """Each count's k-means, from the one before, and the ratio of the variance that it explains."""
    search = Search(sample, problem.space(sample.values, sample))
    whole = search.refine(sample.values[:1]).error
    with listening(None):
        fewest = Problem(sample.rows(problem.rows.n_jobs), counts[0], problem.spherical)
        start = run_kmeans(fewest, "density", "off").centers
    for k in counts:
        announce(f"Trying {k} clusters")
        with listening(None):
            solution = search.improve(start, patience=1.0, depth=2)
        within = max(solution.error, whole * 1e-12)
        yield k, solution, (whole - within) / within
        worst = solution.errors.argmax(axis=0, keepdims=True)
        start = add_centers(sample, search.space, solution, worst, search.rng.random((2, 1)))
