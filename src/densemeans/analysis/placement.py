"""Where rows lie in the model's space: which are typical, which fit badly, and a flat map."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from densemeans.analysis.fitted import Clustering
from densemeans.analysis.summaries import NOISE

if TYPE_CHECKING:
    from densemeans.selection.clarity import Clarity

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
# More points than this only cover one another; a small cluster still gets enough to be seen.
MAP_POINTS = 4000
MAP_POINTS_PER_CLUSTER = 15
# Temporary arrays of this many cells stay in the processor's cache.
BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Misfits:
    """The rows that belong least, worst first, and the measure that says so."""

    kind: str
    rows: Indices
    values: Floats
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


def matrix_of(clustering: Clustering, prepared: np.ndarray | None = None) -> np.ndarray:
    """Give the rows as numbers: those that the estimator sees, if it sees numbers.

    Rows that are ``prepared`` already are not prepared again.
    """
    matrix = _prepared(clustering) if prepared is None else prepared
    if _is_spherical(clustering):
        from sklearn.preprocessing import normalize

        return normalize(matrix)
    return matrix


def _is_spherical(clustering: Clustering) -> bool:
    return getattr(clustering.estimator, "metric", None) == "cosine"


def _prepared(clustering: Clustering) -> np.ndarray:
    if clustering.preparation:
        prepared = clustering.prepared()
        return prepared.toarray() if hasattr(prepared, "toarray") else np.asarray(prepared)
    used = clustering.frame[clustering.used]
    if not hasattr(clustering.estimator, "score_samples"):
        return used.to_numpy(dtype=np.float64)
    # Models of mixed tables have no such matrix, and this is the nearest thing to one.
    from densemeans.estimators.preparer import TablePreparer

    return np.asarray(TablePreparer().fit_transform(used))


def clarity_of(clustering: Clustering, matrix: np.ndarray) -> "Clarity | None":
    """Judge the clusters, noise apart, unless the estimator did so when it chose their number."""
    if selection := getattr(clustering.estimator, "selection_", None):
        return selection.clarity
    groups = clustering.groups
    clustered = groups.of_row < groups.n_clusters
    labels = groups.of_row[clustered]
    if not 1 < np.count_nonzero(np.bincount(labels)) < len(labels):
        return None
    from densemeans.selection.clarity import judge

    clarity = judge(matrix if clustered.all() else matrix[clustered], labels)
    # A low silhouette says nothing against clusters that may have any shape.
    return clarity if clarity.clear or hasattr(clustering.estimator, "n_clusters") else None


def rank_rows(
    clustering: Clustering, matrix: np.ndarray, n_typical: int, n_worst: int
) -> tuple[list[Indices], Misfits]:
    """Find the most typical rows of each group, and the worst-fitting rows of all."""
    estimator, groups = clustering.estimator, clustering.groups
    centers = _centers(clustering)
    if centers is None:
        centers = _sample_means(clustering, matrix)
    distances = _distances(matrix, centers, groups.of_row)
    by_group = pd.Series(distances).groupby(groups.of_row).indices
    typical = [
        rows[_smallest(distances[rows], n_typical)]
        for rows in (by_group.get(group, np.empty(0, np.intp)) for group in range(len(centers)))
    ]
    reusable = clustering.preparation and not hasattr(estimator, "feature_names_in_")
    given = matrix if reusable else clustering.prepared()
    if hasattr(estimator, "score_samples"):
        kind, values = "score", np.asarray(estimator.score_samples(given))
    elif hasattr(estimator, "predict_typicality"):
        kind, values = "typicality", estimator.predict_typicality(given).max(axis=1)
    elif hasattr(estimator, "predict_proba") and groups.n_clusters > 1:
        memberships = estimator.predict_proba(given)
        two = np.partition(memberships, -2, axis=1)[:, -2:]
        worst = _smallest(two[:, 1] - two[:, 0], n_worst)
        others = memberships[worst]
        others[np.arange(len(worst)), groups.ids[groups.of_row[worst]]] = -1
        rivals = others.argmax(axis=1)
        return typical, Misfits("membership", worst, two[worst, 1] - two[worst, 0], rivals)
    elif NOISE in groups.ids and len(groups.samples[-1]):
        noise = np.flatnonzero(groups.of_row == len(groups.ids) - 1)
        worst = noise[_smallest(-distances[noise], n_worst)]
        return typical, Misfits("noise", worst, distances[worst])
    else:
        worst = _smallest(-distances, n_worst)
        return typical, Misfits("distance", worst, distances[worst])
    worst = _smallest(values, n_worst)
    return typical, Misfits(kind, worst, values[worst])


def flat_map(clustering: Clustering, matrix: np.ndarray) -> FlatMap:
    """Draw on the columns themselves if there are one or two, else on principal components."""
    groups = clustering.groups
    quotas = np.maximum(groups.shares * MAP_POINTS, MAP_POINTS_PER_CLUSTER).astype(int)
    rows = np.concatenate([s[:n] for s, n in zip(groups.samples, quotas, strict=True)])
    # In random order, so that no cluster is painted over the others.
    rows = np.random.default_rng(0).permutation(rows)[: 2 * MAP_POINTS]
    centers = _centers(clustering)
    initial = getattr(clustering.estimator, "initial_centers_", None)
    if centers is None or initial is None:
        initial = np.empty((0, matrix.shape[1]))
    middles = _sample_means(clustering, matrix) if centers is None else centers
    layers = [matrix[rows].astype(np.float64), middles, np.asarray(initial)]
    used, preparation = clustering.frame[clustering.used], clustering.preparation
    direct = (
        matrix.shape[1] == used.shape[1] <= 2
        and not _is_spherical(clustering)
        and all(dtype.kind in "iuf" for dtype in used.dtypes)
        and (not preparation or hasattr(preparation[-1], "inverse_transform"))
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
    centers = getattr(clustering.estimator, "cluster_centers_", None)
    ids = clustering.groups.ids
    if centers is None or hasattr(clustering.estimator, "score_samples"):
        return None
    if ids.min() == NOISE or ids.max() >= len(centers):
        return None
    return np.asarray(centers, dtype=np.float64)[ids]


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
        unit = max(offsets.max(), -offsets.min()) or 1.0
        offsets /= unit
        distances[block] = unit * np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    return distances


def _smallest(values: Floats, count: int) -> Indices:
    """The places of the lowest values, lowest and then earliest first, leaving out NaN."""
    bound = np.partition(values, count)[count] if len(values) > count else np.inf
    places = np.flatnonzero(values <= (np.inf if np.isnan(bound) else bound))
    return places[np.argsort(values[places], kind="stable")[:count]]
