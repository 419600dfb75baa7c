"""The groups among mixed points: those that `AutoCluster` finds, but never mere slices."""

import numpy as np

from densemeans.density.borders import BorderTest
from densemeans.density.merging import is_real
from densemeans.density.representatives import centroids
from densemeans.engine.rows import Array, ArrayRows
from densemeans.neighbors.exact import nearest_neighbors
from densemeans.neighbors.graph import neighbor_graph
from densemeans.neighbors.mixed import NOISE_WEIGHT
from densemeans.selection.groups import find_groups, valley_groups
from densemeans.selection.n_clusters import are_plain
from densemeans.selection.relevance import telling_columns
from densemeans.selection.scene import Scene, draw_scene

# Rarer categories of a column hardly move a centre.
_LEVELS = 12
# A mismatch counts as about one standard deviation of a number, as in `TablePreparer`. As a whole
# range, it would hide whatever the numbers show.
_MISMATCH = 0.25
# Mixtures cost far more than valleys, and gain nothing where those already part this many groups.
_ENOUGH_GROUPS, _MOST_SEGMENTS = 4, 6
# Up to this dimension, groups show valleys.
_FLAT = 2.3
# The least variance within a segment, as a share of a coordinate's own.
_FLOOR = 1e-3
# Repeats count up to this many times. Valleys need about this many points to be sure.
_MOST_COPIES, _FEWEST_POINTS = 6, 200


def group_points(
    points: Array, weights: Array, n_numbers: int, count: int, n_jobs: int | None
) -> Array:
    """The group, from 0, of each of the first ``count`` points. The others only add evidence."""
    values = embedded(points, n_numbers)
    rows = _witnesses(values, weights, n_jobs)
    scene = draw_scene(rows, size=int(rows.weights.sum()))
    if scene.unrelated:
        return np.zeros(count, np.int64)
    labels = valley_groups(scene.graph)
    doubtful = labels.max() + 1 < _ENOUGH_GROUPS and not are_plain(scene, labels)
    if doubtful and _may_overlap(scene, points, n_numbers):
        segments = np.unique(find_groups(scene, 1, _MOST_SEGMENTS).labels, return_inverse=True)[1]
        labels = segments if _are_more_than_slices(scene, segments) else labels
    nearest = nearest_neighbors(scene.values, values[:count], 1, n_jobs).indices[:, 0]
    return np.unique(labels[nearest], return_inverse=True)[1]


def are_parted(first: Array, second: Array, n_numbers: int) -> bool:
    """Whether a valley lies between two sets of points."""
    graph = neighbor_graph(embedded(np.concatenate([first, second]), n_numbers), 1)
    ones, others = np.split(np.arange(len(graph)), [len(first)])
    return is_real(BorderTest(graph)(ones, others))


def embedded(points: Array, n_numbers: int) -> Array:
    """Points as numbers alone, with a column for each common category."""
    columns = list(points[:, :n_numbers].T)
    for column in points[:, n_numbers:].T:
        codes, counts = np.unique(column, return_counts=True)
        for code in codes[np.argsort(-counts, kind="stable")[:_LEVELS]]:
            height = (NOISE_WEIGHT if code < 0 else 1) * _MISMATCH / 2**0.5
            columns.append((column == code) * height)
    return np.column_stack(columns).astype(np.float64)


def _copies(values: Array, weights: Array) -> Array:
    """How often to count each distinct row: once more for each doubling of the usual weight.

    Only on a lattice does the density show in the repeats alone. Elsewhere, or counted in full,
    they make knots that pass for groups.
    """
    if any(2 * len(np.unique(column)) > len(column) for column in values.T):
        return np.ones(len(values))
    return np.clip(np.frexp(weights / np.median(weights))[1], 1, _MOST_COPIES).astype(np.float64)


def _witnesses(values: Array, weights: Array, n_jobs: int | None) -> ArrayRows:
    """The rows that show the density. A few that all repeat are spread to their neighbours."""
    times = int(min(weights.min(), _FEWEST_POINTS / len(values)))
    if times < 2:
        return ArrayRows(values, _copies(values, weights), n_jobs)
    finest = np.array([min(np.diff(np.unique(column)), default=0.0) for column in values.T])
    spacing = np.median(nearest_neighbors(values, values, 2, 1).distances[:, 1])
    steps = np.maximum(finest, 2 * spacing * (finest > 0))
    spread = values.repeat(times, axis=0)
    spread += np.random.default_rng(0).uniform(-0.5, 0.5, spread.shape) * steps
    return ArrayRows(spread, None, n_jobs)


def _may_overlap(scene: Scene, points: Array, n_numbers: int) -> bool:
    """Whether there could be groups without valleys: in related columns, off any curve or plane."""
    if scene.graph.thinness.mean() * _FLAT >= 1:
        return False
    return bool(telling_columns(points, np.arange(points.shape[1]) >= n_numbers).any())


def _are_more_than_slices(scene: Scene, labels: Array) -> bool:
    """Whether knowing a point's segment saves more information than naming it takes.

    Slices of a uniform cloud break even, and those of a Gaussian lose. The means are charged for
    as in Akaike's criterion for small samples.
    """
    points, shares = scene.points, np.bincount(labels) / len(labels)
    means, variances = centroids(points, np.ones(len(points)), labels), points.var(axis=0)
    floor = np.diag(scene.grain + _FLOOR * variances + 1e-9 * (variances.max() or 1.0))
    whole, within = (
        np.linalg.slogdet(offsets.T @ offsets / len(points) + floor)[1]
        for offsets in (points - points.mean(axis=0), points - means[labels])
    )
    naming = -shares @ np.log(shares) + (means.size - points.shape[1]) / max(
        len(points) - sum(means.shape), 1
    )
    return bool((whole - within) / 2 > naming)
