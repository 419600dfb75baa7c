"""Where rows lie in the model's space: which are typical, which fit badly, and a flat map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from densemeans.engine.rows import ArrayRows
from densemeans.estimators.methods import MEMBERSHIPS, TYPICALITIES
from densemeans.estimators.pipelines import fitted_names
from densemeans.geometry.nearest import label_rows
from densemeans.profiles.columns import NOISE
from densemeans.profiles.fitted import Clustering
from densemeans.profiles.matrices import Matrix

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
# More points than this only cover one another; a small cluster still gets enough to be seen.
MAP_POINTS = 4000
MAP_POINTS_PER_CLUSTER = 15
# Temporary arrays of this many cells stay in the processor's cache.
BLOCK_CELLS = 2**17

# Clustered rows that noise is compared with at a time, and the noise that may meet them all.
NEAREST_AT_ONCE, MOST_MEASURED = 4096, 5000


@dataclass(frozen=True)
class Misfits:
    """The rows that belong least, worst first, and the measure that says so."""

    kind: str
    rows: Indices
    values: Floats
    #: The column in which each row stands out most, or none if that cannot be told.
    columns: list[str]
    #: For memberships, the cluster that claims each row second.
    rivals: Indices | None = None


@dataclass(frozen=True)
class FlatMap:
    """Some rows and the centres in two dimensions."""

    #: The columns on the axes, or none for principal components.
    columns: list[str]
    variance_shares: Floats
    groups: Indices
    points: Floats
    #: A row for each group, NaN where it has no place.
    centers: Floats
    initial_centers: Floats
    has_centers: bool


def rank_rows(
    clustering: Clustering, matrix: Matrix, n_typical: int, n_worst: int
) -> tuple[list[Indices], Misfits]:
    """Find the most typical rows of each group, and the worst-fitting rows of all."""
    groups, values = clustering.groups, matrix.values
    centers = _centers(clustering)
    if centers is None:
        centers = _sample_means(clustering, values)
    distances = _distances(values, centers, groups.of_row)
    by_group = pd.Series(distances).groupby(groups.of_row).indices
    typical = []
    for rows in (by_group.get(group, np.empty(0, np.intp)) for group in range(len(centers))):
        if matrix.known is not None and len(rows) > n_typical:
            # Filled cells lie near the centre, which must not make their row a typical one.
            rows = rows[
                matrix.known[rows] >= np.partition(matrix.known[rows], -n_typical)[-n_typical]
            ]
        typical.append(rows[_smallest(distances[rows], n_typical)])
    clustered = groups.of_row < groups.n_clusters
    noise = np.flatnonzero(~clustered & ~matrix.empty)
    if len(noise) and clustered.any():
        worst, found, nearest = _farthest(values, noise, np.flatnonzero(clustered), n_worst)
        return typical, Misfits("noise", worst, found, _oddest(matrix, worst, values[nearest]))
    if len(noise):  # With no cluster to be far from, the middle of the rows has to do.
        worst = noise[_smallest(-distances[noise], n_worst)]
        return typical, Misfits(
            "noise", worst, distances[worst], _oddest(matrix, worst, centers[-1])
        )
    kind, scores, memberships = _scores(clustering, values, distances)
    worst = _smallest(
        np.where(matrix.empty, np.nan, scores * (-1 if kind == "distance" else 1)), n_worst
    )
    rivals, columns = None, _oddest(matrix, worst, centers[groups.of_row[worst]])
    if memberships is not None:
        others = memberships[worst]
        others[np.arange(len(worst)), groups.ids[groups.of_row[worst]]] = -1
        rivals, columns = others.argmax(axis=1), []
    return typical, Misfits(kind, worst, scores[worst], columns, rivals)


def _scores(
    clustering: Clustering, values: np.ndarray, distances: Floats
) -> tuple[str, Floats, Floats | None]:
    """The method's own measure of how each row fits, and the memberships if it rests on those."""
    estimator, method = clustering.model.estimator, clustering.model.method
    reusable = clustering.preparation and not fitted_names(estimator)
    given = values if reusable else clustering.prepared()
    if method.outlier_score:
        return "score", np.asarray(estimator.score_samples(given)), None
    if method.soft_labels == TYPICALITIES:
        return "typicality", estimator.predict_typicality(given).max(axis=1), None
    if method.soft_labels == MEMBERSHIPS and clustering.groups.n_clusters > 1:
        memberships = estimator.predict_proba(given)
        two = np.partition(memberships, -2, axis=1)[:, -2:]
        return "membership", two[:, 1] - two[:, 0], memberships
    return "distance", distances, None


def _oddest(matrix: Matrix, rows: Indices, others: Floats) -> list[str]:
    """For each of these rows, the column in which it lies farthest from its counterpart."""
    if not matrix.sources:
        return []
    places = np.nan_to_num(abs(matrix.values[rows] - others)).argmax(axis=1)
    return [matrix.sources[place] for place in places]


def _farthest(
    values: np.ndarray, noise: Indices, clustered: Indices, count: int
) -> tuple[Indices, Floats, Indices]:
    """The noise farthest from any clustered row, those distances, and the nearest rows.

    A few clustered rows bound every distance, so that only the likely ones meet all the others.
    """
    bounds = _nearest(values, noise, clustered[:: len(clustered) // NEAREST_AT_ONCE + 1])[0]
    noise, bounds = noise[order := np.argsort(-bounds, kind="stable")], bounds[order]
    size = 8 * count
    while True:
        distances, nearest = _nearest(values, noise[:size], clustered)
        worst = _smallest(-distances, count)
        if size >= min(len(noise), MOST_MEASURED) or bounds[size] <= distances[worst[-1]]:
            return noise[worst], distances[worst], nearest[worst]
        size *= 4


def _nearest(values: np.ndarray, rows: Indices, others: Indices) -> tuple[Floats, Indices]:
    queries = values[rows]
    least, nearest = np.full(len(rows), np.inf), np.zeros(len(rows), np.intp)
    for start in range(0, len(others), NEAREST_AT_ONCE):
        some = others[start : start + NEAREST_AT_ONCE]
        found = some[label_rows(ArrayRows(queries), values[some]).collect("labels")]
        distances = _distances(queries, values, found)
        nearer = distances < least
        least[nearer], nearest[nearer] = distances[nearer], found[nearer]
    return least, nearest


def flat_map(clustering: Clustering, placed: Matrix) -> FlatMap:
    """Draw on the columns themselves if there are one or two, else on principal components."""
    groups, matrix = clustering.groups, placed.values
    quotas = np.maximum(groups.shares * MAP_POINTS, MAP_POINTS_PER_CLUSTER).astype(int)
    rows = np.concatenate([s[:n] for s, n in zip(groups.samples, quotas, strict=True)])
    # In random order, so that no cluster is painted over the others.
    rows = np.random.default_rng(0).permutation(rows[~placed.empty[rows]])[: 2 * MAP_POINTS]
    centers = _centers(clustering)
    initial = clustering.model.fitted("initial_centers_")
    if centers is None or initial is None:
        initial = np.empty((0, matrix.shape[1]))
    middles = _sample_means(clustering, matrix) if centers is None else centers
    layers = [matrix[rows].astype(np.float64), middles, np.asarray(initial)]
    used, preparation = clustering.frame[clustering.used], clustering.preparation
    direct = (
        matrix.shape[1] == used.shape[1] <= 2
        and not (clustering.model.is_spherical or clustering.model.encodes)
        and all(clustering.values(name).dtype.kind in "iuf" for name in used)
        and not any(role.ranks for role in clustering.roles.values())
        and (not preparation or clustering.model.is_invertible)
    )
    if direct:
        columns = [clustering.values(name).iloc[rows] for name in clustering.used]
        values = np.column_stack([c.to_numpy(np.float64, na_value=np.nan) for c in columns])
        layers = [values, *(_original_units(clustering, layer) for layer in layers[1:])]
        if centers is None:
            means = pd.DataFrame(values).groupby(groups.of_row[rows]).mean()
            layers[1] = means.reindex(range(len(groups.ids))).to_numpy()
        shares = np.ones(0)
    else:
        layers, shares = _principal_components(layers)
    titles = clustering.used if direct else []
    points, middles, initial = layers
    return FlatMap(
        titles, shares, groups.of_row[rows], points, middles, initial, centers is not None
    )


def _principal_components(layers: list[Floats]) -> tuple[list[Floats], Floats]:
    """Project every layer on the first one's two components; give their shares of the variance."""
    from sklearn.utils.extmath import randomized_svd

    mean = layers[0].mean(axis=0)
    centred = layers[0] - mean
    centred /= np.abs(centred).max() or 1.0
    _, sizes, axes = randomized_svd(centred, min(2, *centred.shape), random_state=0)
    shares = sizes**2 / (np.square(centred).sum() or 1.0)
    return [(layer - mean) @ axes.T for layer in layers], shares


def _original_units(clustering: Clustering, points: Floats) -> Floats:
    if not clustering.preparation or len(points) == 0:
        return points
    restored = clustering.preparation[-1].inverse_transform(np.nan_to_num(points))
    return np.where(np.isnan(points), np.nan, np.asarray(restored, dtype=np.float64))


def _centers(clustering: Clustering) -> Floats | None:
    """Give the estimator's centre for each group, if its centres lie in the matrix's space."""
    model, ids = clustering.model, clustering.groups.ids
    centers = model.estimator.cluster_centers_ if model.method.centers else ()
    if not len(centers) or ids.max() >= len(centers):
        return None
    return np.where(ids[:, None] == NOISE, np.nan, np.asarray(centers, dtype=np.float64)[ids])


def _sample_means(clustering: Clustering, matrix: np.ndarray) -> Floats:
    absent = np.full(matrix.shape[1], np.nan)
    samples = clustering.groups.samples
    return np.array([matrix[rows].mean(axis=0) if len(rows) else absent for rows in samples])


def _distances(matrix: np.ndarray, centers: Floats, of_row: Indices) -> Floats:
    distances = np.empty(len(matrix))
    step = max(BLOCK_CELLS // matrix.shape[1], 1)
    for start in range(0, len(matrix), step):
        block = slice(start, start + step)
        offsets = matrix[block] - centers[of_row[block]]
        # In units of the largest offset, so that the squares of tiny values do not vanish.
        unit = np.fmax.reduce(abs(offsets), axis=None, initial=0) or 1.0
        offsets /= unit
        distances[block] = unit * np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    return distances


def _smallest(values: Floats, count: int) -> Indices:
    """The places of the lowest values, lowest and then earliest first, leaving out NaN."""
    bound = np.partition(values, count)[count] if len(values) > count else np.inf
    places = np.flatnonzero(values <= (np.inf if np.isnan(bound) else bound))
    return places[np.argsort(values[places], kind="stable")[:count]]
