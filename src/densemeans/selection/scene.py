"""A sample of the rows, as the search for groups sees it.

Columns of noise are left out, and many columns become their principal components. Whole numbers
are spread over their steps, since the empty space between 3 and 4 is no valley.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from densemeans.engine.compiling import kernel
from densemeans.engine.once import once
from densemeans.engine.rows import Array, ArrayRows, Rows, frozen
from densemeans.geometry.distances import unit_length
from densemeans.geometry.hashes import locate_rows
from densemeans.geometry.nearest import scale_among
from densemeans.geometry.samples import Sample, draw_sample
from densemeans.neighbors.graph import NeighborGraph, neighbor_graph
from densemeans.selection.relevance import quantiles, telling_columns

# The distinct rows to draw. Wide rows, such as embeddings, tend to have many small groups.
_SIZE, _WIDE, _WIDE_SIZE, _PER_CLUSTER = 6000, 128, 16_000, 20
# A few float64 copies of the sample are held at once, so very wide rows get fewer.
_CELLS, _SMALLEST = 16_000 * 384, 1000
_LARGEST = 200_000  # Three of a graph's numbers are packed into 63 bits.
_COMPONENTS, _DIRECTIONS = 32, 64  # The second is for rows that are compared by direction.
_FIRST_DRAW = 3  # Times the points.
# A value that this many points share is a step, and a column of steps has this share on them.
_REPEATS, _STEPPED = 3, 0.6
# Steps narrower than the distance to a near neighbour, over this, need no spreading.
_BRIDGED = 1.5
# No step is wider than this many times those beside it.
_WIDER = 2
# The distance to a near neighbour is taken where points lie close: at this quantile.
_CROWDED = 0.2
# Filled values put a few cells of a one-hot column between its two values.
_ONE_HOT = 0.85


@dataclass(frozen=True)
class Projection:
    """The map from rows to points: ``(rows - origin) @ axes``.

    Points are then scaled to unit length if ``spherical``, and multiplied by any ``whitening``.
    """

    origin: Array
    axes: Array
    spherical: bool = False
    whitening: Array | None = None

    def __call__(self, rows: Array) -> Array:
        points = _project(frozen(rows), frozen(self.origin), frozen(self.axes))
        points = unit_length(frozen(points)) if self.spherical else points
        if self.whitening is None:
            return points
        return Projection(np.zeros(points.shape[1]), self.whitening)(points)


@kernel
def _project(rows: Array, origin: Array, axes: Array) -> Array:
    """Every row takes the same arithmetic, which a BLAS does not promise."""
    points = np.zeros((len(rows), axes.shape[1]))
    for i in range(len(rows)):
        point = points[i]
        for j in range(len(origin)):
            offset, axis = rows[i, j] - origin[j], axes[j]
            for at in range(len(point)):
                point[at] += offset * axis[at]
    return points


@dataclass(frozen=True)
class Scene:
    """Points, one for each copy of a row in a sample.

    ``sources`` are their rows in the ``sample``, with these ``values``, of which ``columns`` says
    which are used. ``spread`` are the points with steps spread out, and ``grain`` the variance that
    steps hide in each coordinate. If only ``unrelated`` categories are at hand, the space between
    them shows no groups.
    """

    sample: Sample
    sources: Array
    values: Array
    columns: Array
    projection: Projection
    points: Array
    spread: Array
    grain: Array
    unrelated: bool
    n_jobs: int | None

    @once
    def graph(self) -> NeighborGraph:
        return neighbor_graph(self.spread, self.n_jobs)


def draw_scene(
    rows: Rows, spherical: bool = False, n_clusters: int = 1, size: int | None = None
) -> Scene:
    """The scene of some rows, whatever their order, with room for ``n_clusters``."""
    size = size or (_SIZE if rows.n_columns <= _WIDE else _WIDE_SIZE)
    size = min(size, max(_CELLS // rows.n_columns, _SMALLEST))
    size = max(size, min(_PER_CLUSTER * n_clusters, _LARGEST))
    sample, sources, order = _draw(rows, size)
    n_jobs = rows.n_jobs
    values = sample.values[sources].astype(np.float64)
    values = unit_length(frozen(values)) if spherical else values
    origin, scale = values.mean(axis=0), scale_among(values) * 2.0**-50
    columns, unrelated = _columns_to_use(values)
    order = order[columns[order]]
    used = (values[:, order] - origin[order]) * scale
    spread, grain = _spread_steps(used)
    count = _DIRECTIONS if spherical else _COMPONENTS
    axes = _principal_axes(used, count) if used.shape[1] > _COMPONENTS else np.eye(used.shape[1])
    everywhere = np.zeros((len(columns), axes.shape[1]))
    everywhere[order] = axes * scale
    # Directions among the components tell more than lengths, which vary with what is left out.
    spherical = spherical and used.shape[1] > _COMPONENTS
    projection, grain = Projection(origin, everywhere, spherical), grain @ np.square(axes)
    points = projection(values)
    if spherical or spread is used:
        spread, grain = points, grain * (not spherical)
    else:
        spread = Projection(0 * used[0], axes)(spread)
    return Scene(
        sample, sources, values, columns, projection, points, spread, grain, unrelated, n_jobs
    )


def _draw(rows: Rows, size: int) -> tuple[Sample, Array, Array]:
    """A sample, the row in it of each point, and an order of the columns by their values.

    Few columns are drawn a second time in that order, so that their given order does not matter.
    """
    if rows.n_columns > _COMPONENTS:
        sample = draw_sample(rows.fresh(), size)
        return sample, _copies(sample.weights, size), np.arange(rows.n_columns)
    sample = draw_sample(rows.fresh(), _FIRST_DRAW * size)
    order = np.lexsort(np.quantile(sample.values, np.linspace(0, 1, 9), axis=0, method="lower"))
    ordered = ArrayRows(sample.values[:, order], sample.weights, 1)
    drawn = draw_sample(ordered, size)
    return sample, locate_rows(ordered, drawn.values)[_copies(drawn.weights, size)], order


def _copies(weights: Array, most: int) -> Array:
    """Each row as often as its weight says, in units of a light row's, in a fixed shuffle.

    Where most rows weigh a fraction, as filled ones do, they are thinned: copies of the others
    would pass for more evidence than there is.
    """
    light, heavy = quantiles(weights, [0.25, 0.9])
    copies = np.minimum(weights / max(light, min(heavy, 1)), 1e12)
    copies = np.rint(copies) if light >= 1 else copies
    copies = np.diff(np.rint(copies.cumsum() * min(most / copies.sum(), 1)), prepend=0)
    return np.random.default_rng(0).permutation(
        np.repeat(np.arange(len(copies)), copies.astype(int))
    )


def _columns_to_use(values: Array) -> tuple[Array, bool]:
    """The telling columns or, if there are none, those that are not categories."""
    varied = np.ptp(values, axis=0) > 0
    if not varied.any():
        return ~varied, True
    values = values[:, varied]
    owners, binary = _variables(values)
    firsts = np.unique(owners, return_index=True)[1]
    variables, categorical = values[:, firsts], binary[firsts]
    for variable in np.flatnonzero(np.bincount(owners) > 1):
        block = values[:, owners == variable]
        variables[:, variable] = np.where(block.any(axis=1), block.argmax(axis=1), -1)
    telling = telling_columns(variables, categorical)
    unrelated = categorical.all() and (len(telling) == 1 or not telling.any())
    varied[varied] = (telling if telling.any() else ~categorical | unrelated)[owners]
    return varied, bool(unrelated)


def _variables(values: Array) -> tuple[Array, Array]:
    """Number the variables, of which one-hot columns side by side are one; and mark two values."""
    highest = values.max(axis=0)
    on = values == highest
    binary = (on | (values == values.min(axis=0))).mean(axis=0) > _ONE_HOT
    owners, taken = np.zeros(values.shape[1], int), on[:, 0]
    for at in range(1, len(owners)):
        alike = binary[at - 1] and binary[at] and highest[at - 1] == highest[at]
        joins = alike and not (taken & on[:, at]).any()
        owners[at], taken = owners[at - 1] + (not joins), on[:, at] | (taken & joins)
    return owners, binary


def _spread_steps(values: Array) -> tuple[Array, Array]:
    """Spread values evenly to halfway to the next step, and give the variance of that."""
    spread, grain, radius = values, np.zeros(values.shape[1]), None
    random, size = np.random.default_rng(0), len(values)
    # A column whose first values all differ is not worth a sort.
    repeated = np.diff(np.sort(values[:500], axis=0), axis=0) == 0
    for at in np.flatnonzero(repeated.sum(axis=0) > 0.1 * len(repeated)):
        levels, counts = np.unique(values[:, at], return_counts=True)
        steps = counts >= _REPEATS
        if steps.sum() < 2 or counts[steps].sum() < _STEPPED * size:
            continue
        if radius is None:
            squares = np.sort(cdist(values[:100], values, "sqeuclidean"), axis=1)
            spread, radius = (
                values.copy(),
                np.sqrt(quantiles(squares[:, min(15, size - 1)], _CROWDED)),
            )
        levels = levels[steps]
        halves = np.diff(levels) / 2
        if len(halves) > 1:  # A gap far wider than the steps beside it is a real one.
            beside = np.maximum(np.append(0, halves[:-1]), np.append(halves[1:], 0))
            halves = np.minimum(halves, _WIDER * beside)
        # Values between steps, such as filled ones, would otherwise lie sharper than the rest.
        step = np.searchsorted(levels[1:] + levels[:-1], 2 * values[:, at])
        down, up = np.append(halves[0], halves)[step], np.append(halves, halves[-1])[step]
        needed = np.clip(2 - 2 * radius / (_BRIDGED * (down + up)), 0, 1)
        spread[:, at] += needed * random.uniform(-down, up)
        grain[at] = np.square(down + up).sum() / size / 12
    return spread, grain


def _principal_axes(values: Array, count: int) -> Array:
    from sklearn.utils.extmath import randomized_svd

    centred = values[:5000] - values[:5000].mean(axis=0)
    with threadpool_limits(1, "blas"):  # Its idle threads would spin while ours work.
        axes = randomized_svd(centred, min(count, *centred.shape), n_iter=2, random_state=0)[2]
    return np.rint(axes.T * 2**16) / 2**16  # Hides the rounding, which varies with the BLAS.
