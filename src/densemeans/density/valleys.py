"""Splitting a sample where its density dips, even between clusters that touch.

The sample is first cut into many small basins, one round each peak of density. Neighbouring basins
then unite unless their rows, projected on the line through their centres, thin out in between.
That count uses every row of both, so it sees valleys that single neighbour radii cannot.
"""

import numpy as np

from densemeans.density.groups import (
    FEWEST,
    Grouping,
    Links,
    bridged,
    group_points,
    join_leftovers,
    link_points,
    min_points,
)
from densemeans.engine.rows import Array
from densemeans.neighbors.mixed import NOISE_WEIGHT, MixedIndex

# These four came from a small grid, scored on the sipu sets, seven UCI sets, and synthetic moons,
# rings, touching pairs, and single Gaussians and cubes that must not split.
_BASIN_SHARE = 0.6  # Of MinPts: the fewest points in a basin.
_SLAB = 0.3  # Of the distance between the centres: the width in which rows are counted.
_SURE = 2.6  # The standard deviations by which a valley lies below the lower side,
_DEEP = 0.7  # and the share of that side which it must not reach.
# On a line one false valley cuts a cluster, with no way round it.
_SURE_ON_LINE = 3.6
# Per e-fold of basins. From 0.3 on, 60 synthetic pairs of moons all stayed whole.
_PER_LENGTH = 0.45
# Rarer categories of a column hardly move a centre.
_LEVELS = 12
# Repeats of rows beyond this many add nothing to a test but time.
_MOST_COPIES = 5000


def split_at_valleys(
    points: Array, copies: Array, witnesses: Array, n_numbers: int, n_jobs: int | None = 1
) -> Grouping:
    """Group distinct ``points``. The ``witnesses`` are more rows, which only add to the counts."""
    links = link_points(points, n_numbers, n_jobs=n_jobs)
    least = min(max(FEWEST, int(_BASIN_SHARE * min_points(len(points)))), len(points) - 1)
    # Among equal radii, as on a lattice, basins grow from the most repeated rows.
    ranked = Links.between(links.first, links.second, links.radii * copies**-0.01)
    labels = group_points(points, n_numbers, ranked, least, 0.0).labels
    links, tolerance = bridged(points, n_numbers, links)
    least_sure = _SURE_ON_LINE if n_numbers == 1 else _SURE
    owners = np.append(labels, labels[MixedIndex(points, n_numbers).nearest(witnesses, n_jobs)[0]])
    places = embedded(np.concatenate([points, witnesses]), n_numbers)[0]
    members = [places[owners == basin] for basin in range(labels.max() + 1)]
    usual = np.array([np.median(links.radii[labels == basin]) for basin in range(len(members))])
    heaped = np.bincount(labels, copies >= FEWEST) > 0  # Peaks that radii cannot show.
    groups = np.arange(len(members))
    for a, b, level in 2 * _borders(links, labels):
        sides = groups == groups[a], groups == groups[b]
        if groups[a] == groups[b] or level > tolerance**2 * max(usual[a], usual[b]):
            continue
        # Long groups have many borders at which chance could dig a valley, so it takes more to
        # part them. The second sweep applies that to the borders that were judged early.
        sure = least_sure + _PER_LENGTH * np.log(sum(map(np.count_nonzero, sides)) / 2)
        if _has_valley(members[a], members[b], sure):
            continue
        # A basin on the floor of a valley slopes up to both sides, so those are compared whole.
        low = level > tolerance * max(usual[side].min() for side in sides)
        low |= all(heaped[side].any() for side in sides)
        if low and _has_valley(places[sides[0][owners]], places[sides[1][owners]], sure):
            continue
        groups[sides[1]] = groups[a]
    return join_leftovers(points, n_numbers, groups[labels], links.radii, min_points(len(points)))


def are_parted(first: Array, second: Array, n_numbers: int) -> bool:
    """Whether a valley lies between two sets of points."""
    places = embedded(np.concatenate([first, second]), n_numbers)[0]
    return _has_valley(places[: len(first)], places[len(first) :], _SURE)


def _borders(links: Links, labels: Array) -> list[tuple[int, int, float]]:
    """The pairs of linked basins, by the rising level of their lowest link."""
    low, high = np.sort([labels[links.first], labels[links.second]], axis=0)
    lowest = np.sort(np.unique(low * len(labels) + high, return_index=True)[1])
    return list(zip(low[lowest], high[lowest], links.levels[lowest], strict=True))


def _has_valley(first: Array, second: Array, sure: float) -> bool:
    start = first.mean(axis=0)
    line = second.mean(axis=0) - start
    if not (length := line @ line):
        return False
    ones, others = (first - start) @ line / length, (second - start) @ line / length
    # The border lies nearer to the tighter side.
    border = np.clip(ones.std() / (ones.std() + others.std() + 1e-30), 0.3, 0.7)
    along = np.concatenate([ones, others])
    left, floor, right = (np.count_nonzero(abs(along - at) < _SLAB / 2) for at in (0, border, 1))
    side = min(left, right)
    return bool(side - floor > sure * (side + floor) ** 0.5 and floor < _DEEP * side)


def embedded(points: Array, n_numbers: int) -> tuple[Array, Array]:
    """Coordinates with like distances, jittered so that a lattice's gaps are no valleys.

    Also gives the column of the points that each comes from.
    """
    columns, sources = list(points[:, :n_numbers].T), list(range(n_numbers))
    spacings = np.diff(np.sort(points[:, :n_numbers].T.copy()))
    finest = spacings.min(axis=1, where=spacings > 0, initial=np.inf)
    steps = list(np.where(np.count_nonzero(spacings, axis=1) > 1, finest, 0))
    for source, column in enumerate(points[:, n_numbers:].T, n_numbers):
        codes, counts = np.unique(column, return_counts=True)
        for code in codes[np.argsort(-counts, kind="stable")[:_LEVELS]]:
            columns.append((column == code) * (NOISE_WEIGHT if code < 0 else 1) * 0.5**0.5)
            steps.append(columns[-1].max() / 2)
            sources.append(source)
    jitter = np.random.default_rng(0).random((len(points), len(columns)), np.float32) - 0.5
    return np.column_stack(columns) + jitter * steps, np.array(sources)


def relative_copies(weights: Array) -> Array:
    """How often to count each distinct row: in units of the usual one, and within a budget."""
    copies = np.maximum(weights / np.median(weights), 1)
    extra = (copies - 1) * min(1, _MOST_COPIES / max((copies - 1).sum(), 1))
    return 1 + np.rint(extra).astype(np.intp)
